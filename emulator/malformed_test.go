package emulator_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

func wantNamed(t *testing.T, frame wire.Performative, condition wire.Condition) {
	t.Helper()
	if !bytes.Contains(frame.Raw, []byte(condition)) {
		t.Fatalf("got %q, want condition %s", frame.Raw, condition)
	}
}

func wantHangUp(t *testing.T, p *peer) {
	t.Helper()
	if _, err := p.frames.Frame(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v, want the end of the stream", err)
	}
}

func TestABadFrameClosesItsConnectionAndNoOther(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	bystander := attach(t, newSession(t, dial(t, e)), "1")
	for name, c := range map[string]struct {
		input []byte
		want  wire.Condition
	}{
		"oversized":             {amqpFrame(make([]byte, wire.MaxFrameSize)), wire.FramingError},
		"four gigabytes":        {[]byte{255, 255, 255, 255, 2, 0, 0, 0}, wire.FramingError},
		"shorter than a header": {[]byte{0, 0, 0, 4, 2, 0, 0, 0}, wire.FramingError},
		"body past its end":     {[]byte{0, 0, 0, 8, 9, 0, 0, 0}, wire.FramingError},
		"SASL after the open":   {wire.AppendFrame(nil, wire.FrameSASL, 0, beginBody(1)), wire.FramingError},
		"not a performative":    {amqpFrame(wire.String("hello")), wire.DecodeError},
		"cut short":             {amqpFrame(beginBody(1)[:14]), wire.DecodeError},
		"a wrong field":         {amqpFrame(wire.Composite(wire.TypeDetach, wire.String("0"))), wire.DecodeError},
		"a second open":         {amqpFrame(usualOpen.Encode("again")), wire.IllegalState},
		"a second begin":        {amqpFrame(beginBody(1)), wire.IllegalState},
		"no such session":       {wire.AppendFrame(nil, wire.FrameAMQP, 5, wire.End(nil)), wire.IllegalState},
		"a handle in use":       {amqpFrame(attachBody(0, true, "$cbs")), wire.HandleInUse},
		"a receiver that sends": {wire.AppendTransfer(nil, 0, wire.Transfer{}, nil, nil), wire.IllegalState},
	} {
		t.Run(name, func(t *testing.T) {
			p := openPeer(t, e, usualOpen)
			p.attach(1, true, readAddress("$Default", "0"))
			p.write(c.input)
			wantNamed(t, p.expect(wire.TypeClose), c.want)
			wantHangUp(t, p)
			equal(t, "links left", len(e.Links()), 1)
			check(t, e.Append("1", []byte(name)))
			equal(t, "the bystander's event", nextBody(t, bystander), name)
		})
	}
}

func TestAnotherProtocolIsToldOursAndDropped(t *testing.T) {
	p := connectPeer(t, emulator.StartForTest(t, nil))
	p.exchangeHeader("GET / HTTP/1.1\r\n", wire.SASLHeader)
	wantHangUp(t, p)
}

func TestAnUnknownHandleEndsOnlyItsSession(t *testing.T) {
	p := openPeer(t, emulator.StartForTest(t, nil), usualOpen)
	p.attach(1, true, readAddress("$Default", "0"))
	p.send(wire.Detach{Handle: 9}.Encode(nil))
	wantNamed(t, p.expect(wire.TypeEnd), wire.UnattachedHandle)
	p.send(wire.End(nil))
	p.attach(1, true, readAddress("$Default", "0"))
}

func TestAbortedAndOversizedDeliveriesAreNotStored(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	p := openPeer(t, e, usualOpen)
	p.attach(1, false, "events/Partitions/0")
	p.expectFlow()
	p.write(wire.AppendTransfer(nil, 0, wire.Transfer{More: true}, nil, wire.DataSection([]byte("half"))))
	p.send(wire.Composite(wire.TypeTransfer, wire.Uint(0), nil, nil, nil, nil, nil, nil, nil, nil, wire.Bool(true)))
	for part := range slices.Chunk(wire.DataSection(make([]byte, 1<<20)), 60_000) {
		p.write(wire.AppendTransfer(nil, 0, wire.Transfer{DeliveryID: 1, More: true}, nil, part))
	}
	wantNamed(t, p.expect(wire.TypeDetach), wire.MessageSizeExceeded)
	equal(t, "last sequence", e.LastSequence("0"), -1)
}

// FuzzConnection feeds frames to a connection that has a sender, a receiver and $cbs attached.
//
//	go test ./emulator -run '^$' -fuzz FuzzConnection -fuzztime 5000x -fuzzminimizetime 5x
func FuzzConnection(f *testing.F) {
	event := wire.DataSection([]byte("event"))
	f.Add(wire.AppendTransfer(nil, 0, wire.Transfer{}, nil, event))
	f.Add(wire.AppendTransfer(nil, 0, wire.Transfer{Handle: 2}, nil, wire.Described(wire.TypeValue, wire.String("token"))))
	f.Add(amqpFrame(wire.Flow{IncomingWindow: 9, HasHandle: true, Handle: 1, Credit: 9, Drain: true}.Encode()))
	f.Add(amqpFrame(attachBody(4, true, readAddress("$Default", "1"))))
	f.Add(slices.Concat(amqpFrame(wire.Detach{Handle: 1}.Encode(nil)), amqpFrame(wire.End(nil))))
	e := emulator.StartForTest(f, &emulator.Options{RetainEvents: 10})
	f.Fuzz(func(t *testing.T, input []byte) {
		p := openPeer(t, e, usualOpen)
		p.write(slices.Concat(
			amqpFrame(beginBody(100)),
			amqpFrame(attachBody(0, false, "events/Partitions/0")),
			amqpFrame(attachBody(1, true, readAddress("$Default", "0"))),
			amqpFrame(attachBody(2, false, "$cbs")),
			amqpFrame(attachBody(3, true, "$cbs")),
			input,
		))
		check(t, p.socket.CloseWrite())
		for {
			frame, err := p.frames.Frame()
			if errors.Is(err, io.EOF) {
				break
			}
			check(t, err)
			_, err = wire.ParsePerformative(frame.Body)
			check(t, err)
		}
		equal(t, "links left", len(e.Links()), 0)
	})
}
