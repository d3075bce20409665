package partitionclient

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// unreadProbes is how many probe intervals events may wait for the application
// before that is reported.
const unreadProbes = 3

// health is what a tenure knows of its own progress. It is guarded by Client.mu.
type health struct {
	end broker.Partition // at the latest probe

	attached     time.Time // when the current link began
	linkReceived bool      // the current link has brought an event
	backedUp     bool      // the link waits for room in the buffer

	taken       bool // the application has the client
	asked       bool // it has called ReceiveEvents since the last check
	unreadSince time.Time
	unread      bool

	trouble       error // with the start or the link
	troubleText   string
	troubleLogged time.Time

	unsaved   error
	holds     int
	lastError error
}

// watch looks for the ways in which a partition stops with no error: a mute link,
// an application that does not read, and a recreated hub.
func (c *Client) watch() {
	// Spread over all the hub's partitions, the probes of a whole fleet keep to
	// one instance's pace.
	spread := func() time.Duration {
		hub, _ := c.config.Broker.Known()
		return time.Duration(len(hub.Partitions)) * broker.RequestSpacing
	}
	next := time.Now().Add(rand.N(spread() + 1))
	var suspect *muteSuspect
	for {
		wait := c.config.ProbeInterval / 2
		if suspect == nil {
			wait = min(wait, time.Until(next))
		}
		if !retry.Sleep(c.live, wait) {
			return
		}
		hub, _ := c.config.Broker.Known()
		if refusal, refused := errors.AsType[*CheckpointError](c.checkHub(hub)); refused {
			c.refuse(refusal)
			return
		}
		c.checkUnread()
		c.checkMute(suspect)
		suspect = nil
		if now := time.Now(); !now.Before(next) {
			next = now.Add(max(c.config.ProbeInterval, spread()))
			if c.config.Lease.Held() {
				suspect = c.suspectMute()
			}
		}
	}
}

// probe asks the broker where the partition ends.
func (c *Client) probe(ctx context.Context) (broker.Partition, error) {
	end, err := c.config.Broker.Partition(ctx, c.config.Partition)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.health.end = end
	}
	return end, err
}

// muteSuspect is a link that has events to fetch.
type muteSuspect struct {
	attached time.Time
	received int64
}

func (c *Client) suspectMute() *muteSuspect {
	end, err := c.probe(c.live)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.log.Debug("could not read the partition's properties", zap.Error(err))
		return nil
	}
	if c.backlog(end) == 0 || c.health.backedUp {
		return nil
	}
	return &muteSuspect{c.health.attached, c.terminus.received.SequenceNumber}
}

// backlog counts the retained events that the link has yet to bring. Until the
// first event arrives after a start by time or by offset alone, the sequence
// number is unknown, and all that can be said is whether there are any.
func (c *Client) backlog(end broker.Partition) int64 {
	t := &c.terminus
	if t.received.SequenceNumber < 0 && (end.LastEnqueued.Before(t.startTime) || t.received.Offset != "" && t.received.Offset == end.LastOffset) {
		return 0
	}
	return end.After(t.received.SequenceNumber)
}

func (c *Client) checkMute(suspect *muteSuspect) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if suspect != nil && c.dropLink != nil && !c.health.backedUp &&
		suspect.attached.Equal(c.health.attached) && suspect.received == c.terminus.received.SequenceNumber {
		c.dropLink(errMute)
	}
}

func (c *Client) checkUnread() {
	c.mu.Lock()
	h := &c.health
	if h.taken && (h.asked || c.receivers > 0 || c.terminus.buffered() == 0 || h.holds > 0) || !c.config.Lease.Held() {
		h.unreadSince = time.Now()
	}
	h.asked = false
	was, taken := h.unread, h.taken
	h.unread = time.Since(h.unreadSince) >= unreadProbes*c.config.ProbeInterval
	began := h.unread && !was
	c.mu.Unlock()
	switch {
	case began && taken:
		c.log.Warn("events are waiting, but the application has stopped receiving them")
	case began:
		c.log.Warn("the partition is claimed, but the application has not called NextPartitionClient for it")
	}
}

// noteTrouble records a failure of the start or the link. It logs one only when
// it differs from the last, or once a probe interval.
func (c *Client) noteTrouble(message string, err error) {
	c.mu.Lock()
	repeat := c.health.trouble != nil && c.health.troubleText == message && time.Since(c.health.troubleLogged) < c.config.ProbeInterval
	c.health.trouble, c.health.lastError = err, err
	if !repeat {
		c.health.troubleText, c.health.troubleLogged = message, time.Now()
	}
	c.mu.Unlock()
	if !repeat {
		c.log.Warn(message, zap.Error(err))
	}
}

func (c *Client) noteSave(err error) {
	c.mu.Lock()
	first := err != nil && c.health.unsaved == nil && !errors.Is(err, ErrDisconnected)
	c.health.unsaved = err
	if err != nil {
		c.health.lastError = err
	}
	c.mu.Unlock()
	if first {
		c.log.Warn("could not save the checkpoint; retrying", zap.Error(err))
	}
}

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
	if !retry.Closed(c.ready) {
		return s
	}
	s.Lag = c.backlog(h.end) + int64(t.buffered())
	if unmarked := t.unmarked.items(); t.inHand() && len(unmarked) > 0 {
		s.Lag += int64(len(unmarked)) + max(0, t.forgotten-max(t.marked.SequenceNumber, h.end.First-1))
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
	case h.trouble != nil && (c.dropLink == nil || errors.Is(h.trouble, errMute) || time.Since(h.attached) < c.settleTime()):
		return tenure.Recovering
	case h.unread && !h.asked:
		return tenure.Unread
	}
	return tenure.Receiving
}
