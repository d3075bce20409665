package eventjson

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"

	"github.com/ehbaton/baton/internal/decode"
)

const (
	decimal      = "\x74\x22\x50\x00\x07"
	valueSection = "\x00\x53\x77"
)

func compound(code string, items ...string) string {
	content := strings.Join(items, "")
	return string(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte(code), uint32(len(content)+4)), uint32(len(items)))) + content
}

func mapOf(items ...string) string { return compound("\xd1", items...) }

// lineOf returns the line of an encoded message, without its position.
func lineOf(message string) string {
	line := strings.TrimSpace(string(Append(nil, "0", decode.Event([]byte(message)))))
	return "{" + strings.TrimPrefix(line, `{"partition":"0","sequence":0,"offset":"",`)
}

func TestWhatTheSDKCannotSendIsWrittenWholeAndRefusedByItsPlace(t *testing.T) {
	const empty = "\x00\x53\x75\xa0\x00"
	for _, c := range []struct{ message, line, refusal string }{
		{
			"\x00\x53\x74" + mapOf("\xa1\x05price", decimal) + empty,
			`{"properties":{"price":"dCJQAAc="},"types":{"properties":{"price":"undecoded"}},"body":""}`, `"properties": "price": it could not be decoded`,
		},
		{
			"\x00\x53\x73" + compound("\xd0", decimal) + empty,
			`{"message_id":"dCJQAAc=","types":{"message_id":"undecoded"},"body":""}`, `"message_id": it could not be decoded`,
		},
		{
			valueSection + compound("\xd0", "\x41", decimal),
			`{"amqp_body":{"value":[true,"dCJQAAc="]},"types":{"amqp_body":{"value":{"1":"undecoded"}}},"body":"[true,\"dCJQAAc=\"]"}`, `"amqp_body": "value": "1": it could not be decoded`,
		},
		{
			"\x00\x53\x78" + mapOf("\xa0\x01k", "\x41") + empty,
			`{"footer":{"oAFr":true},"types":{"footer":["map",{},{"oAFr":["oAFr","undecoded"]}]},"body":""}`, `"footer": "oAFr": it could not be decoded`,
		},
		{
			empty + "\x07",
			`{"annotations":{"baton-malformed-sections":"Bw=="},"types":{"annotations":{"baton-malformed-sections":"undecoded"}},"body":""}`, `"baton-malformed-sections": it could not be decoded`,
		},
		{
			"\x00\x53\x72" + mapOf("\xa3\x13"+keyAnnotation, "\x55\x07") + empty,
			`{"annotations":{"x-opt-partition-key":7},"body":""}`, `"annotations": the partition key`,
		},
		{"\x00\x53\x75\x40", `{"amqp_body":{"data":[null]},"body":""}`, `"amqp_body": "data": the Azure SDK cannot send a null data section`},
		{empty + "\x00\x53\x75\x40", `{"amqp_body":{"data":["",null]},"body":""}`, "null data section"},
	} {
		if line := lineOf(c.message); line != c.line {
			t.Errorf("got %s\nwant %s", line, c.line)
		}
		if _, err := Parse([]byte(c.line)); err == nil || !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.line, err, c.refusal)
		}
	}
}

// nestings each put a value one level deeper. Work that doubled at each level would never end.
var nestings = map[string]func(string) string{
	`keys 1 and "1"`:        func(s string) string { return mapOf("\x55\x01", s, "\xa1\x011", "\x40") },
	"keys that are NaN":     func(s string) string { return mapOf("\x72\x7f\xc0\x00\x00", s, "\x72\x7f\xc0\x00\x00", "\x40") },
	"a key that is no text": func(s string) string { return mapOf("\xa1\x01a", s, "\xa1\x01\xff", "\x40") },
	"described values":      func(s string) string { return "\x00\xa3\x01d" + s },
	"lists":                 func(s string) string { return compound("\xd0", s) },
	"arrays of maps":        func(s string) string { return compound("\xf0", mapOf("\x40", s)) },
	"keys within keys": func(s string) string {
		return mapOf("\x00\x53\x1d"+compound("\xd0", "\xa3\x01c", "\x40", mapOf("\xa1\x01\"", s)), "\x40")
	},
}

func nested(depth int, wrap func(string) string) string {
	value := "\x54\x01"
	for range depth {
		value = wrap(value)
	}
	return valueSection + value
}

func TestEachLevelOfNestingAddsTheSameWork(t *testing.T) {
	for name, wrap := range nestings {
		work := func(depth int) float64 {
			event := decode.Event([]byte(nested(depth, wrap)))
			return testing.AllocsPerRun(5, func() { Append(nil, "0", event) })
		}
		if shallow, deep := work(24), work(96); deep > 5*shallow {
			t.Errorf("%s: %v allocations at depth 24, and %v at 96", name, shallow, deep)
		}
	}
}

func TestAValueTooDeepToSendHasALineThatIsRefusedByName(t *testing.T) {
	messages := []string{valueSection + strings.Repeat("\x00\xa3\x01d", 250_000) + "\x40"}
	for _, wrap := range nestings {
		messages = append(messages, nested(300, wrap))
	}
	for _, message := range messages {
		line := []byte(lineOf(message))
		if _, err := Parse(line); !json.Valid(line) || err == nil || !strings.HasPrefix(err.Error(), `"amqp_body": "value": `) {
			t.Errorf("%.100s: %.200v", line, err)
		}
	}
}

func FuzzAnyMessageHasALine(f *testing.F) {
	for _, wrap := range nestings {
		f.Add([]byte(nested(3, wrap)))
	}
	f.Add([]byte("\x00\x53\x74" + mapOf("\xa1\x01p", decimal) + "\x00\x53\x75\x40"))
	f.Fuzz(func(t *testing.T, message []byte) {
		line := Append(nil, "0", decode.Event(message))
		if !json.Valid(line) {
			t.Fatalf("%q gave %s", message, line)
		}
		if parsed, err := Parse(line); err == nil {
			resent(t, parsed) // which fails if the line was accepted but cannot be sent
		}
	})
}

func TestKeysThatReadAlikeAlwaysComeInTheSameOrder(t *testing.T) {
	const want = `{"footer":{"null":true,"null#1":true},"amqp_body":{},"types":{"footer":["map",{},{"null#1":[null]}]},"body":""}`
	for range 50 {
		if line := lineOf("\x00\x53\x78" + mapOf("\x40", "\x41", "\xa1\x04null", "\x41")); line != want {
			t.Fatalf("got %s\nwant %s", line, want)
		}
	}
}
