package distance

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"
)

const (
	readSize = 32 << 10
	// maxInFlight makes a sender wait for a receiver that has stopped reading.
	// It allows over 1 GB a second at a round trip of 100 ms.
	maxInFlight = 64 << 20
)

// packet is what one read returned.
type packet struct {
	data []byte
	due  time.Time
	last bool // the end of the stream, which travels like data
}

// line holds the packets that are on their way in one direction.
type line struct {
	mu       sync.Mutex
	changed  sync.Cond
	packets  []packet
	inFlight int
}

// carry copies a stream to its end. Each byte sets out when it is read, but not
// before open, and arrives a delay later. Reading goes on meanwhile, so delays
// overlap and do not add up. What cannot be written is dropped, since the
// sender learns of the loss from the other direction.
func carry(ctx context.Context, to io.Writer, from io.Reader, open time.Time, delay time.Duration) {
	l := &line{}
	l.changed.L = &l.mu
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		buffer := make([]byte, readSize)
		for last := false; !last; {
			n, err := from.Read(buffer)
			last = err != nil
			l.put(packet{bytes.Clone(buffer[:n]), time.Now().Add(max(0, time.Until(open)) + delay), last})
		}
	})
	for last := false; !last; {
		p := l.take()
		last = p.last
		if wait := time.Until(p.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		if len(p.data) > 0 {
			_, _ = to.Write(p.data)
		}
	}
}

func (l *line) put(p packet) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.inFlight >= maxInFlight {
		l.changed.Wait()
	}
	l.packets = append(l.packets, p)
	l.inFlight += len(p.data)
	l.changed.Broadcast()
}

func (l *line) take() packet {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.packets) == 0 {
		l.changed.Wait()
	}
	p := l.packets[0]
	l.packets[0] = packet{}
	l.packets = l.packets[1:]
	l.inFlight -= len(p.data)
	l.changed.Broadcast()
	return p
}
