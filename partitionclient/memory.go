package partitionclient

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/internal/budget"
)

// errFull ends a handler's wait for a batch that the tenure's share has no room to fill.
var errFull = errors.New("the partition's share of the memory budget is used up")

// sizes keeps a tenure's account in step with its events. Its methods take no lock.
type sizes struct {
	budget.Account
	events queue[sized] // those in hand, and then those in the buffer
	given  int          // how many are in hand
}

type sized struct{ sequence, bytes int64 }

func (s *sizes) add(sequence, bytes int64) {
	s.events.push(sized{sequence, bytes})
	s.Buffered += bytes
}

func (s *sizes) deliver(count int) {
	for _, event := range s.events.items()[s.given:][:count] {
		s.Buffered, s.InHand = s.Buffered-event.bytes, s.InHand+event.bytes
	}
	s.given += count
}

// finish stops counting the events in hand up to a sequence number.
func (s *sizes) finish(sequence int64) {
	for ; s.given > 0 && s.events.items()[0].sequence <= sequence; s.given-- {
		s.InHand -= s.events.items()[0].bytes
		s.events.drop(1)
	}
}

func (s *sizes) discard() {
	s.events.slots, s.Buffered = s.events.slots[:s.events.head+s.given], 0
}

func (b *buffer) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.terminus.sizes.Used()
}

func (e *env) limits(t *terminus) budget.Limits {
	return budget.Limits{Share: e.Budget.Share(), Prefetch: e.Prefetch, Marks: t.handler != nil}
}

// room returns the credit that the link may have. The caller holds the lock.
func (b *buffer) room() int {
	return b.terminus.sizes.Credit(b.limits(&b.terminus), b.terminus.buffered())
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
	if link.Err() == nil && t.sizes.Overrun(b.limits(t), left) {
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
