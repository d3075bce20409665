package emulator_test

import (
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// fieldsOf reads a composite as the Python SDK does: it expects a one-byte
// descriptor and a list with a count, and then indexes the fields with no check.
func fieldsOf(t *testing.T, what string, v wire.Value, want int) []wire.Value {
	t.Helper()
	const list8, list32 = "\xc0", "\xd0"
	start, ok := map[string]int{"\x00\x53" + list8: 6, "\x00\x53" + list32: 12}[string(v.Raw[:2])+string(v.Raw[3:4])]
	if !ok {
		t.Fatalf("%s starts with % x", what, v.Raw[:4])
	}
	var fields []wire.Value
	for rest := v.Raw[start:]; len(rest) > 0; {
		field, after, err := wire.Decode(rest)
		check(t, err)
		fields, rest = append(fields, field), after
	}
	equal(t, "fields of "+what, len(fields), want)
	return fields
}

func TestEveryFrameHasAllItsFieldsForClientsThatReadByPosition(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", []byte("x")))
	p := connectPeer(t, e)
	expect := func(what string, kind wire.Descriptor, want int) []wire.Value {
		t.Helper()
		return fieldsOf(t, what, p.expect(kind).Value, want)
	}
	name, key := sharedKey(t, e)
	p.exchangeHeader(wire.SASLHeader, wire.SASLHeader)
	expect("sasl-mechanisms", wire.TypeSASLMechanisms, 1)
	p.write(wire.AppendFrame(nil, wire.FrameSASL, 0, wire.Composite(wire.TypeSASLInit, wire.Symbol("PLAIN"), wire.Binary([]byte("\x00"+name+"\x00"+key)))))
	expect("sasl-outcome", wire.TypeSASLOutcome, 2)
	p.exchangeHeader(wire.AMQPHeader, wire.AMQPHeader)
	p.send(usualOpen.Encode("peer"))
	expect("open", wire.TypeOpen, 10)
	p.send(beginBody(100))
	expect("begin", wire.TypeBegin, 8)

	p.send(attachBody(0, true, readAddress("$Default", "0")))
	equal(t, "an attach's properties", expect("attach", wire.TypeAttach, 14)[13].Raw, wire.Map())
	p.send(wire.Flow{IncomingWindow: 100, HasHandle: true, Credit: 1}.Encode())
	expect("transfer", wire.TypeTransfer, 11)
	p.send(wire.Detach{Closed: true}.Encode(nil))
	expect("detach", wire.TypeDetach, 3)

	p.send(attachBody(0, false, "events"))
	expect("attach", wire.TypeAttach, 14)
	expect("flow", wire.TypeFlow, 11)
	p.write(wire.AppendTransfer(nil, 0, wire.Transfer{}, nil, []byte("no message")))
	rejected := fieldsOf(t, "rejected", expect("disposition", wire.TypeDisposition, 6)[4], 1)
	fieldsOf(t, "a rejection's error", rejected[0], 3)

	p.send(attachBody(1, false, "missing"))
	equal(t, "a refused attach's properties", expect("attach", wire.TypeAttach, 14)[13].Raw, wire.Map())
	fieldsOf(t, "a detach's error", expect("detach", wire.TypeDetach, 3)[2], 3)
	p.send(wire.End(nil))
	expect("end", wire.TypeEnd, 1)
	p.send(wire.Close(nil))
	expect("close", wire.TypeClose, 1)
}
