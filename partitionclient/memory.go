package partitionclient

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
)

// errFull ends a handler's wait for a batch that the tenure's share has no room to fill.
var errFull = errors.New("the partition's share of the memory budget is used up")

// eventOverhead is about what an event takes in memory beside its bytes, once it is decoded.
const eventOverhead = 1024

// stock has a tenure's events as they arrived, and keeps its account in step with them.
// Its methods take no lock.
type stock struct {
	budget.Account
	events queue[stocked] // those in hand, and then those in the buffer
	given  int            // how many are in hand
}

type stocked struct {
	broker.Message
	size int64
}

func sizeOf(m broker.Message) int64 { return int64(len(m.Bytes)) + eventOverhead }

func (s *stock) buffered() []stocked { return s.events.items()[s.given:] }

func (s *stock) add(m broker.Message) {
	s.events.push(stocked{m, sizeOf(m)})
	s.Buffered += sizeOf(m)
}

// deliver decodes the next events. It keeps their bytes only if they may be needed again.
func (s *stock) deliver(count int, keep bool) []*broker.Event {
	events, next := make([]*broker.Event, count), s.buffered()
	for i := range events {
		events[i] = next[i].Event()
		if s.Buffered, s.InHand = s.Buffered-next[i].size, s.InHand+next[i].size; !keep {
			next[i].Release()
		}
	}
	s.given += count
	return events
}

// again decodes an event in hand anew.
func (s *stock) again(sequence int64) *broker.Event {
	inHand := s.events.items()[:s.given]
	i, _ := slices.BinarySearchFunc(inHand, sequence, func(e stocked, sequence int64) int { return cmp.Compare(e.SequenceNumber, sequence) })
	return inHand[i].Event()
}

// finish stops counting the events in hand up to a sequence number.
func (s *stock) finish(sequence int64) {
	for ; s.given > 0 && s.events.items()[0].SequenceNumber <= sequence; s.given-- {
		s.InHand -= s.events.items()[0].size
		s.events.items()[0].Release()
		s.events.drop(1)
	}
}

func (s *stock) discard() {
	clear(s.buffered())
	s.events.slots, s.Buffered = s.events.slots[:s.events.head+s.given], 0
}

func (b *buffer) again(sequence int64) *broker.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.terminus.stock.again(sequence)
}

func (b *buffer) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.terminus.stock.Used()
}

func (e *env) limits(t *terminus) budget.Limits {
	return budget.Limits{Share: e.Budget.Share(), Prefetch: e.Prefetch, Marks: t.handler != nil}
}

// room returns the credit that the link may have. The caller holds the lock.
func (b *buffer) room() int {
	return b.terminus.stock.Credit(b.limits(&b.terminus), b.terminus.buffered())
}

// wakeLink follows whatever may make room. The caller holds the lock.
func (b *buffer) wakeLink() {
	if b.terminus.backedUp && b.room() > 0 {
		b.drained.Raise()
	}
}

// credit is a link's broker.Link.Credit. It waits only once the link has nothing more to
// bring, so every event that has come is in the buffer, where its size counts.
func (b *buffer) credit(link context.Context, left int) int {
	t := &b.terminus
	b.mu.Lock()
	defer b.mu.Unlock()
	if link.Err() == nil && t.stock.Overrun(b.limits(t), left) {
		b.drop(errReopen)
	}
	for link.Err() == nil {
		if room := b.room(); room > 0 || left > 0 {
			return room
		}
		if t.backedUp = true; b.receivers > 0 {
			b.arrived.Raise() // for a batch that is filling
		}
		b.mu.Unlock()
		select {
		case <-b.drained:
		case <-link.Done():
		}
		b.mu.Lock()
		t.backedUp = false
	}
	return 0
}

// cannotFill reports whether a receive is a handler's wait for the rest of a batch, which
// alone has a deadline, and no event can come before the handler has finished some.
func (b *buffer) cannotFill(ctx context.Context) bool {
	if b.terminus.handler == nil || !b.terminus.backedUp {
		return false
	}
	_, filling := ctx.Deadline()
	return filling && b.room() == 0
}
