package wire

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"
	"pgregory.net/rapid"
)

func TestIntegersFromAnotherEncoderKeepTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n")
		encoded, err := (&amqp.Message{ApplicationProperties: map[string]any{
			"long": n, "short": int16(n), "byte": int8(n), "uint": uint32(n),
		}}).MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		message, err := ParseMessage(encoded)
		if err != nil {
			t.Fatal(err)
		}
		for key, want := range map[string]int64{"long": n, "short": int64(int16(n)), "byte": int64(int8(n)), "uint": int64(uint32(n))} {
			if got, ok := message.Section(TypeApplicationProperties).Lookup(key).Int(); !ok || got != want {
				t.Fatalf("%s is %d, %t; want %d", key, got, ok, want)
			}
		}
	})
}

func TestDescriptorsMayBeSymbolsAndFieldsMayBeLeftOut(t *testing.T) {
	p, err := ParsePerformative(slices.Concat([]byte{codeDescribed}, Symbol("amqp:open:list"), []byte{codeList0}))
	if err != nil || p.Descriptor != TypeOpen {
		t.Fatalf("got descriptor %#x, %v", uint64(p.Descriptor), err)
	}
	if open, err := p.Open(); err != nil || open != (Open{MaxFrameSize: math.MaxUint32, ChannelMax: math.MaxUint16}) {
		t.Fatalf("got %+v, %v", open, err)
	}
}

func malformedMessages() map[string][]byte {
	value := func(b ...byte) []byte { return Described(TypeValue, b) }
	return map[string][]byte{
		"a size past the end":    value(codeBinary32, 255, 255, 255, 255),
		"a count past the end":   value(codeList32, 0, 0, 0, 4, 255, 255, 255, 255),
		"billions of bytes":      value(codeArray32, 0, 0, 0, 5, 255, 255, 255, 255, codeUbyte),
		"a key without a value":  value(codeMap8, 2, 1, codeNull),
		"bytes after the last":   value(codeList8, 3, 1, codeNull, codeNull),
		"an unknown format code": value(0x46),
		"a fault deep inside":    value(Map(String("k"), Map(String("k"), Encoded{0x46}))...),
		"bytes after nulls":      value(codeArray8, 3, 2, codeNull, codeNull),
		"endless descriptors":    bytes.Repeat([]byte{codeDescribed, codeNull}, 1000),
		"not a section":          String("text"),
		"data that is text":      Described(TypeData, String("text")),
		"a header last":          slices.Concat(DataSection(nil), Composite(TypeHeader)),
		"two values":             slices.Concat(value(codeNull), value(codeNull)),
	}
}

func TestMalformedMessagesAreDecodeErrors(t *testing.T) {
	for name, input := range malformedMessages() {
		_, err := ParseMessage(input)
		if failure, ok := errors.AsType[*Error](err); !ok || failure.Condition != DecodeError {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	input := slices.Concat(Described(TypeMessageAnnotations, Map(Symbol("k"), Strings("a", "b"))), DataSection(make([]byte, 1000)))
	allocations := testing.AllocsPerRun(10, func() {
		if _, err := ParseMessage(input); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

// FuzzMessage reads arbitrary bytes as an encoded message.
//
//	go test ./emulator/internal/wire -run '^$' -fuzz FuzzMessage -fuzztime 100000x -fuzzminimizetime 5x
func FuzzMessage(f *testing.F) {
	for _, input := range malformedMessages() {
		f.Add(input)
	}
	f.Add([]byte(slices.Concat(
		Composite(TypeHeader, Bool(true)),
		Described(TypeMessageAnnotations, Map(Symbol("k"), Symbols("a"))),
		Composite(TypeProperties, Ulong(1), nil, nil, nil, String("reply")),
		DataSection([]byte("body")),
	)))
	f.Fuzz(func(t *testing.T, input []byte) {
		message, err := ParseMessage(input)
		if err != nil {
			wantSendable(t, err)
			return
		}
		if !bytes.HasPrefix(input, message.Header) || !bytes.HasSuffix(input, message.Bare) {
			t.Fatalf("the header or the bare message changed: %+v", message)
		}
		if again, err := ParseMessage(message.Bare); err != nil || !bytes.Equal(again.Bare, message.Bare) {
			t.Fatalf("the bare message does not stand alone: %v", err)
		}
		if id, _ := message.ReplyAddress(); id != nil {
			if _, rest, err := decodeValid(id); err != nil || len(rest) > 0 {
				t.Fatalf("the message id %x is not one value: %v", id, err)
			}
		}
		message.Annotations.Lookup("k").Has("a")
	})
}

// FuzzFrame reads arbitrary bytes as a frame.
//
//	go test ./emulator/internal/wire -run '^$' -fuzz FuzzFrame -fuzztime 100000x -fuzzminimizetime 5x
func FuzzFrame(f *testing.F) {
	source := Terminus{Raw: Composite(TypeSource, String("hub"), nil, nil, nil, nil, nil, nil, Map(Symbol("k"), Described(1, String("v"))))}
	for _, body := range []Encoded{
		Open{MaxFrameSize: MinFrameSize}.Encode("id"),
		Begin{}.Encode(0),
		Attach{Name: "link", Source: source}.Encode(),
		Flow{HasHandle: true}.Encode(),
		Disposition{State: Outcome(nil)}.Encode(),
		Detach{}.Encode(errTruncated),
		Composite(TypeSASLInit, Symbol("PLAIN"), Binary([]byte{0})),
	} {
		f.Add(AppendFrame(nil, FrameAMQP, 0, body))
	}
	f.Add(AppendTransfer(nil, 0, Transfer{More: true}, nil, []byte("part")))
	f.Fuzz(func(t *testing.T, input []byte) {
		frame, err := NewReader(bytes.NewReader(input)).Frame()
		if err != nil {
			return
		}
		p, err := ParsePerformative(frame.Body)
		if err != nil {
			wantSendable(t, err)
			return
		}
		if !bytes.Equal(slices.Concat(p.Raw, p.Payload), frame.Body) {
			t.Fatal("the performative and its payload are not the body")
		}
		for _, err := range []error{
			errorOf(p.SASLInit()), errorOf(p.Open()), errorOf(p.Begin()), errorOf(p.Attach()),
			errorOf(p.Flow()), errorOf(p.Transfer()), errorOf(p.Disposition()), errorOf(p.Detach()),
		} {
			if err != nil {
				wantSendable(t, err)
			}
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

// wantSendable checks that an error can be reported to any peer.
func wantSendable(t *testing.T, err error) {
	t.Helper()
	if failure, ok := errors.AsType[*Error](err); !ok || FrameHeaderSize+len(Close(failure)) > MinFrameSize {
		t.Fatalf("%v cannot be sent in a close", err)
	}
}
