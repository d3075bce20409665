package eventjson

import (
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

// received returns what the SDK makes of a message that has passed through a hub.
func received(t failer, sent *amqp.Message) *azeventhubs.ReceivedEventData {
	encoded, err := sent.MarshalBinary()
	var m amqp.Message
	if err == nil {
		err = m.UnmarshalBinary(encoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return view(&m)
}

// view adds a position to m, and spreads it over the SDK's fields.
func view(m *amqp.Message) *azeventhubs.ReceivedEventData {
	e := &azeventhubs.ReceivedEventData{SequenceNumber: 7, Offset: "512", EnqueuedTime: new(time.UnixMilli(1769850000066))}
	e.SystemProperties, e.Properties = map[string]any{}, m.ApplicationProperties
	raw := &azeventhubs.AMQPAnnotatedMessage{
		ApplicationProperties: m.ApplicationProperties, DeliveryAnnotations: m.DeliveryAnnotations, Footer: m.Footer,
		Body:               azeventhubs.AMQPAnnotatedMessageBody{Data: m.Data, Sequence: m.Sequence, Value: m.Value},
		MessageAnnotations: map[any]any{"x-opt-sequence-number": e.SequenceNumber, "x-opt-offset": e.Offset, "x-opt-enqueued-time": *e.EnqueuedTime},
	}
	e.RawAMQPMessage = raw
	for key, value := range m.Annotations {
		raw.MessageAnnotations[key] = value
		if name, ok := key.(string); name == "x-opt-partition-key" {
			e.PartitionKey = new(value.(string))
		} else if ok {
			e.SystemProperties[name] = value
		}
	}
	if len(m.Data) == 1 {
		e.Body = m.Data[0]
	}
	if h := m.Header; h != nil {
		raw.Header = &azeventhubs.AMQPAnnotatedMessageHeader{Durable: h.Durable, Priority: h.Priority, TTL: h.TTL, FirstAcquirer: h.FirstAcquirer, DeliveryCount: h.DeliveryCount}
	}
	if p := m.Properties; p != nil {
		raw.Properties = &azeventhubs.AMQPAnnotatedMessageProperties{
			MessageID: p.MessageID, CorrelationID: p.CorrelationID, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
			UserID: p.UserID, To: p.To, Subject: p.Subject, ReplyTo: p.ReplyTo, ReplyToGroupID: p.ReplyToGroupID,
			AbsoluteExpiryTime: p.AbsoluteExpiryTime, CreationTime: p.CreationTime, GroupID: p.GroupID, GroupSequence: p.GroupSequence,
		}
		e.ContentType, e.CorrelationID = p.ContentType, p.CorrelationID
		if id, ok := p.MessageID.(string); ok {
			e.MessageID = &id
		}
	}
	return e
}

// failer is a test, or a run of a property.
type failer interface{ Fatal(...any) }

// resent returns what a receiver gets once e has been sent.
func resent(t failer, e Event) *azeventhubs.ReceivedEventData {
	raw, p := e.Message, e.Message.Properties
	m := &amqp.Message{
		Data: raw.Body.Data, Sequence: raw.Body.Sequence, Value: raw.Body.Value,
		Annotations: raw.MessageAnnotations, ApplicationProperties: raw.ApplicationProperties, Footer: raw.Footer,
		Properties: &amqp.MessageProperties{
			MessageID: p.MessageID, CorrelationID: p.CorrelationID, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
			UserID: p.UserID, To: p.To, Subject: p.Subject, ReplyTo: p.ReplyTo, ReplyToGroupID: p.ReplyToGroupID,
			AbsoluteExpiryTime: p.AbsoluteExpiryTime, CreationTime: p.CreationTime, GroupID: p.GroupID, GroupSequence: p.GroupSequence,
		},
	}
	if h := raw.Header; h != nil {
		m.Header = &amqp.MessageHeader{Durable: h.Durable, Priority: h.Priority, TTL: h.TTL, FirstAcquirer: h.FirstAcquirer, DeliveryCount: h.DeliveryCount}
	}
	if e.Key != nil {
		m.Annotations[keyAnnotation] = *e.Key
	}
	return received(t, m)
}

// content returns an event's line without its position.
func content(e *azeventhubs.ReceivedEventData) string {
	const position = `{"partition":"0","sequence":7,"offset":"512","enqueued":"2026-01-31T09:00:00.066Z",`
	return "{" + strings.TrimSpace(strings.TrimPrefix(string(Append(nil, "0", e)), position))
}
