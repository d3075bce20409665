package decode

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
)

func be32(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }

// sized encodes a value whose code is that of its short form, in the long form.
func sized(short byte, content string) string {
	return string([]byte{short | 0x10}) + be32(len(content)) + content
}

func counted(short byte, count int, content string) string { return sized(short, be32(count)+content) }

func listOf(items ...string) string { return counted(codeList8, len(items), strings.Join(items, "")) }

func mapOf(items ...string) string { return counted(codeMap8, len(items), strings.Join(items, "")) }

func str(s string) string { return "\xa1" + string([]byte{byte(len(s))}) + s }

func sym(s string) string { return "\xa3" + str(s)[1:] }

func section(kind byte, value string) string { return "\x00\x53" + string([]byte{kind}) + value }

var (
	position   = Stamp{SequenceNumber: 70000, Offset: "4294967296", Enqueued: time.UnixMilli(1769850000066)}
	stampItems = []string{
		sym(segmentName), "\x54\xff", sym(sequenceName), "\x81" + be32(0) + be32(70000), sym(offsetName), str(position.Offset),
		sym(enqueuedName), "\x83" + string(binary.BigEndian.AppendUint64(nil, 1769850000066)),
	}
)

// stamped returns message annotations that have these items, and then the hub's.
func stamped(items ...string) string {
	return section(sectionAnnotations, mapOf(slices.Concat(items, stampItems)...))
}

// reference is the event that the SDK makes of what the AMQP library decodes. The test
// on the emulator holds it to the real SDK.
func reference(message []byte) (e *azeventhubs.ReceivedEventData, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	var m amqp.Message
	if err := m.UnmarshalBinary(message); err != nil {
		return nil, err
	}
	e = &azeventhubs.ReceivedEventData{RawAMQPMessage: &azeventhubs.AMQPAnnotatedMessage{
		DeliveryAnnotations: m.DeliveryAnnotations, MessageAnnotations: m.Annotations, ApplicationProperties: m.ApplicationProperties, Footer: m.Footer,
		Body: azeventhubs.AMQPAnnotatedMessageBody{Data: m.Data, Sequence: m.Sequence, Value: m.Value},
	}}
	if e.Properties = maps.Clone(m.ApplicationProperties); len(m.Data) == 1 {
		e.Body = m.Data[0]
	}
	if h := m.Header; h != nil {
		e.RawAMQPMessage.Header = &azeventhubs.AMQPAnnotatedMessageHeader{Durable: h.Durable, Priority: h.Priority, TTL: h.TTL, FirstAcquirer: h.FirstAcquirer, DeliveryCount: h.DeliveryCount}
	}
	if p := m.Properties; p != nil {
		e.RawAMQPMessage.Properties = &azeventhubs.AMQPAnnotatedMessageProperties{
			MessageID: p.MessageID, CorrelationID: p.CorrelationID, ContentType: p.ContentType, ContentEncoding: p.ContentEncoding,
			UserID: p.UserID, To: p.To, Subject: p.Subject, ReplyTo: p.ReplyTo, ReplyToGroupID: p.ReplyToGroupID,
			AbsoluteExpiryTime: p.AbsoluteExpiryTime, CreationTime: p.CreationTime, GroupID: p.GroupID, GroupSequence: p.GroupSequence,
		}
		e.ContentType, e.CorrelationID = p.ContentType, p.CorrelationID
		if id, ok := p.MessageID.(string); ok {
			e.MessageID = &id
		}
	}
	for key, value := range m.Annotations {
		switch name, named := key.(string); {
		case !named:
		case name == sequenceName:
			switch value.(type) {
			case int64, int32, int16, int8:
				e.SequenceNumber = reflect.ValueOf(value).Int()
			default:
				return nil, errors.New("the sequence number is no integer")
			}
		case name == offsetName:
			e.Offset = value.(string)
		case name == enqueuedName:
			e.EnqueuedTime = new(value.(time.Time))
		case name == keyName:
			e.PartitionKey = new(value.(string))
		case e.SystemProperties == nil:
			e.SystemProperties = map[string]any{name: value}
		default:
			e.SystemProperties[name] = value
		}
	}
	return e, nil
}

// dump shows every Go type, nil apart from empty, and a time's zone. Unlike
// reflect.DeepEqual, it can compare NaNs, and keys that are pointers.
func dump(value any) string { return string(appendDump(nil, reflect.ValueOf(&value).Elem())) }

// appendDump writes into one buffer: joining strings would copy a deep value once for each level.
func appendDump(out []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
		if v.IsNil() {
			return append(out, "nil"...)
		}
	}
	out = append(out, '[')
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		out = appendDump(append(out, v.Elem().Type().String()...), v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			out = appendDump(out, v.Index(i))
		}
	case reflect.Map:
		var entries []string
		for key, value := range v.Seq2() {
			entries = append(entries, string(appendDump(append(appendDump(nil, key), ':'), value)))
		}
		slices.Sort(entries)
		out = append(out, strings.Join(entries, " ")...)
	case reflect.Struct:
		if t, ok := reflect.TypeAssert[time.Time](v); ok {
			out = fmt.Append(out, t.Unix(), t.Nanosecond(), t.Location())
			break
		}
		for field, value := range v.Fields() {
			out = appendDump(append(out, " "+field.Name+"="...), value)
		}
	case reflect.String:
		// Quoting a long string is slow under the race detector. Hex keeps every byte too.
		if v.Len() > 1000 {
			out = hex.AppendEncode(out, []byte(v.String()))
		} else {
			out = strconv.AppendQuote(out, v.String())
		}
	default:
		out = fmt.Appendf(out, "%#v", v.Interface())
	}
	return append(out, ']')
}
