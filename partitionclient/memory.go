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

const (
	// eventOverhead is about what an event takes in memory beside its bytes, once it is decoded.
	eventOverhead = 1024
	// maxSwelling ends a delivery of events that swell. They are slow to decode, too, and
	// the buffer is locked meanwhile.
	maxSwelling = 16 << 20
	// A handler's events are in memory twice. Above heavyHand bytes, the buffer gives up room for that.
	heavyHand = 512 << 10
)

// stock has a tenure's events as they arrived, and keeps its account in step with them.
// Its methods take no lock.
type stock struct {
	budget.Account
	events  queue[stocked] // those in hand, and then those in the buffer
	given   int            // how many are in hand
	swollen int64          // the swelling of those in hand
}

type stocked struct {
	broker.Message
	size int64
	// swelling is what it takes, decoded, beyond twice its size. Only one of very many values has any.
	swelling int64
}

func sizeOf(m broker.Message) int64 { return int64(cap(m.Bytes)) + eventOverhead }

func (s *stock) buffered() []stocked { return s.events.items()[s.given:] }

func (s *stock) add(m broker.Message) {
	size := sizeOf(m)
	s.events.push(stocked{Message: m, size: size})
	s.Buffered += size
}

// deliver decodes up to count events, and fewer once those in hand have swollen by a share.
// It keeps their bytes only if they may be needed again.
func (s *stock) deliver(count int, share int64, keep bool) []*broker.Event {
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
		s.swollen -= s.events.items()[0].swelling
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
	return b.terminus.stock.Used() + b.terminus.stock.swollen
}

func (e *env) limits(t *terminus) budget.Limits {
	limits := budget.Limits{Share: e.Budget.Share(), Prefetch: e.Prefetch, Marks: t.handler != nil}
	if limits.Marks && t.stock.InHand > heavyHand {
		limits.Prefetch -= min(t.stock.given/2, e.Prefetch/4)
	}
	return limits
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

// overfull reports whether a handler must finish some events before it gets more.
func (b *buffer) overfull() bool {
	t := &b.terminus
	return t.handler != nil && t.stock.swollen > 0 && t.stock.swollen >= b.Budget.Share()
}

// cannotFill reports whether a receive is a handler's wait for the rest of a batch, which
// alone has a deadline, and no event can come before the handler has finished some.
func (b *buffer) cannotFill(ctx context.Context) bool {
	_, filling := ctx.Deadline()
	return filling && b.terminus.handler != nil && (b.overfull() || b.terminus.backedUp && b.room() == 0)
}
