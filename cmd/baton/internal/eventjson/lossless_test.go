package eventjson

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

// dump shows all that an application can read, with Go's types, and shares no code with
// the line. Like the line, it takes an empty section for none.
func dump(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() {
			return "nil"
		}
		return v.Elem().Type().String() + "(" + dump(v.Elem()) + ")"
	case reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, dump(element))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, dump(key)+":"+dump(value))
		}
		slices.Sort(parts)
	case reflect.Struct:
		if t, ok := v.Interface().(time.Time); ok {
			return fmt.Sprint(t.UnixMilli())
		}
		for _, field := range v.Fields() {
			parts = append(parts, dump(field))
		}
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	return "[" + strings.Join(parts, " ") + "]"
}

func dumpEvent(e *azeventhubs.ReceivedEventData) string {
	if e.RawAMQPMessage.Properties == nil {
		e.RawAMQPMessage.Properties = &azeventhubs.AMQPAnnotatedMessageProperties{}
	}
	return dump(reflect.ValueOf(e))
}

var (
	instant = time.UnixMilli(1769850000066)
	// keys and alike are chosen so that many have the same natural form.
	keys = []any{
		nil, "null", true, "true", "1", "1#1", "", "a", "a b", `\xff`, "AQ==", "NaN", "PT1S", "2026-01-31T09:00:00.066Z", amqp.UUID{}.String(),
		int8(1), int16(1), int32(1), int64(1), uint8(1), uint16(1), uint32(1), uint64(1), float32(1), 1.0, 1.5, float32(1.5), 1e6,
		int64(0), math.Copysign(0, -1), math.NaN(), float32(math.NaN()), math.Inf(1), instant, amqp.UUID{},
		amqpvalue.Describe("com.microsoft:uri", "1"), amqpvalue.Describe("com.microsoft:timespan", int64(1e7)), amqpvalue.Describe("com.microsoft:timespan", "PT1S"),
		amqpvalue.Describe("com.microsoft:datetime-offset", int64(639054468000660000)), amqpvalue.Describe("com.microsoft:datetime-offset", int64(-1)),
		amqpvalue.Describe("d", int64(1)), amqpvalue.Describe("d", int32(1)), amqpvalue.Describe(uint64(256), nil),
	}
	alike = append(slices.Clone(keys),
		[]byte{1}, []byte{}, []byte("1"), []any{}, []any{int64(1)}, []any{int32(1)}, []int32{1}, []int64{1}, []int64{}, []string{"1"}, []string{`\xff`},
		[]amqp.Symbol{"1"}, reflect.ValueOf([]byte{1}).Convert(amqpvalue.UbyteArrayType).Interface(), [][]byte{{1}}, []float64{1, math.NaN()}, []bool{true},
		[]time.Time{instant}, []amqp.UUID{{}}, []any{map[string]any{"a": int64(1)}}, []map[any]any{{"a": int64(1)}}, []map[any]any{{"a": int32(1)}},
		map[any]any{}, map[string]any{"1": "a"}, map[any]any{int64(1): "a"}, map[string]any{"0": int32(1)},
		map[any]any{int64(1): "a", "1": "b"}, map[any]any{int64(1): "b", "1": "a"}, map[string]any{"1": "b", "1#1": "a"},
		map[string]any{"descriptor": "d", "value": int64(1)}, map[string]any{"a": true, "a b": true}, map[string]any{`\xff`: "a"}, "[1]", `{"1":"a"}`,
	)
	// unsendable values can be received, but the AMQP library cannot send them.
	unsendable = []any{
		"\xff", "\xff\\xff", "\\xff\xff", []string{"\xff"}, []amqp.Symbol{"\xff"}, amqpvalue.Describe("com.microsoft:uri", "\xff"),
		map[string]any{"\xff": "a"}, map[string]any{"\xff": "a", `\xff`: "b"}, map[string]any{"\xff": "b", `\xff`: "a"},
		[]int32{-200}, &amqp.StateAccepted{}, &amqp.StateReleased{}, &amqp.Error{Condition: "c"}, &amqp.StateRejected{},
	}
)

func values(depth int) *rapid.Generator[any] {
	scalar := rapid.OneOf(rapid.SampledFrom(alike), rapid.SampledFrom(alike),
		rapid.String().AsAny(), rapid.SliceOf(rapid.Byte()).AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(), rapid.Int8().AsAny(),
		rapid.Float32().AsAny(), rapid.Float64().AsAny(), rapid.Map(rapid.Int64(), time.UnixMilli).AsAny(),
		rapid.Map(rapid.Int64(), func(n int64) any { return amqpvalue.Describe("com.microsoft:timespan", n) }),
		rapid.Map(rapid.Int64(), func(n int64) any { return amqpvalue.Describe("com.microsoft:datetime-offset", n) }))
	if depth == 0 {
		return scalar
	}
	inner := values(depth - 1)
	return rapid.OneOf(scalar, scalar, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.SampledFrom(keys), inner, 0, 3).AsAny(),
		rapid.Map(inner, func(v any) any { return amqpvalue.Describe("d", v) }))
}

// changes sets each part of a message that a producer can set. A body is of one kind.
func changes(t *rapid.T) []func(*amqp.Message) {
	value := func() any { return values(2).Draw(t, "value") }
	text := func() *string { return new(rapid.SampledFrom([]string{"", "1", "a", "é\n"}).Draw(t, "text")) }
	data := func() []byte {
		return rapid.SampledFrom([][]byte{{}, []byte("1"), []byte("11"), {0xFF}}).Draw(t, "data")
	}
	when := func() *time.Time { return new(time.UnixMilli(rapid.Int64().Draw(t, "time"))) }
	name := rapid.SampledFrom([]any{"1", int64(1), kafkaAnnotation, deviceAnnotation})
	return []func(*amqp.Message){
		func(m *amqp.Message) { m.Data, m.Value, m.Sequence = append(m.Data, data()), nil, nil },
		func(m *amqp.Message) { m.Data = nil },
		func(m *amqp.Message) { m.Data, m.Value, m.Sequence = nil, value(), nil },
		func(m *amqp.Message) {
			m.Data, m.Value, m.Sequence = nil, nil, append(m.Sequence, rapid.SliceOfN(values(1), 0, 2).Draw(t, "list"))
		},
		func(m *amqp.Message) { m.ApplicationProperties[*text()] = value() },
		func(m *amqp.Message) { m.Annotations[name.Draw(t, "name")] = value() },
		func(m *amqp.Message) { m.Annotations[kafkaAnnotation] = data() },
		func(m *amqp.Message) { m.Annotations[keyAnnotation] = *text() },
		func(m *amqp.Message) { m.Footer[name.Draw(t, "name")] = value() },
		func(m *amqp.Message) {
			m.Header = new(rapid.Make[amqp.MessageHeader]().Draw(t, "header"))
			m.Header.TTL = time.Duration(uint32(m.Header.TTL)) * time.Millisecond
		},
		func(m *amqp.Message) { m.Properties.MessageID = value() },
		func(m *amqp.Message) { m.Properties.CorrelationID = value() },
		func(m *amqp.Message) { m.Properties.UserID = data() },
		func(m *amqp.Message) { m.Properties.GroupSequence = new(rapid.Uint32().Draw(t, "number")) },
		func(m *amqp.Message) { m.Properties.CreationTime = when() },
		func(m *amqp.Message) { m.Properties.AbsoluteExpiryTime = when() },
		func(m *amqp.Message) {
			p := m.Properties
			fields := []**string{&p.To, &p.Subject, &p.ReplyTo, &p.ContentType, &p.ContentEncoding, &p.GroupID, &p.ReplyToGroupID}
			*fields[rapid.IntRange(0, len(fields)-1).Draw(t, "field")] = text()
		},
	}
}

// A line from which its event can be rebuilt is no other event's. The same is also
// checked directly, among events that are one change apart.
func TestEventsThatDifferGiveLinesThatDifferAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &amqp.Message{
			Data: [][]byte{{}}, Properties: &amqp.MessageProperties{},
			ApplicationProperties: map[string]any{}, Annotations: amqp.Annotations{}, Footer: amqp.Annotations{},
		}
		all, seen := changes(t), map[string]string{}
		for range 25 {
			all[rapid.IntRange(0, len(all)-1).Draw(t, "change")](m)
			event := received(t, m)
			line, want := content(event), dumpEvent(event)
			if other, ok := seen[line]; ok && other != want {
				t.Fatalf("%s\nstands for %s\nand for    %s", line, want, other)
			}
			seen[line] = want
			parsed, err := Parse(Append(nil, "0", event))
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			if got := dumpEvent(resent(t, parsed)); got != want {
				t.Fatalf("%s\nwas    %s\nbecame %s", line, want, got)
			}
		}
	})
}

func TestValuesThatLookAlikeGiveLinesThatDifferWhereverTheyStand(t *testing.T) {
	seen := map[string]string{}
	for _, value := range slices.Concat(alike, unsendable) {
		messages := []*amqp.Message{
			{Value: value}, {Sequence: [][]any{{value}}}, {ApplicationProperties: map[string]any{"p": value}},
			{Properties: &amqp.MessageProperties{MessageID: value}}, {Properties: &amqp.MessageProperties{CorrelationID: value}},
			{Footer: amqp.Annotations{"p": value}}, {DeliveryAnnotations: amqp.Annotations{"p": value}},
			{Annotations: amqp.Annotations{kafkaAnnotation: value}}, {Annotations: amqp.Annotations{deviceAnnotation: value}},
			{Annotations: amqp.Annotations{segmentAnnotation: value}},
		}
		if text, ok := value.(string); ok {
			messages = append(messages, &amqp.Message{Annotations: amqp.Annotations{keyAnnotation: text}}, &amqp.Message{Data: [][]byte{[]byte(text)}})
		}
		if value == nil || reflect.ValueOf(value).Comparable() {
			messages = append(messages, &amqp.Message{Annotations: amqp.Annotations{value: true}})
		}
		for _, m := range messages {
			event := view(m)
			line, want := content(event), dumpEvent(event)
			if other, ok := seen[line]; ok && other != want || !json.Valid([]byte(line)) {
				t.Errorf("%s\nstands for %s\nand for    %s", line, want, other)
			}
			seen[line] = want
		}
	}
}

func TestAValueThatCannotBeSentAsItWasIsRefused(t *testing.T) {
	for _, value := range unsendable {
		line := content(view(&amqp.Message{ApplicationProperties: map[string]any{"p": value}}))
		if _, err := Parse([]byte(line)); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestABodyWhoseDescribedKeysReadAlikeReadsBack(t *testing.T) {
	body := map[any]any{amqpvalue.Describe("d", int64(1)): "long", amqpvalue.Describe("d", int32(1)): "int"}
	if _, err := Parse(Append(nil, "0", received(t, &amqp.Message{Value: body}))); err != nil {
		t.Error(err)
	}
}
