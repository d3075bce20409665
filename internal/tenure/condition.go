package tenure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

// Condition is the one judgement of a partition. A processor's status, readiness, metrics
// and logs show it, and operators see the Trouble that its owner stores.
type Condition struct {
	State   records.PartitionState
	Healthy bool
	// Err is the latest failure. It stays after recovery.
	Err error
	// Stall says why events have waited too long, and is empty unless they have.
	// Moved is when the partition last moved, or had no reason to.
	Stall string
	Moved time.Time
	// Trouble is for the store. Its Since is by this machine's clock.
	Trouble records.Trouble
	// Reads says that a link works. CutOff says that none does, for a reason that another
	// instance might not have.
	Reads, CutOff bool
	Figures
}

// Figures are a tenure's positions and lag.
type Figures struct {
	Epoch                 int64
	Delivered, Checkpoint records.Position
	// Next is the first unprocessed event, or else the number that it would have.
	Next    int64
	Lag     int64
	LagTime time.Duration
	// End is the partition's last sequence number, as found at Probed, which is zero until then.
	End    int64
	Probed time.Time
	// Missed is when events were last found to have expired unread, or zero.
	Missed time.Time
}

// facts are all that a condition is judged by.
type facts struct {
	Figures
	marked int64
	// reason is why delivery has stopped, and unsaved why the latest checkpoint failed.
	// failure is that of a claim, a new epoch or a release.
	reason, unsaved, failure, lastErr error
	// started says that the start is found, and taken that the application has the tenure.
	started, taken, paused bool
	// undelivered says that events wait, buffered that some have been received, and inHand
	// that the application has some that it has not marked.
	undelivered, buffered, inHand bool
	// acks says that a client finishes its events one by one. written is a sink's furthest event,
	// and busy says that it is being written to or flushed.
	acks, busy, flushing bool
	written              int64
	// limit names the one that keeps further events back, if any does.
	limit   string
	link    health
	hold    *hold
	handler *Handler
	// began is when the tenure did. relapsed says that the last two ended with nothing marked.
	began    time.Time
	relapsed bool
	// round is how long a start may wait for its turn to ask the hub.
	round time.Duration
}

// History is what the judgement of a partition remembers. It spans the tenures of an
// ownership, so that one which keeps failing and starting again still shows as stuck.
// The zero value is new. It is not safe for concurrent use.
type History struct {
	marked, delivered, written int64     // as last seen
	moved                      time.Time // when they last changed, or had no reason to
	// trouble is the latest, even one that is still too young to store. stored is the last that was not.
	trouble, stored records.Trouble
}

// Judge returns the condition of a partition whose latest tenure is t, which is nil before the first.
// The failure, if any, is that of its owner's latest claim, new epoch or release.
func (h *History) Judge(t *Tenure, failure error, timings timing.Timings) Condition {
	f, now := facts{Figures: Figures{Delivered: records.Beginning, Checkpoint: records.Beginning, Next: -1}, marked: -1}, time.Now()
	if t != nil {
		f = t.facts(now)
	}
	f.failure = failure
	return h.judge(f, timings, now)
}

// judge reads no clock, takes no lock and makes no request.
func (h *History) judge(f facts, t timing.Timings, now time.Time) Condition {
	c := Condition{Figures: f.Figures, Err: cmp.Or(f.failure, f.lastErr)}
	if c.State, c.Healthy = f.state(t, now); c.State == records.Held {
		c.Err = cmp.Or(f.failure, f.hold.why) // a later event may have failed since
	}
	c.Reads = c.State == records.Receiving || c.State == records.Held || c.State == records.Unsaved && f.reason == nil
	c.CutOff = (c.State == records.Starting || c.State == records.Recovering) && f.link.trouble != nil && f.link.cutOff
	if h.stalled(f, c, t, now) {
		c.State, c.Stall = f.explainStall(c)
		// The latest failure may be another event's, and long over.
		if c.Healthy = false; c.Err == nil || c.State == records.Unread && !isAbout(c.Err, f.Next) {
			c.Err = errors.New(c.Stall)
		}
	}
	c.Moved = h.moved
	c.Trouble = h.troubleOf(f, c, t, now)
	return c
}

// state names what matters most, and says whether that is well.
func (f facts) state(t timing.Timings, now time.Time) (_ records.PartitionState, healthy bool) {
	// A link's trouble is over once a new link has lasted, unless the trouble is silence.
	linkFails := f.link.trouble != nil && (errors.Is(f.link.trouble, errMute) || !f.link.openFor(linkSettle(t), now))
	switch {
	case IsRefusal(f.reason):
		return records.Failed, false
	case f.reason != nil && f.unsaved != nil:
		return records.Unsaved, false
	case f.reason != nil:
		return records.Stopping, f.failure == nil
	case f.paused:
		return records.Paused, false
	case f.hold != nil:
		return records.Held, false
	case linkFails && IsRefusal(f.link.trouble): // the last tenure's, which this one is likely to meet too
		return records.Failed, false
	case linkFails && f.started:
		return records.Recovering, false
	case !f.link.everOpened:
		return records.Starting, !linkFails && f.failure == nil
	case f.unsaved != nil:
		return records.Unsaved, false
	}
	return records.Receiving, true
}

// stalled judges by the outcome alone: events wait, and the partition does not move. It
// needs no cause, so it also catches what no other rule foresees.
func (h *History) stalled(f facts, c Condition, t timing.Timings, now time.Time) bool {
	limit := t.Stall()
	moved, waiting := f.marked != h.marked, !f.taken || f.undelivered
	switch {
	case f.relapsed && (now.Sub(f.began) < limit || f.reason != nil):
		// Short tenures keep delivering the same events, and each takes a moment to learn of them.
		moved, waiting = f.marked > h.marked, waiting || f.inHand || f.Probed.IsZero()
	case f.handler != nil && f.handler.Flushes:
		// Events that a sink has may wait for a flush, however long the interval is.
		moved, waiting = moved || f.written != h.written, waiting || f.busy
	case f.handler != nil || f.acks:
		waiting = waiting || f.inHand
	default:
		// An application with no handler may mark as seldom as it likes, so delivery counts too.
		moved = moved || f.Delivered.SequenceNumber != h.delivered
	}
	if moved || h.moved.IsZero() {
		h.marked, h.delivered, h.written, h.moved = f.marked, f.Delivered.SequenceNumber, f.written, now
	} else if !waiting || c.State == records.Paused { // a pause is reported as the whole instance's
		h.moved = now
	}
	if f.handler != nil {
		limit += f.handler.BatchWait
	} else if c.State == records.Starting && c.Healthy {
		limit += f.round
	}
	return now.Sub(h.moved) >= limit
}

// explainStall returns the state of a stalled partition, and what to tell the operator.
func (f facts) explainStall(c Condition) (records.PartitionState, string) {
	const unexplained = "events are waiting, but the partition is not moving"
	switch receiving := c.State == records.Receiving; {
	case !c.Healthy:
		return c.State, unexplained
	case receiving && !f.taken:
		return records.Unread, "the partition is claimed, but the application has not called NextPartitionClient for it"
	case f.flushing:
		return records.Unread, "the sink has not been flushed for a long time: its Flush has not returned, or the last checkpoint cannot be saved"
	case f.handler != nil && f.inHand:
		return records.Unread, "the handler has not finished an event for a long time" + f.unfinished()
	case f.acks && f.inHand:
		return records.Unread, "the application has not acknowledged an event for a long time" + f.unfinished()
	case f.handler == nil && f.relapsed:
		return records.Stalled, "the application keeps closing its client without marking an event"
	case receiving && f.buffered:
		return records.Unread, "events are waiting, but the application has stopped receiving them"
	}
	return records.Stalled, unexplained
}

// unfinished names the event that is waited for. A sink that waits for a larger batch than a
// limit lets it have would wait for ever, so that is named too.
func (f facts) unfinished() string {
	which := fmt.Sprintf(": sequence number %d", f.Next)
	if f.limit != "" {
		which += "; no more come meanwhile, since " + f.limit + ": a sink that waits for a larger batch will wait for ever"
	}
	return which
}

// troubleOf returns what the store should say of the condition.
func (h *History) troubleOf(f facts, c Condition, t timing.Timings, now time.Time) records.Trouble {
	switch {
	case c.State == records.Stopping || c.State == records.Paused:
		return h.stored // neither says whether the trouble is over
	case c.Healthy:
		h.trouble, h.stored = records.Trouble{}, records.Trouble{}
		return h.stored
	}
	next, err := records.Trouble{State: c.State, Sequence: c.Next, Since: cmp.Or(h.trouble.Since, now)}, c.Err
	switch c.State {
	case records.Stalled, records.Unread:
		next.Since = h.moved
	case records.Failed:
		next.Sequence = records.NoEvent
	case records.Held:
		next.Sequence, next.Earlier, err = f.hold.sequence, c.Next < f.hold.sequence, f.hold.why
		if h.trouble.State == records.Held && h.trouble.Sequence != next.Sequence {
			next.Since = now
		}
	default:
	}
	if f.inHand || f.buffered {
		next.Enqueued = now.Add(-c.LagTime)
	}
	if err != nil {
		next.Error = PublicLine(err)
	}
	// Storing each blip of a link or a checkpoint would cost two writes.
	if h.trouble = next; c.State == records.Held || c.State == records.Failed || now.Sub(next.Since) >= t.Call() {
		h.stored = next
	}
	return h.stored
}

func (t *Tenure) facts(now time.Time) facts {
	// The checkpoint is read first, so that it is never ahead of what was delivered.
	checkpoint, unsaved := t.checkpointer.status()
	hub, _ := t.env.Broker.Known()
	f := facts{
		Figures: Figures{Epoch: t.env.Epoch, Checkpoint: checkpoint.Position}, unsaved: unsaved, lastErr: *t.env.lastError.Load(),
		started: retry.Closed(t.ready), taken: t.taken.Load(), hold: t.holds.lowest(),
		began: t.began, relapsed: t.env.Previous.Unmarked > 1, round: hub.ProbeRound(),
	}
	t.buffer.update(func(at *cursor) {
		at.describe(&f, now)
		f.limit = t.buffer.limit()
	})
	f.acks = f.acks || t.env.acks.Load()
	f.reason, f.paused, f.link = context.Cause(t.gate.live), !t.env.Lease.Valid(), t.linker.status()
	return f
}

// describe fills in the positions, and the lag once the start is known.
func (c *cursor) describe(f *facts, now time.Time) {
	f.Delivered, f.marked, f.handler = c.delivered, c.marked.SequenceNumber, c.handler
	f.End, f.Probed, f.Missed = c.end.Last, c.probed, c.missed
	if f.Next = -1; !f.started {
		return
	}
	f.Lag = c.backlog() + int64(c.buffered())
	f.undelivered, f.buffered = f.Lag > 0, c.buffered() > 0
	f.acks, f.written, f.flushing, f.busy = c.ledger.oneByOne, c.written, c.flushing, c.flushing || c.events.given > 0
	open := c.ledger.open.items()
	if f.inHand = c.inHand() && len(open) > 0; f.inHand {
		f.Lag += c.ledger.unfinished()
	}
	var oldest time.Time
	switch {
	case len(open) > 0:
		f.Next, oldest = open[0].SequenceNumber, open[0].enqueued
	case f.buffered:
		f.Next, oldest = c.events.buffered()[0].SequenceNumber, c.events.buffered()[0].Enqueued
	default:
		f.Next = max(c.through()+1, c.end.First)
	}
	if oldest = cmp.Or(oldest, c.end.LastEnqueued); f.Lag > 0 && !oldest.IsZero() {
		f.LagTime = max(0, now.Sub(oldest))
	}
}
