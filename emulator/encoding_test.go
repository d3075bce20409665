package emulator_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// compound encodes a wide list, map or array.
func compound(code byte, count uint32, content []byte) wire.Encoded {
	b := binary.BigEndian.AppendUint32([]byte{code}, uint32(4+len(content)))
	return append(binary.BigEndian.AppendUint32(b, count), content...)
}

func nestedLists(depth int) (b wire.Encoded) {
	for left := depth; left > 0; left-- {
		b = append(binary.BigEndian.AppendUint32(append(b, 0xd0), uint32(9*left-4)), 0, 0, 0, 1)
	}
	return append(b, 0x40)
}

// sendEncoded sends a message on handle 0, and returns the broker's answer.
func (p *peer) sendEncoded(message []byte) wire.Performative {
	p.t.Helper()
	for part := range slices.Chunk(message, 60_000) {
		p.write(wire.AppendTransfer(nil, 0, wire.Transfer{More: true}, nil, part))
	}
	p.write(wire.AppendTransfer(nil, 0, wire.Transfer{}, nil, nil))
	return p.expect(wire.TypeDisposition)
}

func (p *peer) receiveEncoded() (message []byte) {
	p.t.Helper()
	for more := true; more; {
		frame := p.expect(wire.TypeTransfer)
		transfer, err := frame.Transfer()
		check(p.t, err)
		message, more = append(message, frame.Payload...), transfer.More
	}
	return message
}

func TestAnyValidEventIsDeliveredAsItWasSentOrAppended(t *testing.T) {
	const deep = 250_000
	value := func(parts ...[]byte) []byte { return wire.Described(wire.TypeValue, slices.Concat(parts...)) }
	property := func(v ...byte) []byte {
		return wire.Described(wire.TypeApplicationProperties, wire.Map(wire.String("p"), v))
	}
	for name, c := range map[string]struct{ key, bare []byte }{
		"a decimal":               {bare: property(append([]byte{0x94}, make([]byte, 16)...)...)},
		"a char":                  {bare: property(0x73, 0, 0, 0, 'x')},
		"a described binary key":  {bare: value(wire.Map(wire.Described(1, wire.Binary([]byte{1})), nil))},
		"a long list":             {bare: value(compound(0xd0, 70_000, bytes.Repeat([]byte{0x40}, 70_000)))},
		"billions of nulls":       {bare: value(compound(0xf0, 1<<32-1, []byte{0x40}))},
		"a null data section":     {bare: wire.Described(wire.TypeData, nil)},
		"deep described values":   {bare: value(bytes.Repeat([]byte{0, 0x53, 1}, deep), []byte{0x40})},
		"deep descriptors":        {bare: value(make([]byte, deep), bytes.Repeat([]byte{0x44}, deep+1))},
		"lists as deep as can be": {bare: value(nestedLists(116_000))},
		"an integer key":          {key: wire.Int(7), bare: wire.DataSection(nil)},
	} {
		t.Run(name, func(t *testing.T) {
			e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
			message := c.bare
			if c.key != nil {
				message = slices.Concat(wire.Described(wire.TypeMessageAnnotations, wire.Map(wire.Symbol("x-opt-partition-key"), c.key)), c.bare)
			}
			check(t, e.AppendEncoded("", message))
			sender := openPeer(t, e, usualOpen)
			sender.attach(1, false, "events")
			sender.expectFlow()
			sender.sendEncoded(message)
			equal(t, "last sequence", e.LastSequence("0"), 1)

			reader := openPeer(t, e, usualOpen)
			reader.attach(100, true, readAddress("$Default", "0"))
			reader.send(wire.Flow{IncomingWindow: 100, HasHandle: true, Credit: 2}.Encode())
			for range 2 {
				got, err := wire.ParseMessage(reader.receiveEncoded())
				check(t, err)
				equal(t, "unchanged", bytes.Equal(got.Bare, c.bare), true)
				equal(t, "key", got.Annotations.Lookup("x-opt-partition-key").Raw, c.key)
			}
		})
	}
}

func TestAMalformedEventIsNotAppendedNorAreItsNeighbours(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	good := wire.DataSection([]byte("good"))
	wantError(t, e.AppendEncoded("0", good, good[:len(good)-1]), "event 1", "cut short")
	equal(t, "last sequence", e.LastSequence("0"), -1)
}
