package tenure

import (
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

// ErrAtCutoff says that every event before the tenure's [Cutoff] is delivered. It ends a wait for
// a fuller batch or a sink's next event, and later the tenure. The partition is then given up as
// in a handoff, since a peer may have a later cutoff.
var ErrAtCutoff = fmt.Errorf("the run has reached its end in this partition: %w", ErrHandedOver)

// Cutoff is where a run ends in one partition. Nothing at or after it is delivered.
type Cutoff struct {
	// Sequence is the first number that is not delivered.
	Sequence int64
	// Time, unless zero, also keeps back the first event enqueued at or after it, and all later ones.
	Time time.Time
	// Doubted, unless empty, is the offset of a checkpoint whose number may be from before a forced
	// geo failover. A tenure that starts there cannot tell from the number that it is at the cutoff.
	Doubted string
}

// Excludes reports whether an event is at or after the cutoff. Its enqueue time is zero if unknown.
func (c Cutoff) Excludes(sequence int64, enqueued time.Time) bool {
	return sequence >= c.Sequence || !c.Time.IsZero() && !enqueued.Before(c.Time.Truncate(time.Millisecond))
}

// Events beyond the cutoff are received and checked like any others, and stay in the buffer. So
// there is nothing to undo when a link is reopened or a sink's events are read again.

// within counts the buffered events that precede the cutoff, up to most.
func (c *cursor) within(cutoff Cutoff, most int) int {
	next := c.events.buffered()[:min(most, c.buffered())]
	if i := slices.IndexFunc(next, func(e queued) bool { return cutoff.Excludes(e.SequenceNumber, e.Enqueued) }); i >= 0 {
		return i
	}
	return len(next)
}

// exhausted reports whether no event before the cutoff is left to deliver.
func (c *cursor) exhausted(cutoff Cutoff) bool {
	switch last := cutoff.Sequence - 1; {
	case c.buffered() > 0:
		return c.within(cutoff, 1) == 0
	case cutoff.Doubted != "" && c.received == c.fenced && c.received.Offset == cutoff.Doubted:
		return false
	case c.received.SequenceNumber >= 0 || last < 0:
		return c.through() >= last
	default:
		// After a start by time or by offset alone, only a probe can show that nothing waits.
		// Events that expired although they were owed must be reported first.
		return c.end.Last >= last && c.backlog() == 0 && (!c.end.Empty || !c.fromZero)
	}
}

// deliverable returns how many events may be handed out now, up to most. It fails with
// [ErrAtCutoff] if the caller has unfinished events and would wait in vain for more.
// The caller holds the lock.
func (b *buffer) deliverable(most int, filling bool) (int, error) {
	c, cutoff := &b.cursor, b.Until()
	if (filling || c.handler != nil && c.handler.Flushes && c.inHand()) && c.exhausted(cutoff) {
		return 0, ErrAtCutoff
	}
	return c.within(cutoff, most), nil
}

// stopAtCutoff stops delivery once the events before the cutoff are finished. Stopping sooner would
// cost a failing event its retries, and give slow work only the drain timeout.
func (t *Tenure) stopAtCutoff() {
	for retry.Sleep(t.gate.live, t.env.Timings.HandoffPoll/2) {
		if t.buffer.atCutoff() {
			// Only a save during delivery stores the unused numbers, which peers need to see.
			_ = t.checkpointer.save(t.gate.work, everything) // the stop path tries again
			t.gate.step(draining, ErrAtCutoff)
		}
	}
}

// atCutoff reports whether delivery should stop, and wakes a batch or a sink that waits for more.
func (b *buffer) atCutoff() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &b.cursor
	switch {
	case !c.exhausted(b.Until()):
		return false
	case !c.inHand():
		// The first probe notes that an unwritten partition is owed from event 0.
		return c.received.SequenceNumber >= 0 || !c.probed.IsZero()
	case c.handler == nil:
		// A client that asks for more may be saving up its marks until delivery stops.
		return b.receivers > 0
	}
	b.arrived.Raise()
	return false
}
