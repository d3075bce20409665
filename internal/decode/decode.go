// Package decode turns the bytes of an AMQP message into the event that the Azure SDK
// would give. Where the SDK would fail, panic or use memory without bound, the smallest
// part that is to blame becomes an [Undecoded], and the rest of the event stays.
package decode

import (
	"maps"
	"reflect"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// Undecoded stands for a value that could not be decoded, and holds its AMQP encoding.
type Undecoded = amqpvalue.Undecoded

// malformedName is the annotation that holds the sections that could not be read whole.
const malformedName = "baton-malformed-sections"

// Event never fails, panics or takes more than linear time and memory. The result shares
// no memory with message.
func Event(message []byte) *azeventhubs.ReceivedEventData {
	event, _ := Weighed(message)
	return event
}

// Weighed is [Event], and also estimates the memory that the event's values take beside
// their bytes. For many tiny values that is some 70 times the message's size.
func Weighed(message []byte) (_ *azeventhubs.ReceivedEventData, memory int) {
	r := newReader(message, len(message))
	e := r.event()
	if r.loose && misleads(message) {
		r.broken, r.sizedFrom = true, 0
	}
	if r.broken {
		r = newReader(message, r.sizedFrom)
		e = r.event()
	}
	e.spread()
	return &e.ReceivedEventData, r.memory
}

// event has room for what every event points to, so that one allocation serves. Its time, key
// and id are apart: whoever keeps a pointer to one of them must not keep the body alive.
type event struct {
	azeventhubs.ReceivedEventData
	raw  azeventhubs.AMQPAnnotatedMessage
	data [1][]byte
}

func (r *reader) event() *event {
	e := &event{}
	e.raw.Body.Data = e.data[:0]
	var malformed []byte
	for r.pos < r.end {
		start := r.pos
		if !r.endSection(start, r.section(r.beginSection(), &e.raw)) && r.sized {
			malformed = append(malformed, r.message[start:r.pos]...)
		}
	}
	if len(e.raw.Body.Data) == 0 {
		e.raw.Body.Data = nil
	}
	if malformed != nil {
		if e.raw.MessageAnnotations == nil {
			e.raw.MessageAnnotations = map[any]any{}
		}
		e.raw.MessageAnnotations[malformedName] = Undecoded{Encoding: string(malformed)}
	}
	return e
}

// spread fills the event's own fields from the raw message.
func (e *event) spread() {
	e.RawAMQPMessage, e.Properties = &e.raw, maps.Clone(e.raw.ApplicationProperties)
	if len(e.raw.Body.Data) == 1 {
		e.Body = e.raw.Body.Data[0]
	}
	if p := e.raw.Properties; p != nil {
		e.ContentType, e.CorrelationID = p.ContentType, p.CorrelationID
		point(&e.MessageID, p.MessageID)
	}
	for key, value := range e.raw.MessageAnnotations {
		name, named := key.(string)
		switch {
		case !named:
		case name == sequenceName && setInteger(&e.SequenceNumber, value):
		case name == offsetName && set(&e.Offset, value):
		case name == enqueuedName && point(&e.EnqueuedTime, value):
		case name == keyName && point(&e.PartitionKey, value):
		case e.SystemProperties == nil:
			e.SystemProperties = map[string]any{name: value}
		default:
			e.SystemProperties[name] = value
		}
	}
}

func setInteger(place *int64, value any) bool {
	n := reflect.ValueOf(value)
	if n.CanInt() {
		*place = n.Int()
	}
	return n.CanInt()
}
