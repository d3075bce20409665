package broker

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	// idleTimeout is how long a peer may stay silent, or leave a write unread.
	idleTimeout = 4 * time.Minute
	// closeTimeout is how long a peer has to take its last frames.
	closeTimeout = time.Second
	// maxBacklog is how many unsent bytes stop the reading of further requests.
	maxBacklog = 4 << 20
)

// errPeerClosed ends a connection that the peer closed in good order.
var errPeerClosed = errors.New("closed by the peer")

// conn is one AMQP connection.
type conn struct {
	broker *Broker
	id     int64
	socket net.Conn
	stream net.Conn // the socket, under TLS and a WebSocket where those are used
	done   chan struct{}
	// namespace is the host that the peer named in its open, if any.
	namespace string

	mu         sync.Mutex
	room       sync.Cond // signalled when out is emptied, and on closing
	out        []byte    // frames that wait for the writer
	head       []byte    // scratch space for the start of a message
	frameSize  int
	closing    bool
	muted      bool        // frames are lost in both directions
	fault      *wire.Error // found while sending; the reader closes with it
	sessions   map[uint16]*session
	links      int
	buffered   int // bytes of partly received messages and of unsent replies
	claims     claims
	replyLinks []*replyQueue
	// The last links admitted to $cbs, which may have ended since.
	cbsRequests, cbsReplies *link

	signal  chan struct{} // tells the writer that there is work
	readyMu sync.Mutex
	ready   []*link // links that may have something to send
}

func newConn(b *Broker, id int64, socket net.Conn) *conn {
	c := &conn{
		broker:   b,
		id:       id,
		socket:   socket,
		stream:   socket,
		done:     make(chan struct{}),
		sessions: map[uint16]*session{},
		claims:   claims{},
		signal:   make(chan struct{}, 1),
	}
	c.room.L = &c.mu
	if b.config.TLS != nil {
		c.stream = tls.Server(socket, b.config.TLS)
	}
	return c
}

// cut drops the connection without a word to the peer.
func (c *conn) cut() { _ = c.socket.Close() }

func (c *conn) serve() {
	defer close(c.done)
	defer c.hangUp()
	_ = c.socket.SetDeadline(time.Now().Add(handshakeTimeout))
	in, err := c.chooseTransport()
	if err != nil {
		return
	}
	frames := wire.NewReader(in)
	heartbeat, err := c.handshake(frames)
	if err != nil {
		return
	}
	var writer sync.WaitGroup
	writer.Go(func() { c.write(heartbeat) })
	c.finish(c.read(frames))
	giveUp := time.AfterFunc(closeTimeout, c.cut)
	defer giveUp.Stop()
	writer.Wait()
}

// hangUp reads on for a moment before closing. Closing a socket with unread
// input resets it, and the reset can overtake the error that we just sent.
func (c *conn) hangUp() {
	defer c.cut()
	_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))
	if half, ok := c.stream.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

func (c *conn) read(frames *wire.Reader) error {
	for {
		_ = c.socket.SetReadDeadline(time.Now().Add(idleTimeout))
		frame, err := frames.Frame()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return wire.Errorf(wire.ResourceLimitExceeded, "nothing was received for %v", idleTimeout)
		}
		if err == nil && len(frame.Body) > 0 {
			err = c.receive(frame)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) receive(frame wire.Frame) error {
	if frame.Type != wire.FrameAMQP {
		return wire.Errorf(wire.FramingError, "unexpected frame of type %d", frame.Type)
	}
	if limit := c.broker.config.ChannelMax; frame.Channel > limit {
		return wire.Errorf(wire.FramingError, "channel %d exceeds the channel-max of %d", frame.Channel, limit)
	}
	p, err := wire.ParsePerformative(frame.Body)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.out) > maxBacklog && !c.closing {
		c.room.Wait()
	}
	if c.closing {
		return net.ErrClosed
	}
	if c.muted {
		return nil
	}
	if err = c.dispatch(frame.Channel, p); err == nil && c.fault != nil {
		return c.fault
	}
	return err
}

func (c *conn) dispatch(channel uint16, p wire.Performative) error {
	s := c.sessions[channel]
	switch {
	case p.Descriptor == wire.TypeClose:
		return errPeerClosed
	case p.Descriptor < wire.TypeBegin || p.Descriptor > wire.TypeEnd:
		return wire.Errorf(wire.IllegalState, "unexpected performative %#x", uint64(p.Descriptor))
	case s != nil:
		return s.receive(p)
	case p.Descriptor == wire.TypeBegin:
		return c.begin(channel, p)
	}
	return wire.Errorf(wire.IllegalState, "channel %d has no session", channel)
}

// finish frees every link, and has the writer send a close where one is due.
func (c *conn) finish(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		s.releaseLinks()
	}
	var cause *wire.Error
	if errors.As(reason, &cause) || errors.Is(reason, errPeerClosed) {
		c.send(0, wire.Close(cause))
	}
	c.closing = true
	c.notify()
}

// send queues a control frame. It needs c.mu.
func (c *conn) send(channel uint16, body wire.Encoded) {
	if wire.FrameHeaderSize+len(body) > c.frameSize {
		c.fault = wire.Errorf(wire.FrameSizeTooSmall, "a reply of %d bytes does not fit a frame of %d", len(body), c.frameSize)
		return
	}
	c.out = wire.AppendFrame(c.out, wire.FrameAMQP, channel, body)
	c.notify()
}
