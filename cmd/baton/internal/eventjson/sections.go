package eventjson

import (
	"encoding/base64"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

const (
	segmentAnnotation = "x-opt-sequence-number-epoch"
	// noSegment is on every event of a hub without geo-replication.
	noSegment       = int32(-1)
	defaultPriority = 4
)

// isPosition reports whether an annotation says where the hub has put its event.
func isPosition(key any) bool {
	return key == "x-opt-sequence-number" || key == "x-opt-offset" || key == "x-opt-enqueued-time"
}

// annotations are an event's, without its position and its partition key.
type annotations struct {
	kafkaKey []byte
	device   any
	rest     map[any]any
}

func sortAnnotations(event *azeventhubs.ReceivedEventData) (a annotations) {
	var all map[any]any
	if event.RawAMQPMessage != nil {
		all = event.RawAMQPMessage.MessageAnnotations
	}
	// The SDK has taken out the position and the key, and has put the others whose keys
	// are strings in SystemProperties. Counting spares most events a walk of the map.
	known := 1 + len(event.SystemProperties)
	for _, taken := range [...]bool{event.Offset != "", event.EnqueuedTime != nil, event.PartitionKey != nil} {
		if taken {
			known++
		}
	}
	if len(all) != known {
		for key, value := range all {
			if _, named := key.(string); !named {
				a.keep(key, value)
			}
		}
	}
	if n := len(event.SystemProperties); n == 0 || n == 1 && event.SystemProperties[segmentAnnotation] == any(noSegment) {
		return a
	}
	for name, value := range event.SystemProperties {
		content, binary := value.([]byte)
		_, text := value.(string)
		switch {
		case name == kafkaAnnotation && binary:
			a.kafkaKey = nonNil(content)
		case name == deviceAnnotation && text:
			a.device = value
		case name != segmentAnnotation || value != any(noSegment):
			a.keep(name, value)
		}
	}
	return a
}

func (a *annotations) keep(key, value any) {
	if a.rest == nil {
		a.rest = map[any]any{}
	}
	a.rest[key] = value
}

func nonNil(content []byte) []byte {
	if content == nil {
		return []byte{}
	}
	return content
}

// sections writes what only the raw message shows.
func (w *writer) sections(line []byte, raw *azeventhubs.AMQPAnnotatedMessage) []byte {
	if p := raw.Properties; p != nil {
		line = w.text(line, "content_encoding", p.ContentEncoding)
		line = w.text(line, "subject", p.Subject)
		line = w.text(line, "to", p.To)
		line = w.text(line, "reply_to", p.ReplyTo)
		line = w.text(line, "group_id", p.GroupID)
		line = w.text(line, "reply_to_group_id", p.ReplyToGroupID)
		if p.GroupSequence != nil {
			line = w.field(line, "group_sequence", int64(*p.GroupSequence))
		}
		if len(p.UserID) > 0 {
			line = w.field(line, "user_id", base64.StdEncoding.EncodeToString(p.UserID))
		}
		if p.CreationTime != nil {
			line = appendTime(appendName(line, "created"), *p.CreationTime)
		}
		if p.AbsoluteExpiryTime != nil {
			line = appendTime(appendName(line, "expires"), *p.AbsoluteExpiryTime)
		}
	}
	if raw.Header != nil {
		line = appendHeader(appendName(line, "header"), raw.Header)
	}
	if len(raw.DeliveryAnnotations) > 0 {
		line = w.field(line, "delivery_annotations", raw.DeliveryAnnotations)
	}
	if len(raw.Footer) > 0 {
		line = w.field(line, "footer", raw.Footer)
	}
	if body := raw.Body; len(body.Data) != 1 || body.Data[0] == nil || body.Value != nil || len(body.Sequence) > 0 {
		line = w.amqpBody(line, body)
	}
	return line
}

// appendHeader leaves out what has AMQP's default.
func appendHeader(line []byte, h *azeventhubs.AMQPAnnotatedMessageHeader) []byte {
	members := map[string]any{}
	if h.Durable {
		members["durable"] = true
	}
	if h.Priority != defaultPriority {
		members["priority"] = h.Priority
	}
	if h.TTL != 0 {
		members["ttl_ms"] = int64(h.TTL / time.Millisecond)
	}
	if h.FirstAcquirer {
		members["first_acquirer"] = true
	}
	if h.DeliveryCount != 0 {
		members["delivery_count"] = h.DeliveryCount
	}
	line, _ = appendMembers(line, members, appendValue)
	return line
}

func (w *writer) amqpBody(line []byte, body azeventhubs.AMQPAnnotatedMessageBody) []byte {
	parts := map[string]any{}
	if len(body.Data) > 0 {
		sections := make([]any, len(body.Data))
		for i, section := range body.Data {
			if section != nil {
				sections[i] = base64.StdEncoding.EncodeToString(section)
			}
		}
		parts["data"] = sections
	}
	if len(body.Sequence) > 0 {
		parts["sequence"] = listOf(body.Sequence)
	}
	if body.Value != nil {
		parts["value"] = body.Value
	}
	return w.field(line, "amqp_body", parts)
}

func listOf[T any](elements []T) []any {
	list := make([]any, len(elements))
	for i, element := range elements {
		list[i] = element
	}
	return list
}
