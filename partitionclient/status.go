package partitionclient

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

func (c *Client) status() tenure.Status {
	s := tenure.Status{Epoch: c.env.Epoch, LastError: *c.env.lastError.Load(), Hold: c.holds.lowest()}
	// The checkpoint is read first, so that it is never ahead of what was delivered.
	checkpoint, unsaved, _ := c.checkpointer.status()
	s.Checkpoint, s.Taken = checkpoint.Position, c.taken.Load()
	ready, now := retry.Closed(c.ready), time.Now()
	c.buffer.update(func(t *terminus) { t.describe(&s, ready, now) })
	situation{
		started: ready, reason: context.Cause(c.gate.live), paused: !c.env.Lease.Held(), held: s.Hold != nil,
		link: c.linker.status(), unsaved: unsaved,
	}.describe(&s, c.env.Timings, now)
	return s
}

// situation is what a tenure's state and health are judged by.
type situation struct {
	reason, unsaved       error
	started, paused, held bool
	link                  health
}

func (x situation) describe(s *tenure.Status, t timing.Timings, now time.Time) {
	switch trouble := x.link.trouble; {
	case errors.As(x.reason, new(*CheckpointError)):
		s.State = tenure.Failed
	case x.reason != nil:
		s.State, s.Healthy = tenure.Stopping, x.unsaved == nil
	case x.paused:
		s.State = tenure.Paused
	case !x.started:
		s.State, s.Healthy, s.CutOff = tenure.Starting, trouble == nil, trouble != nil && x.link.cutOff
	case x.held:
		s.State = tenure.Held
	case trouble != nil && (errors.Is(trouble, errMute) || !x.link.openFor(t.LinkSettle(), now)):
		s.State, s.CutOff = tenure.Recovering, x.link.cutOff
	case !x.link.everOpened:
		s.State, s.Healthy = tenure.Starting, true
	default:
		s.State, s.Healthy = tenure.Receiving, x.unsaved == nil
	}
}

// describe fills in the positions, and the lag once the start is known.
func (t *terminus) describe(s *tenure.Status, started bool, now time.Time) {
	s.Delivered, s.Marked, s.Handler = t.delivered, t.marked.SequenceNumber, t.handler
	s.End = tenure.End{Sequence: t.end.Last, At: t.probed}
	if s.Next = -1; !started {
		return
	}
	s.Lag = t.backlog() + int64(t.buffered())
	s.Undelivered, s.Buffered = s.Lag > 0, t.buffered() > 0
	unmarked := t.unmarked.recent.items()
	if s.InHand = t.inHand() && len(unmarked) > 0; s.InHand {
		s.Lag += int64(len(unmarked)) + max(0, t.unmarked.forgotten-max(t.marked.SequenceNumber, t.end.First-1))
	}
	var oldest *time.Time
	switch {
	case len(unmarked) > 0:
		s.Next, oldest = unmarked[0].SequenceNumber, unmarked[0].enqueued
	case s.Buffered:
		s.Next, oldest = t.stock.buffered()[0].SequenceNumber, &t.stock.buffered()[0].Enqueued
	default:
		s.Next = max(t.through()+1, t.end.First)
	}
	if oldest = cmp.Or(oldest, &t.end.LastEnqueued); s.Lag > 0 && !oldest.IsZero() {
		s.LagTime = max(0, now.Sub(*oldest))
	}
}
