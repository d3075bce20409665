package eventjson

import (
	"math"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

var documented = map[string]*amqp.Message{
	`{"key":"k","body":"1"}`: {Data: [][]byte{[]byte("1")}, Annotations: amqp.Annotations{keyAnnotation: "k", segmentAnnotation: noSegment}},
	`{"kafka_key":"order-7","properties":{"h":"dg=="},"types":{"properties":{"h":"binary"}},"body_base64":"/w=="}`: {
		Data: [][]byte{{0xFF}}, Annotations: amqp.Annotations{kafkaAnnotation: []byte("order-7")}, ApplicationProperties: map[string]any{"h": []byte("v")},
	},
	`{"kafka_key_base64":"/w==","body":""}`: {Data: [][]byte{{}}, Annotations: amqp.Annotations{kafkaAnnotation: []byte{0xFF}}},
	`{"device_id":"pump-1","annotations":{"iothub-enqueuedtime":"2026-01-31T09:00:00.066Z"},"types":{"annotations":{"iothub-enqueuedtime":"timestamp"}},"body":""}`: {
		Data: [][]byte{{}}, Annotations: amqp.Annotations{deviceAnnotation: "pump-1", "iothub-enqueuedtime": instant},
	},
	`{"message_id":"m","correlation_id":18446744073709551615,"content_type":"text/plain","types":{"correlation_id":"ulong"},"body":""}`: {
		Data: [][]byte{{}}, Properties: &amqp.MessageProperties{MessageID: "m", CorrelationID: uint64(math.MaxUint64), ContentType: new("text/plain")},
	},
	`{"properties":{"at":"2026-01-31T09:00:00.0660001Z","for":"-PT90.5S","from":"urn:a"},"types":{"properties":{"at":"datetime-offset","for":"timespan","from":"uri"}},"body":""}`: {
		Data: [][]byte{{}}, ApplicationProperties: map[string]any{
			"at": amqpvalue.Describe("com.microsoft:datetime-offset", int64(639054468000660001)), "for": amqpvalue.Describe("com.microsoft:timespan", int64(-905e6)), "from": amqpvalue.Describe("com.microsoft:uri", "urn:a"),
		},
	},
	`{"header":{"durable":true},"amqp_body":{"data":["YQ==","Yg=="]},"body":"ab"}`: {Data: [][]byte{[]byte("a"), []byte("b")}, Header: &amqp.MessageHeader{Durable: true, Priority: 4}},
	`{"amqp_body":{"value":{"7":[1.5,1]}},"types":{"amqp_body":{"value":["map",{"7":{"1":"double"}},{"7":[7,"int"]}]}},"body":"{\"7\":[1.5,1]}"}`: {
		Value: map[any]any{int32(7): []any{1.5, 1.0}},
	},
}

func TestEventsHaveTheirDocumentedLines(t *testing.T) {
	for want, m := range documented {
		if got := content(received(t, m)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// meant maps a line by hand, or by an earlier release, to that of the event that it sends.
var meant = map[string]string{
	` { "body" : "a" } `: `{"body":"a"}`,
	`{"body": {"z": 9007199254740993, "a": [1.0]}, "key": null, "body_base64": null}`:                          `{"body":"{\"z\":9007199254740993,\"a\":[1.0]}"}`,
	`{"body":"","properties":{"a":1.0,"b":"9007199254740993"},"types":{"properties":{"a":" Int","b":"long"}}}`: `{"properties":{"a":1,"b":9007199254740993},"types":{"properties":{"a":"int"}},"body":""}`,
	`{"body":12}`:                                          `{"body":"12"}`,
	`{"body_base64":"YQ"}`:                                 `{"body":"a"}`,
	`{"body":"\ud83d\ude00\\ud"}`:                          `{"body":"😀\\ud"}`,
	`{"amqp_body":{"value":"a"}}`:                          `{"amqp_body":{"value":"a"},"body":"a"}`,
	`{"body":"","types":{"properties":{"deleted":"int"}}}`: `{"body":""}`,
	`{"body":"","annotations":{"x-opt-sequence-number-epoch":2,"x-opt-offset":"9"}}`:                                                                                                `{"body":""}`,
	`{"partition":"3","sequence":1,"offset":"8","enqueued":"2026-01-31T09:00:00Z","key":"k","properties":{"a":-9223372036854775808,"b":18446744073709551615,"c":1e+21},"body":"x"}`: `{"key":"k","properties":{"a":-9223372036854775808,"b":18446744073709551615,"c":1e+21},"types":{"properties":{"b":"ulong","c":"double"}},"body":"x"}`,
}

func TestLinesByHandAndByEarlierReleasesAreRead(t *testing.T) {
	for line, want := range meant {
		if e, err := Parse([]byte(line)); err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := content(resent(t, e)); got != want {
			t.Errorf("%s\nsent %s\nwant %s", line, got, want)
		}
	}
}

var refused = map[string]string{
	`hello`:                                               "not a JSON object",
	`[{"body":"a"}]`:                                      "jq -c '.[]'",
	`{`:                                                   "on one line",
	`{"body":"a`:                                          "cut short",
	`{'body':1}`:                                          "not valid JSON",
	`{"body":"a"},`:                                       "something follows",
	"{\"body\":\"\xE9\"}":                                 "not UTF-8",
	`{"body":"\ud83d"}`:                                   "surrogate",
	`{"body":"a","body":"b"}`:                             `"body" twice`,
	`{"key":"k"}`:                                         `no "body"`,
	`{"id":7}`:                                            `"id": no such field`,
	`{"body":"","key":7}`:                                 `"key": must be a string`,
	`{"body":"","key":[]}`:                                `"key": must be a string`,
	`{"body":"","body_base64":""}`:                        "not both",
	`{"body_base64":"a b"}`:                               "must be base64",
	`{"body":"","properties":[]}`:                         "must be an object",
	`{"body":"","created":"today"}`:                       "must be a time",
	`{"body":"","header":{"ttl":1}}`:                      `"header": "ttl": no such field`,
	`{"body":"b","amqp_body":{"value":"a"}}`:              "does not agree",
	`{"amqp_body":{"sequence":[1]}}`:                      "array of arrays",
	`{"body":` + strings.Repeat("[", 1000):                "nest more than",
	`{"amqp_body":{"value":1,"sequence":[[1]]}}`:          "only one of",
	`{"amqp_body":{"value":1,"data":[""]}}`:               "only one of",
	`{"amqp_body":{"data":[""],"sequence":[[]]}}`:         "only one of",
	`{"body":"","properties":{"n":9007199254740993.0}}`:   "more digits",
	`{"body":"","properties":{"n":1e-999}}`:               "more digits",
	`{"body":"","properties":{"n":1e999}}`:                "that a double can hold",
	`{"body":"","properties":{"n":18446744073709551616}}`: `"properties": "n": must be a whole number`,
	`{"body":"","properties":{"n":128},"types":{"properties":{"n":"byte"}}}`:                  "from -128 to 127",
	`{"body":"","properties":{"n":1},"types":{"properties":{"n":"int32"}}}`:                   `the type "int32"`,
	`{"body":"","kafka_key":"a","annotations":{"x-opt-kafka-key":"b"}}`:                       "not both",
	`{"body":"","message_id":"2026-01-31T09:00:00.0001Z","types":{"message_id":"timestamp"}}`: "no finer",
}

func TestALineThatWouldLoseSomethingIsRefused(t *testing.T) {
	for line, want := range refused {
		if _, err := Parse([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", line, err, want)
		}
	}
}

func TestADoubleIsAcceptedHoweverAToolPrintsIt(t *testing.T) {
	for _, number := range []string{"0.0", "-0", "0.1", "0.10000000000000001", "1E23", "9007199254740992.0", "5e-324", "5.684341886080802e-14", "-1.500"} {
		if _, err := Parse([]byte(`{"body":"","properties":{"n":` + number + `}}`)); err != nil {
			t.Errorf("%s: %v", number, err)
		}
	}
}

func FuzzAnAcceptedLineCanBeSentAndThenReadsTheSame(f *testing.F) {
	for line := range documented {
		f.Add(line)
	}
	for _, lines := range []map[string]string{meant, refused} {
		for line := range lines {
			f.Add(line)
		}
	}
	for _, value := range alike {
		f.Add(content(view(&amqp.Message{Data: [][]byte{{}}, Footer: amqp.Annotations{"p": value}})))
	}
	f.Fuzz(func(t *testing.T, line string) {
		first, err := Parse([]byte(line))
		if err != nil {
			return
		}
		event := resent(t, first)
		second, err := Parse(Append(nil, "0", event))
		if err != nil {
			t.Fatalf("%s: %v", content(event), err)
		}
		if got, want := dumpEvent(resent(t, second)), dumpEvent(event); got != want {
			t.Errorf("was    %s\nbecame %s", want, got)
		}
	})
}
