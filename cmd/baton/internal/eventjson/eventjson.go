// Package eventjson writes an event as one line of JSON, whatever it holds, and reads
// such a line back. `baton help events` gives the whole format, from cmd/baton/help/events.txt.
//
// A value has its natural JSON form. Where that form does not tell its AMQP type, the
// field "types" does, in a tree of the line's own shape.
package eventjson

import (
	"bytes"
	"encoding/base64"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// The annotations that have a field of their own.
const (
	keyAnnotation    = "x-opt-partition-key"
	kafkaAnnotation  = "x-opt-kafka-key"
	deviceAnnotation = "iothub-connection-device-id"
)

// Append adds the event's line, with its newline, to line.
func Append(line []byte, partition string, event *azeventhubs.ReceivedEventData) []byte {
	line = appendString(append(line, `{"partition":`...), partition)
	line = strconv.AppendInt(append(line, `,"sequence":`...), event.SequenceNumber, 10)
	line = appendString(append(line, `,"offset":`...), event.Offset)
	if event.EnqueuedTime != nil {
		line = appendTime(append(line, `,"enqueued":`...), *event.EnqueuedTime)
	}
	var w writer
	line = w.text(line, "key", event.PartitionKey)
	annotations := sortAnnotations(event)
	if annotations.kafkaKey != nil {
		line = appendBytes(line, "kafka_key", annotations.kafkaKey)
	}
	line = w.field(line, "device_id", annotations.device)
	raw := event.RawAMQPMessage
	if raw != nil && raw.Properties != nil && event.MessageID == nil {
		line = w.field(line, "message_id", raw.Properties.MessageID)
	}
	line = w.text(line, "message_id", event.MessageID)
	line = w.field(line, "correlation_id", event.CorrelationID)
	line = w.text(line, "content_type", event.ContentType)
	if len(event.Properties) > 0 {
		var evident bool
		if line, evident = appendMembers(append(line, `,"properties":`...), event.Properties, appendValue); !evident {
			w.note("properties", properties(event.Properties))
		}
	}
	if len(annotations.rest) > 0 {
		line = w.field(line, "annotations", annotations.rest)
	}
	if raw != nil {
		line = w.sections(line, raw)
	}
	line = w.appendTypes(line)
	return append(appendBytes(line, "body", bodyOf(event)), "}\n"...)
}

// writer writes fields, and remembers those whose types may have to be told.
type writer struct {
	count int
	// first spares most lines an allocation, and more has the rest.
	first [4]field
	more  []field
}

type field struct {
	name  string
	value any
}

func (w *writer) note(name string, value any) {
	if w.count < len(w.first) {
		w.first[w.count] = field{name, value}
		w.count++
	} else {
		w.more = append(w.more, field{name, value})
	}
}

// field writes nothing for nil.
func (w *writer) field(line []byte, name string, value any) []byte {
	if value == nil {
		return line
	}
	if v := reflect.ValueOf(value); isCompound(v) {
		f := compoundForm(v)
		w.note(name, f)
		return append(appendName(line, name), f.text...)
	}
	if !isEvident(value) {
		w.note(name, value)
	}
	return appendValue(appendName(line, name), value)
}

// text writes nothing for nil.
func (w *writer) text(line []byte, name string, value *string) []byte {
	if value != nil {
		line = w.presentText(line, name, *value)
	}
	return line
}

// presentText is apart so that text is inlined, and an absent field costs no call.
func (w *writer) presentText(line []byte, name, value string) []byte {
	line, valid := appendChecked(appendName(line, name), value)
	if !valid {
		w.note(name, value)
	}
	return line
}

func (w *writer) appendTypes(line []byte) []byte {
	if w.count == 0 {
		return line
	}
	start := len(line)
	line = append(line, `,"types":`...)
	object := len(line)
	for _, fields := range [][]field{w.first[:w.count], w.more} {
		for _, f := range fields {
			line = appendMemberType(line, f.name, f.value)
		}
	}
	if len(line) == object {
		return line[:start]
	}
	return enclose(line, object, '{', '}')
}

func appendName(line []byte, name string) []byte {
	return append(append(append(line, `,"`...), name...), `":`...)
}

// appendBytes writes text under name, and anything else under name_base64.
func appendBytes(line []byte, name string, content []byte) []byte {
	if utf8.Valid(content) {
		return appendString(appendName(line, name), content)
	}
	return appendBase64(append(append(append(line, `,"`...), name...), `_base64":`...), content)
}

func appendBase64(out, content []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), content), '"')
}

func bodyOf(event *azeventhubs.ReceivedEventData) []byte {
	if event.Body != nil || event.RawAMQPMessage == nil {
		return event.Body
	}
	return flatten(event.RawAMQPMessage.Body)
}

// flatten covers the AMQP bodies that the SDK leaves out of Body too. Text and bytes
// stay as they are; any other value becomes its JSON text.
func flatten(body azeventhubs.AMQPAnnotatedMessageBody) []byte {
	if len(body.Data) == 1 {
		return body.Data[0]
	}
	switch value := body.Value.(type) {
	case nil:
	case string:
		return []byte(value)
	case []byte:
		return value
	default:
		return appendValue(nil, value)
	}
	if len(body.Sequence) > 0 {
		return appendValue(nil, listOf(body.Sequence))
	}
	return bytes.Join(body.Data, nil)
}
