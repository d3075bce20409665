package broker

import (
	"errors"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	handshakeTimeout = 30 * time.Second
	minHeartbeat     = 5 * time.Millisecond

	saslOK      = 0
	saslRefused = 1
)

var errHandshake = errors.New("the handshake was refused")

// handshake runs SASL and the exchange of opens, and returns how often the
// peer needs a heartbeat. No other goroutine uses the connection's state yet.
func (c *conn) handshake(frames *wire.Reader) (time.Duration, error) {
	if err := c.exchangeHeaders(frames, wire.SASLHeader); err != nil {
		return 0, err
	}
	if err := c.authenticate(frames); err != nil {
		return 0, err
	}
	if err := c.exchangeHeaders(frames, wire.AMQPHeader); err != nil {
		return 0, err
	}
	peer, err := readOpen(frames)
	// A close must follow an open, so ours goes out even if the peer's was bad.
	// The specification advises announcing half of the real timeout.
	ours := wire.Open{MaxFrameSize: wire.MaxFrameSize, ChannelMax: uint32(c.broker.config.ChannelMax), IdleMillis: uint32(idleTimeout.Milliseconds() / 2)}
	err = errors.Join(err, c.writeFrame(wire.FrameAMQP, ours.Encode("baton-emulator")))
	if cause, ok := errors.AsType[*wire.Error](err); ok {
		return 0, errors.Join(err, c.writeFrame(wire.FrameAMQP, wire.Close(cause)))
	}
	c.namespace = parseResource(peer.Hostname).host
	c.frameSize = int(min(peer.MaxFrameSize, wire.MaxFrameSize))
	if peer.IdleMillis == 0 {
		return 0, err
	}
	return max(minHeartbeat, time.Duration(peer.IdleMillis)*time.Millisecond/3), err
}

// exchangeHeaders answers any header with the one that we need, which is how
// a peer learns what it should have sent.
func (c *conn) exchangeHeaders(frames *wire.Reader, want string) error {
	got, err := frames.ProtocolHeader()
	if err != nil {
		return err
	}
	if _, err = c.stream.Write([]byte(want)); err == nil && got != want {
		return errHandshake
	}
	return err
}

func (c *conn) authenticate(frames *wire.Reader) error {
	mechanisms := wire.Composite(wire.TypeSASLMechanisms, wire.Symbols("MSSBCBS", "PLAIN", "ANONYMOUS"))
	if err := c.writeFrame(wire.FrameSASL, mechanisms); err != nil {
		return err
	}
	var choice wire.SASLInit
	p, err := expect(frames, wire.FrameSASL, wire.TypeSASLInit)
	if err == nil {
		choice, err = p.SASLInit()
	}
	if err != nil || !c.signIn(choice) {
		return errors.Join(errHandshake, err, c.writeFrame(wire.FrameSASL, wire.Composite(wire.TypeSASLOutcome, wire.Ubyte(saslRefused))))
	}
	return c.writeFrame(wire.FrameSASL, wire.Composite(wire.TypeSASLOutcome, wire.Ubyte(saslOK)))
}

// signIn grants a key's rights to the whole namespace. The anonymous
// mechanisms grant nothing: their clients go on to put a token.
func (c *conn) signIn(choice wire.SASLInit) bool {
	if choice.Mechanism != "PLAIN" {
		return choice.Mechanism == "ANONYMOUS" || choice.Mechanism == "MSSBCBS"
	}
	_, credentials, _ := strings.Cut(string(choice.Response), "\x00")
	for _, key := range c.broker.config.Keys {
		if credentials == key.Name+"\x00"+key.Secret {
			return c.claims.grant("", key.Rights, neverExpires)
		}
	}
	return false
}

func readOpen(frames *wire.Reader) (wire.Open, error) {
	p, err := expect(frames, wire.FrameAMQP, wire.TypeOpen)
	if err != nil {
		return wire.Open{}, err
	}
	open, err := p.Open()
	if err == nil && open.MaxFrameSize < wire.MinFrameSize {
		return open, wire.Errorf(wire.InvalidField, "max-frame-size must be at least %d", wire.MinFrameSize)
	}
	return open, err
}

func expect(frames *wire.Reader, frameType byte, want wire.Descriptor) (wire.Performative, error) {
	frame, err := frames.Frame()
	for err == nil && len(frame.Body) == 0 {
		frame, err = frames.Frame()
	}
	if err != nil {
		return wire.Performative{}, err
	}
	p, err := wire.ParsePerformative(frame.Body)
	if err == nil && (frame.Type != frameType || p.Descriptor != want) {
		return p, wire.Errorf(wire.IllegalState, "expected performative %#x, not %#x", uint64(want), uint64(p.Descriptor))
	}
	return p, err
}

func (c *conn) writeFrame(frameType byte, body wire.Encoded) error {
	_, err := c.stream.Write(wire.AppendFrame(nil, frameType, 0, body))
	return err
}
