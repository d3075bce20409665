package broker

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxFrame is the largest frame that go-amqp lets the service send.
	maxFrame = 64 << 10
	// heldFrames is how many emptied frames of a link go to go-amqp together. Each lot wakes
	// three goroutines. To the service, frames that are held look as if still on their way.
	heldFrames = 256
	emptyFrame = "\x00\x00\x00\x08\x02\x00\x00\x00"
)

var errBadFrame = errors.New("the event hub sent a malformed AMQP frame")

// tap is the socket as go-amqp reads it. go-amqp decodes each message on a goroutine of its
// own, where one odd event would close the link or crash the process. So the tap takes the
// events' bytes out of the frames and puts them in their link's inbox. go-amqp gets the same
// frames with no payload, and so keeps count of credit. This relies on the AMQP standard alone.
type tap struct {
	net.Conn
	reads   atomic.Int64 // counts those that brought bytes
	offered atomic.Int64 // channels, by the service's open frame
	waits   *longestWait // is told of events that take long to arrive
	// expected has the inboxes of links that are attaching, by the link's name.
	expected sync.Map

	// These belong to the reader. Each link that reads a partition has a channel to itself.
	in      *bufio.Reader
	out     bytes.Buffer
	inboxes map[uint16]*inbox
}

func (t *tap) listen(socket net.Conn) {
	t.Conn, t.in, t.inboxes = socket, bufio.NewReaderSize(counted{socket, &t.reads}, 4*maxFrame), map[uint16]*inbox{}
}

type counted struct {
	io.Reader
	reads *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if n > 0 {
		c.reads.Add(1)
	}
	return n, err
}

func (t *tap) channels() int { return int(t.offered.Load()) }

// Read waits for one frame, and adds those that have come with it.
func (t *tap) Read(p []byte) (int, error) {
	if t.out.Len() == 0 {
		if err := t.next(); err != nil {
			return 0, err
		}
		for t.hasFrame() && t.next() == nil {
			continue // the next call meets an error again
		}
	}
	if t.out.Len() == 0 {
		t.out.WriteString(emptyFrame) // or go-amqp would take the connection for idle
	}
	return t.out.Read(p)
}

func (t *tap) hasFrame() bool {
	header, _ := t.in.Peek(min(frameHeader, t.in.Buffered()))
	return len(header) == frameHeader && frameSize(header) <= t.in.Buffered()
}

// frameSize also takes the protocol's greeting, which is as long as a frame's header.
func frameSize(header []byte) int {
	if string(header[:4]) == "AMQP" {
		return frameHeader
	}
	return int(min(binary.BigEndian.Uint32(header), maxFrame+1))
}

func (t *tap) next() error {
	header, err := t.in.Peek(frameHeader)
	if err != nil {
		return err
	}
	size := frameSize(header)
	if size < frameHeader || size > maxFrame {
		return errBadFrame
	}
	frame, err := t.in.Peek(size)
	if err != nil {
		return err
	}
	if err := t.route(frame); err != nil {
		return err
	}
	_, err = t.in.Discard(size)
	return err
}

func (t *tap) route(frame []byte) error {
	const sasl = 1
	if len(frame) == frameHeader || frame[5] == sasl {
		t.out.Write(frame)
		return nil
	}
	p, ok := readPerformative(frame)
	if !ok {
		return errBadFrame
	}
	channel := binary.BigEndian.Uint16(frame[6:])
	if in := t.inboxes[channel]; in != nil && p.code == transferFrame {
		if in.add(p); in.hold(frame[:len(frame)-len(p.payload)]) == heldFrames {
			in.pass(&t.out)
		}
		if in.parts != nil {
			t.noteUnfinished()
		}
		return nil
	} else if in != nil {
		in.pass(&t.out) // a channel's frames keep their order
	}
	switch t.out.Write(frame); p.code {
	case openFrame:
		channelMax := uint16(math.MaxUint16)
		if field := p.fields[openChannelMax]; len(field) == 3 {
			channelMax = binary.BigEndian.Uint16(field[1:])
		}
		t.offered.Store(int64(channelMax) + 1)
	case attachFrame:
		if expected, ok := t.expected.Load(string(content(p.fields[attachName]))); ok {
			t.inboxes[channel] = expected.(*inbox)
		}
	case endFrame:
		delete(t.inboxes, channel)
	}
	return nil
}

// noteUnfinished reports how long the oldest event that has come in part has taken. Where large
// events share a narrow network, minutes can pass before any of them is whole.
func (t *tap) noteUnfinished() {
	now := time.Now()
	for _, in := range t.inboxes {
		if in.parts != nil {
			t.waits.note(now.Sub(in.begun), now)
		}
	}
}
