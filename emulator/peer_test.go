package emulator_test

import (
	"net"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// peer speaks AMQP frame by frame on channel 0, to do what no client library would.
type peer struct {
	t      testing.TB
	socket *net.TCPConn
	frames *wire.Reader
}

func connectPeer(t testing.TB, e *emulator.Emulator) *peer {
	t.Helper()
	socket, err := net.Dial("tcp", e.Namespace())
	check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(patience)))
	return &peer{t, socket.(*net.TCPConn), wire.NewReader(socket)}
}

// openPeer signs in with the shared key and opens the connection.
func openPeer(t testing.TB, e *emulator.Emulator, open wire.Open) *peer {
	t.Helper()
	p := connectPeer(t, e)
	name, key := sharedKey(t, e)
	p.open("PLAIN", "\x00"+name+"\x00"+key, open)
	return p
}

func (p *peer) open(mechanism, response string, open wire.Open) {
	p.t.Helper()
	p.exchangeHeader(wire.SASLHeader, wire.SASLHeader)
	p.expect(wire.TypeSASLMechanisms)
	p.write(wire.AppendFrame(nil, wire.FrameSASL, 0, wire.Composite(wire.TypeSASLInit, wire.Symbol(mechanism), wire.Binary([]byte(response)))))
	p.expect(wire.TypeSASLOutcome)
	p.exchangeHeader(wire.AMQPHeader, wire.AMQPHeader)
	p.send(open.Encode("peer"))
	p.expect(wire.TypeOpen)
}

func (p *peer) exchangeHeader(ours, want string) {
	p.t.Helper()
	p.write([]byte(ours))
	got, err := p.frames.ProtocolHeader()
	check(p.t, err)
	equal(p.t, "protocol header", got, want)
}

func (p *peer) write(b []byte) {
	p.t.Helper()
	_, err := p.socket.Write(b)
	check(p.t, err)
}

func (p *peer) send(body wire.Encoded) {
	p.t.Helper()
	p.write(amqpFrame(body))
}

func amqpFrame(body []byte) []byte { return wire.AppendFrame(nil, wire.FrameAMQP, 0, body) }

// expect reads the next frame, which is valid until the one after it is read.
func (p *peer) expect(want wire.Descriptor) wire.Performative {
	p.t.Helper()
	frame, err := p.frames.Frame()
	check(p.t, err)
	got, err := wire.ParsePerformative(frame.Body)
	check(p.t, err)
	if got.Descriptor != want {
		p.t.Fatalf("got frame %q, want performative %#x", frame.Body, uint64(want))
	}
	return got
}

func (p *peer) expectFlow() wire.Flow {
	p.t.Helper()
	flow, err := p.expect(wire.TypeFlow).Flow()
	check(p.t, err)
	return flow
}

func beginBody(window uint32) wire.Encoded {
	return wire.Composite(wire.TypeBegin, nil, wire.Uint(0), wire.Uint(window), wire.Uint(window))
}

func attachBody(handle uint32, receiver bool, address string) wire.Encoded {
	return wire.Attach{
		Name: address, Handle: handle, Receiver: receiver, SendMode: wire.SendMixed,
		Source: wire.Terminus{Raw: wire.Composite(wire.TypeSource, wire.String(address))},
		Target: wire.Terminus{Raw: wire.Composite(wire.TypeTarget, wire.String(address))},
	}.Encode()
}

// attach begins a session with one link, whose handle is 0.
func (p *peer) attach(window uint32, receiver bool, address string) {
	p.t.Helper()
	p.send(beginBody(window))
	p.expect(wire.TypeBegin)
	p.send(attachBody(0, receiver, address))
	p.expect(wire.TypeAttach)
}
