package tenure

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
)

// ErrFull ends a wait for a batch that the tenure's share has no room to fill.
var ErrFull = errors.New("the partition's share of the memory budget is used up")

const (
	// eventOverhead is about what an event takes in memory beside its bytes, once it is decoded.
	eventOverhead = 1024
	// maxSwelling ends a delivery of events that swell. They are slow to decode, too, and
	// the buffer is locked meanwhile.
	maxSwelling = 16 << 20
	// A handler's events are in memory twice. Above heavyHand bytes, the buffer gives up room for that.
	heavyHand = 512 << 10
)

// eventQueue has a tenure's events as they arrived, and keeps its account in step with them.
// Its methods take no lock.
type eventQueue struct {
	budget.Account
	events  queue[queued] // those in hand, and then those in the buffer
	given   int           // how many are in hand
	swollen int64         // the swelling of those in hand
}

type queued struct {
	broker.Message
	size int64
	// swelling is what it takes, decoded, beyond twice its size. Only one of very many values has any.
	swelling int64
}

func (q queued) sequence() int64 { return q.SequenceNumber }

func sizeOf(m broker.Message) int64 { return int64(cap(m.Bytes)) + eventOverhead }

func (s *eventQueue) buffered() []queued { return s.events.items()[s.given:] }

func (s *eventQueue) add(m broker.Message) {
	size := sizeOf(m)
	s.events.push(queued{Message: m, size: size})
	s.Buffered += size
}

// deliver decodes up to count events, and fewer once those in hand have swollen by a share.
// It keeps their bytes only if they may be needed again.
func (s *eventQueue) deliver(count int, share int64, keep bool) []*broker.Event {
	events, limit := make([]*broker.Event, 0, count), min(share, s.swollen+maxSwelling)
	for len(events) == 0 || len(events) < count && s.swollen < limit {
		next := &s.buffered()[0]
		event, memory := next.Weighed()
		events, next.swelling = append(events, event), max(0, int64(memory)-2*next.size)
		s.given, s.swollen = s.given+1, s.swollen+next.swelling
		if s.Buffered, s.InHand = s.Buffered-next.size, s.InHand+next.size; !keep {
			next.Release()
		}
	}
	return events
}

// inHand returns the event in hand that has a sequence number, or nil.
func (s *eventQueue) inHand(sequence int64) *queued {
	inHand := s.events.items()[:s.given]
	if i, found := search(inHand, sequence); found {
		return &inHand[i]
	}
	return nil
}

// release stops counting one event in hand.
func (s *eventQueue) release(sequence int64) {
	if e := s.inHand(sequence); e != nil {
		s.InHand, s.swollen = s.InHand-e.size, s.swollen-e.swelling
		e.size, e.swelling = 0, 0
		e.Release()
	}
}

// finish forgets the events in hand up to a sequence number.
func (s *eventQueue) finish(sequence int64) {
	for ; s.given > 0 && s.events.items()[0].SequenceNumber <= sequence; s.given-- {
		e := &s.events.items()[0]
		s.InHand, s.swollen = s.InHand-e.size, s.swollen-e.swelling
		e.Release()
		s.events.drop(1)
	}
}

func (s *eventQueue) discard() {
	clear(s.buffered())
	s.events.slots, s.Buffered = s.events.slots[:s.events.head+s.given], 0
}

// Again returns an event that a handler was given as it arrived, or nil if it is finished.
func (t *Tenure) Again(sequence int64) *broker.Event {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.cursor.events.inHand(sequence); e != nil && e.size > 0 {
		return e.Event()
	}
	return nil
}

func (b *buffer) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cursor.events.Used() + b.cursor.events.swollen
}

func (e *env) limits(at *cursor) budget.Limits {
	limits := budget.Limits{Share: e.Budget.Share(), Prefetch: e.Prefetch, Marks: at.handler != nil}
	if limits.Marks && at.events.InHand > heavyHand {
		limits.Prefetch -= min(at.events.given/2, e.Prefetch/4)
	}
	return limits
}

// room returns the credit that the link may have. The caller holds the lock.
func (b *buffer) room() int {
	return b.cursor.events.Credit(b.limits(&b.cursor), b.cursor.buffered())
}

// wakeLink follows whatever may make room. The caller holds the lock.
func (b *buffer) wakeLink() {
	if b.cursor.backedUp && b.room() > 0 {
		b.drained.Raise()
	}
}

// credit is a link's broker.Link.Credit. It waits only once the link has nothing more to
// bring, so every event that has come is in the buffer, where its size counts.
func (b *buffer) credit(link context.Context, left int) int {
	at := &b.cursor
	b.mu.Lock()
	defer b.mu.Unlock()
	if link.Err() == nil && at.events.Overrun(b.limits(at), left) {
		b.drop(errReopen)
	}
	for link.Err() == nil {
		if room := b.room(); room > 0 || left > 0 {
			return room
		}
		if at.backedUp = true; b.receivers > 0 {
			b.arrived.Raise() // for a batch that is filling
		}
		b.mu.Unlock()
		select {
		case <-b.drained:
		case <-link.Done():
		}
		b.mu.Lock()
		at.backedUp = false
	}
	return 0
}

// overfull reports whether the application must finish some events before it gets more.
func (b *buffer) overfull() bool {
	at := &b.cursor
	if at.handler == nil {
		return at.ledger.oneByOne && at.ledger.unfinished() >= ackWindow
	}
	return at.events.swollen > 0 && at.events.swollen >= b.Budget.Share()
}

// limit names what keeps events from an application that finishes them later. The caller holds the lock.
func (b *buffer) limit() string {
	switch at := &b.cursor; {
	case at.handler == nil && b.overfull():
		return fmt.Sprintf("a client's window of %d events is full", ackWindow)
	case at.handler == nil || at.handler.Window == 0:
	case at.room() <= 0:
		return fmt.Sprintf("the Window of %d events is full", at.handler.Window)
	case b.overfull() || at.backedUp && at.buffered() == 0:
		return fmt.Sprintf("the partition's share of the MemoryBudget, %d bytes, is full", b.Budget.Share())
	}
	return ""
}
