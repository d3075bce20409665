package broker

import (
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	// writeSize is how many bytes the writer gathers before it writes.
	writeSize = 256 << 10
	// turnSize is how many bytes one link may add before the next has its turn.
	turnSize = 32 << 10
)

func (c *conn) notify() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

// write sends frames until the connection ends, and an empty one at each
// heartbeat unless that is zero.
func (c *conn) write(heartbeat time.Duration) {
	var beats <-chan time.Time
	if heartbeat > 0 {
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		beats = ticker.C
	}
	var batch []byte
	for last := false; !last; {
		beat := false
		select {
		case <-c.signal:
		case <-beats:
			beat = true
		}
		if batch, last = c.gather(batch[:0], beat); len(batch) == 0 {
			continue
		}
		_ = c.socket.SetWriteDeadline(time.Now().Add(idleTimeout))
		if _, err := c.stream.Write(batch); err != nil {
			c.abandon()
			return
		}
	}
}

// gather lets the ready links take turns, and trades what is then queued for an empty buffer.
func (c *conn) gather(empty []byte, beat bool) (batch []byte, last bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if beat && !c.closing {
		c.out = wire.AppendFrame(c.out, wire.FrameAMQP, 0, nil)
	}
	for !c.closing && !c.muted {
		if len(c.out) >= writeSize {
			c.notify()
			break
		}
		l := c.nextReady()
		if l == nil {
			break
		}
		l.takeTurn()
	}
	if c.muted {
		c.out = nil
	}
	batch, c.out = c.out, empty
	c.room.Signal()
	return batch, c.closing
}

// abandon stops the reader after a failed write, wherever it waits.
func (c *conn) abandon() {
	c.cut()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	c.room.Signal()
}

// wake asks for a turn. It is safe from any goroutine, and never blocks for long.
func (l *link) wake() {
	if !l.queued.CompareAndSwap(false, true) {
		return
	}
	c := l.session.conn
	c.readyMu.Lock()
	c.ready = append(c.ready, l)
	c.readyMu.Unlock()
	c.notify()
}

// nextReady clears the link's flag before its turn, so that whatever arrives
// during the turn queues it again and no wake is lost.
func (c *conn) nextReady() *link {
	c.readyMu.Lock()
	defer c.readyMu.Unlock()
	if len(c.ready) == 0 {
		return nil
	}
	l := c.ready[0]
	c.ready[0] = nil
	c.ready = c.ready[1:]
	l.queued.Store(false)
	return l
}
