package amqpvalue_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
	"github.com/ehbaton/baton/internal/decode"
)

type (
	message = azeventhubs.AMQPAnnotatedMessage
	body    = azeventhubs.AMQPAnnotatedMessageBody
)

var decimal = amqpvalue.Undecoded{Encoding: "\x74\x22\x50\x00\x07"}

func TestAPartWithAnUndecodedValueMovesWholeToAProperty(t *testing.T) {
	for _, value := range []any{
		decimal, []any{nil, "a", []int32{1}, decimal}, map[string]any{"a": decimal, "b": int8(1)}, map[any]any{decimal: nil, nil: true},
		[]map[any]any{{}, {"a": decimal}}, amqpvalue.Described("d", decimal), amqpvalue.Described(decimal, nil),
	} {
		m, err := amqpvalue.Resendable(message{
			Properties:            &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: value, CorrelationID: value},
			ApplicationProperties: map[string]any{"p": value}, MessageAnnotations: map[any]any{"a": value}, Footer: map[any]any{int64(7): value},
			Body: body{Value: value, Sequence: [][]any{{true}, {value}}},
		})
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]any{}
		for name, encoded := range m.ApplicationProperties {
			got[strings.TrimPrefix(name, "baton-unsent-")] = decode.Event(append([]byte("\x00\x53\x77"), encoded.([]byte)...)).RawAMQPMessage.Body.Value
		}
		want := map[string]any{
			"message_id": value, "correlation_id": value, "properties.p": value, "annotations.a": value, "footer.7": value,
			"amqp_body.value": value, "amqp_body.sequence": []any{[]any{true}, []any{value}},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
		m.ApplicationProperties = nil
		rest := message{Properties: &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: amqp.Null{}}, MessageAnnotations: map[any]any{}, Footer: map[any]any{}, Body: body{Value: amqp.Null{}}}
		if !reflect.DeepEqual(m, rest) {
			t.Errorf("%v: the rest is %+v", value, m)
		}
	}
}

func TestARefusalNamesThePlace(t *testing.T) {
	for place, m := range map[string]message{
		`"properties.p"`:                         {ApplicationProperties: map[string]any{"p": []any{decimal, []int32{-1000}}}},
		`"amqp_body.value"`:                      {Body: body{Value: "\xff"}},
		`"amqp_body.sequence"`:                   {Body: body{Sequence: [][]any{{&amqp.Error{Info: map[string]any{"a": decimal}}}}}},
		`"annotations.1.5"`:                      {MessageAnnotations: map[any]any{1.5: true}},
		`"footer.1"`:                             {Footer: map[any]any{"1": decimal, int64(1): decimal}},
		`"properties.baton-unsent-properties.p"`: {ApplicationProperties: map[string]any{"p": decimal, "baton-unsent-properties.p": 1}},
	} {
		if _, err := amqpvalue.Resendable(m); err == nil || !strings.HasPrefix(err.Error(), place+": ") {
			t.Errorf("%s: got %v", place, err)
		}
	}
}

func TestAKeyThatCannotBeSentMovesToAProperty(t *testing.T) {
	for name, annotations := range map[string]map[any]any{
		"x-opt-partition-key": {"x-opt-partition-key": strings.Repeat("k", 129)},
		"7422500007":          {decimal: true},
		"7":                   {uint64(7): decimal},
	} {
		m, err := amqpvalue.Resendable(message{MessageAnnotations: annotations})
		if err != nil || len(m.MessageAnnotations) > 0 || m.ApplicationProperties["baton-unsent-annotations."+name] == nil {
			t.Errorf("%s: got %+v and %v", name, m, err)
		}
	}
}
