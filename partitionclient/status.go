package partitionclient

import (
	"context"
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

func (c *Client) status() tenure.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	t, h := &c.terminus, &c.health
	s := tenure.Status{State: c.state(), Epoch: c.config.Epoch, Delivered: t.delivered, Checkpoint: c.stored.Position, LastError: h.lastError}
	switch s.State {
	case tenure.Starting:
		s.Healthy = h.trouble == nil
	case tenure.Receiving, tenure.Stopping:
		s.Healthy = h.unsaved == nil
	default:
	}
	s.Activity = tenure.Activity{
		Marked: t.marked.SequenceNumber, Taken: h.taken, Handler: c.handler, Probed: h.probed,
		CutOff: h.cutOff && h.trouble != nil && (s.State == tenure.Starting || s.State == tenure.Recovering),
	}
	if !retry.Closed(c.ready) {
		return s
	}
	s.Lag = c.backlog() + int64(t.buffered())
	s.Undelivered, s.Buffered = s.Lag > 0, t.buffered() > 0
	if recent := t.unmarked.recent.items(); t.inHand() && len(recent) > 0 {
		s.InHand = true
		s.Lag += int64(len(recent)) + max(0, t.unmarked.forgotten-max(t.marked.SequenceNumber, h.end.First-1))
	}
	oldest := t.oldestUnprocessed()
	if oldest == nil {
		oldest = &h.end.LastEnqueued
	}
	if s.Lag > 0 && !oldest.IsZero() {
		s.LagTime = max(0, time.Since(*oldest))
	}
	return s
}

func (c *Client) state() tenure.State {
	h := &c.health
	_, refused := errors.AsType[*CheckpointError](context.Cause(c.live))
	switch {
	case refused:
		return tenure.Failed
	case c.live.Err() != nil:
		return tenure.Stopping
	case !c.config.Lease.Held():
		return tenure.Paused
	case !retry.Closed(c.ready):
		return tenure.Starting
	case h.holds > 0:
		return tenure.Held
	case h.trouble != nil && (h.opened.IsZero() || errors.Is(h.trouble, errMute) || time.Since(h.opened) < c.settleTime()):
		return tenure.Recovering
	case !h.everOpened:
		return tenure.Starting
	}
	return tenure.Receiving
}
