package decode

import (
	"bytes"
	"encoding/json"
	"flag"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/amqpvalue"
)

const (
	decimal         = "\x94" + "0123456789abcdef"
	describedBinary = "\x00\x53\x01\xa0\x01x"
)

var body = section(sectionData, "\xa0\x04body")

func nest(depth int, inner string, wrap func(string) string) string {
	for range depth {
		inner = wrap(inner)
	}
	return inner
}

func inList(s string) string { return listOf(s) }

// undecodable values become an Undecoded whole.
var undecodable = map[string]string{
	"a decimal32":             "\x74abcd",
	"a decimal64":             "\x84abcdefgh",
	"a decimal128":            decimal,
	"a char":                  "\x73\x00\x00\x00a",
	"an unknown type":         "\xa7\x02ab",
	"an unknown compound":     "\xc7\x02\x01\x40",
	"a list of 70,000":        counted(codeList8, 70000, strings.Repeat("\x40", 70000)),
	"billions of zeros":       counted(codeArray8, 4e9>>1, "\x44"),
	"65,536 zeros in no room": counted(codeArray8, 65536, "\x44"),
	"an array of nulls":       "\xe0\x02\x02\x40",
	"an array of lists":       "\xe0\x04\x01\xc0\x01\x00",
	"an array of decimals":    "\xe0\x06\x01\x74abcd",
	"a described array":       "\xe0\x06\x01\x00\x53\x01\x50\x07",
	"a frame":                 "\x00\x53\x10\x45",
	"a section":               body,
	"an error without a name": "\x00\x53\x1d\x45",
	"a list that is short":    counted(codeList8, 200, "\x40"),
	"a map with no code":      counted(codeMap8, 2, "\x40\x07"),
	"a string past its list":  counted(codeList8, 1, "\xb1\xff\xff\xff\xff"),
}

func undecoded(encoding string) any { return Undecoded{Encoding: encoding} }

type failer interface{ Fatalf(string, ...any) }

// checkInvariants returns the event, which must have its stamp's position and none of the
// message's memory.
func checkInvariants(t failer, message []byte) *azeventhubs.ReceivedEventData {
	scratch := bytes.Clone(message)
	event := Event(scratch)
	stamp, err := ReadStamp(scratch)
	clear(scratch)
	if dump(event) != dump(Event(message)) {
		t.Fatalf("%.300q: the event changed with the message's memory", message)
	}
	_, unreadable := event.SystemProperties[sequenceName]
	_, annotated := event.RawAMQPMessage.MessageAnnotations[sequenceName]
	if (err == nil) != (annotated && !unreadable) {
		t.Fatalf("%.300q: the stamp's error is %v for %.300s", message, err, dump(event))
	}
	var enqueued time.Time
	if event.EnqueuedTime != nil {
		enqueued = *event.EnqueuedTime
	}
	if err == nil && stamp != (Stamp{event.SequenceNumber, event.Offset, enqueued}) {
		t.Fatalf("%.300q: the stamp is %v for %.300s", message, stamp, dump(event))
	}
	return event
}

// decoded returns the event of a message that has the usual position.
func decoded(t *testing.T, message string) *azeventhubs.ReceivedEventData {
	t.Helper()
	if stamp, err := ReadStamp([]byte(message)); stamp != position || err != nil {
		t.Fatalf("the stamp is %v, %v", stamp, err)
	}
	return checkInvariants(t, []byte(message))
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if dump(got) != dump(want) {
		t.Errorf("%s\n got %.300s\nwant %.300s", what, dump(got), dump(want))
	}
}

// everywhere has a value in a list, an annotation, the message id and a property.
func everywhere(value string) string {
	return section(sectionDeliveryAnnotations, mapOf(sym("d"), listOf("\x41", value, "\x42"))) + stamped(sym("a"), value) +
		section(sectionProperties, listOf(value, "\x40", str("to"))) + section(sectionApplicationProperties, mapOf(str("p"), value, str("q"), "\x41")) + body
}

func TestAnUndecodableValueKeepsItsBytesAndTheRestOfItsEvent(t *testing.T) {
	for name, value := range undecodable {
		t.Run(name, func(t *testing.T) {
			e, want := decoded(t, everywhere(value)), undecoded(value)
			same(t, "delivery annotations", e.RawAMQPMessage.DeliveryAnnotations, map[any]any{"d": []any{true, want, false}})
			same(t, "system properties", e.SystemProperties, map[string]any{"a": want, segmentName: int32(-1)})
			same(t, "message properties", e.RawAMQPMessage.Properties, &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: want, To: new("to")})
			same(t, "properties", e.Properties, map[string]any{"p": want, "q": true})
			same(t, "body", e.Body, []byte("body"))
		})
	}
}

func TestOnlyTheKeyIsUndecodedIfAGoMapCannotHaveIt(t *testing.T) {
	for _, key := range []string{describedBinary, "\xa0\x01x", "\x45", mapOf(), "\x00\x45\x40", "\x00\x40" + describedBinary} {
		e := decoded(t, stamped(key, "\x41")+section(sectionValue, mapOf(key, "\x54\x07")))
		same(t, "the body", e.RawAMQPMessage.Body.Value, map[any]any{undecoded(key): int32(7)})
		same(t, "the annotation", e.RawAMQPMessage.MessageAnnotations[undecoded(key)], true)
	}
}

func TestADescribedKeyWithinAKeyIsUndecoded(t *testing.T) {
	const inner = "\x00\x53\x24\x45"
	e := decoded(t, stamped()+section(sectionValue, mapOf(section(0x27, listOf("\x40", "\x40", mapOf(inner, "\x41"))), "\x40")))
	if got := dump(e.RawAMQPMessage.Body.Value); !strings.Contains(got, "StateModified") || !strings.Contains(got, dump(undecoded(inner))) {
		t.Errorf("got %s", got)
	}
}

func TestNestingIsDecodedToTheStatedDepth(t *testing.T) {
	lists, chain := undecoded(listOf("\x41")), undecoded(strings.Repeat("\x00\x40", 250_000-100)+"\x41")
	for range 100 {
		lists, chain = []any{lists}, amqpvalue.Described(nil, chain)
	}
	for value, want := range map[string]any{nest(101, "\x41", inList): lists, strings.Repeat("\x00\x40", 250_000) + "\x41": chain} {
		e := Event([]byte(section(sectionValue, value) + section(sectionFooter, mapOf(sym("f"), "\x41"))))
		if !reflect.DeepEqual(e.RawAMQPMessage.Body.Value, want) || e.RawAMQPMessage.Footer["f"] != true {
			t.Errorf("%.20q gave %.100s", value, dump(e.RawAMQPMessage))
		}
	}
}

func TestAHubsAnnotationOfTheWrongTypeIsASystemProperty(t *testing.T) {
	e := decoded(t, stamped(sym(keyName), "\x54\x07")+body)
	same(t, "the key", []any{e.PartitionKey, e.SystemProperties[keyName]}, []any{(*string)(nil), int32(7)})

	message := []byte(section(sectionAnnotations, mapOf(sym(sequenceName), "\x55\x01", sym(offsetName), "\x55\x02", sym(enqueuedName), "\x40")))
	same(t, "the others", checkInvariants(t, message).SystemProperties, map[string]any{offsetName: int64(2), enqueuedName: nil})
}

func TestANullDataSectionIsANilBodyAndAnEmptyOneIsNot(t *testing.T) {
	for value, want := range map[string][]byte{"\x40": nil, "\xa0\x00": {}} {
		e := decoded(t, stamped()+section(sectionData, value))
		same(t, "the body", e.Body, want)
		same(t, "the sections", e.RawAMQPMessage.Body.Data, [][]byte{want})
	}
}

func TestASectionMayBeNamedByItsSymbol(t *testing.T) {
	e := decoded(t, "\x00"+sym("amqp:message-annotations:map")+mapOf(stampItems...)+"\x00"+sym("amqp:data:binary")+"\xa0\x01x")
	same(t, "the body", e.Body, []byte("x"))
}

// malformed sections can be passed, so they may stand anywhere.
var malformed = map[string]string{
	"a header that is a string":   section(sectionHeader, str("h")),
	"a header with a sixth field": section(sectionHeader, listOf("\x40", "\x40", "\x40", "\x40", "\x40", "\x40")),
	"a number for an address":     section(sectionProperties, listOf("\x40", "\x40", "\x54\x01")),
	"a number for a name":         section(sectionApplicationProperties, mapOf("\x54\x01", "\x41")),
	"a map that counts too many":  section(sectionApplicationProperties, counted(codeMap8, 4, str("p")+"\x41")),
	"a map that counts too few":   section(sectionFooter, counted(codeMap8, 2, "\x41\x41\x41\x41")),
	"data that is a string":       section(sectionData, str("d")),
	"a sequence that is a map":    section(sectionSequence, mapOf()),
	"an unknown section":          section(0x79, "\x40"),
	"a value outside any section": decimal,
}

func TestAMalformedSectionIsKeptAndCostsNoOther(t *testing.T) {
	for name, bad := range malformed {
		t.Run(name, func(t *testing.T) {
			e := decoded(t, bad+stamped()+bad+body)
			same(t, "the sections", e.SystemProperties[malformedName], undecoded(bad+bad))
			same(t, "the body", e.Body, []byte("body"))
		})
	}
}

func TestWhatCanBeReadOfAMalformedSectionIsUsed(t *testing.T) {
	e := decoded(t, stamped()+section(sectionProperties, listOf(str("id"), "\x41", str("to")))+section(sectionApplicationProperties, mapOf("\x41", "\x41", str("p"), "\x42")))
	same(t, "message properties", e.RawAMQPMessage.Properties, &azeventhubs.AMQPAnnotatedMessageProperties{MessageID: "id", To: new("to")})
	same(t, "properties", e.Properties, map[string]any{"p": false})
	decoded(t, section(sectionAnnotations, mapOf(append(stampItems[:8:8], sym("a"), "\x07")...))+body)
}

func TestASecondSetOfAnnotationsCannotMoveAnEvent(t *testing.T) {
	second := section(sectionAnnotations, mapOf(sym(sequenceName), "\x55\x01"))
	same(t, "the section", decoded(t, stamped()+body+second).SystemProperties[malformedName], undecoded(second))
}

func TestAMessageCutAnywhereAfterItsStampKeepsItsPosition(t *testing.T) {
	whole := section(sectionAnnotations, mapOf(append(stampItems[:8:8], sym("a"), listOf(decimal))...)) + section(sectionApplicationProperties, mapOf(str("p"), listOf(str("v")))) + body
	for end := strings.Index(whole, sym("a")); end < len(whole); end++ {
		decoded(t, whole[:end])
	}
}

func TestAMessageWithoutASequenceNumberHasNoStamp(t *testing.T) {
	for _, message := range []string{"", "\x00", body, section(sectionAnnotations, mapOf(sym(sequenceName), str("7")))} {
		if stamp, err := ReadStamp([]byte(message)); err == nil {
			t.Errorf("%q gave %v", message, stamp)
		}
	}
}

func TestPackageJSONKeepsTheBytesOfAnUndecoded(t *testing.T) {
	text, err := json.Marshal(undecoded("\x74\xff\xfe\x00\x01"))
	same(t, "the JSON", []any{string(text), err}, []any{`"dP/+AAE="`, nil})
}

// hostile messages claim far more than they hold, or invite a decoder to read bytes again.
func hostile(size int) map[string]string {
	fill := func(s string) string { return strings.Repeat(s, size/len(s)) }
	const endless = "\xd0\x00\x00\x00\x04\x00\x01\x00\x00" // 65,536 elements in a size that has room for none
	return map[string]string{
		"zeros":            fill(section(sectionValue, "\xf0\x00\x01\x00\x05\x00\x01\x00\x00\x44")),
		"honest zeros":     fill(section(sectionValue, counted(codeArray8, 65536, "\x44"))),
		"counts":           fill(section(sectionValue, nest(99, "", func(s string) string { return counted(codeMap8, 65536, s) }))),
		"endless lists":    fill(section(sectionSequence, endless)),
		"open chain":       section(sectionValue, fill("\x00")),
		"nested failures":  section(sectionValue, nest(100, sized(codeBinary8, fill("x")), func(s string) string { return counted(codeList8, 2, s) })),
		"nested keys":      section(sectionValue, nest(100, sized(codeBinary8, fill("x")), func(s string) string { return mapOf(s, "\x40") })),
		"stray values":     fill("\x40"),
		"many small maps":  section(sectionSequence, counted(codeList8, size/5, fill("\xc1\x03\x02\x41\x41"))),
		"repeated headers": fill(section(sectionHeader, "\xc0\x01\xff")),
	}
}

func TestMemoryIsLinearInTheMessage(t *testing.T) {
	for name, message := range hostile(1 << 20) {
		encoded := []byte(message)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Event(encoded)
		runtime.ReadMemStats(&after)
		// A Go map of one entry, from five bytes, costs the most.
		if perByte := (after.TotalAlloc - before.TotalAlloc) / uint64(len(message)); perByte > 200 {
			t.Errorf("%s: %d bytes were allocated for each of the message's", name, perByte)
		}
	}
}

func addSeeds(f *testing.F) {
	for _, value := range undecodable {
		if len(value) < 1000 {
			f.Add([]byte(everywhere(value)))
		}
	}
	for _, sections := range []map[string]string{malformed, hostile(64)} {
		for _, s := range sections {
			f.Add([]byte(stamped() + s + body))
		}
	}
	for _, message := range []string{
		stamped() + section(sectionValue, "\xc1\x08\x02"+describedBinary+"\x40"),
		stamped() + section(sectionValue, undecodable["a list of 70,000"]),
		stamped(sym(keyName), "\x54\x07") + section(sectionData, "\x40"),
		stamped() + section(sectionValue, nest(24, "\x40", func(s string) string { return mapOf("\x55\x01", s, str("1"), "\x40") })),
		stamped() + section(sectionValue, strings.Repeat("\x00\x40", 250_000)+"\x40"),
		string(typical(100, true)),
	} {
		// The long seeds would take most of a fuzzer's time.
		if len(message) < 1000 || flag.Lookup("test.fuzz").Value.String() == "" {
			f.Add([]byte(message))
		}
	}
}

func FuzzEvent(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, message []byte) {
		got := dump(checkInvariants(t, message))
		// Where anything is undecoded, the library may take all memory or stack.
		if !strings.Contains(got, "Undecoded") {
			if want, err := reference(message); err == nil && got != dump(want) {
				t.Fatalf("%q\n got %s\nwant %s", message, got, dump(want))
			}
		}
	})
}

// Whatever a producer has put after the hub's annotations, the position stays.
func FuzzReadStamp(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, rest []byte) {
		_, _ = ReadStamp(rest) // which must not panic
		decoded(t, stamped()+string(rest))
	})
}

// By sizes, each of these has only the hub's stamp. By counts, bytes within a value are another.
func TestAWrongCountCannotMoveAnEvent(t *testing.T) {
	forged := sym(sequenceName) + "\x55\x01"
	for name, message := range map[string]string{
		"in an annotation": stamped(sym("a"), counted(codeList8, 0, forged), sym("b"), "\x40") + body,
		"in the header":    section(sectionHeader, counted(codeList8, 0, section(sectionAnnotations, counted(codeMap8, 2, forged)))) + stamped() + body,
	} {
		t.Run(name, func(t *testing.T) { same(t, "the number", decoded(t, message).SequenceNumber, position.SequenceNumber) })
	}
}
