package partitionclient

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// patientProbes is for how many probe intervals the application may do nothing, or
// probes may fail, before that is reported.
const patientProbes = 3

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

	lastMark  int64 // at the latest check
	markSince time.Time
	stuck     bool // a handler has had an event for too long

	blindProbes int   // failures in a row
	blindAt     int64 // the last sequence number received when they began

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
		c.checkStuck()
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
	if err != nil {
		c.noteBlind(err)
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.blindProbes = 0
	if c.backlog(end) == 0 || c.health.backedUp {
		return nil
	}
	return &muteSuspect{c.health.attached, c.terminus.received.SequenceNumber}
}

// noteBlind reports probes that keep failing. A mute link then looks like an idle
// one, so a link that has brought nothing meanwhile is reopened to be sure.
func (c *Client) noteBlind(err error) {
	c.mu.Lock()
	h, received := &c.health, c.terminus.received.SequenceNumber
	if h.blindProbes++; h.blindProbes == 1 {
		h.blindAt = received
	}
	blind := h.blindProbes == patientProbes && c.live.Err() == nil
	if blind {
		h.blindProbes, h.lastError = 0, err
		if received == h.blindAt && !h.backedUp && c.dropLink != nil {
			c.dropLink(errBlind)
		}
	}
	c.mu.Unlock()
	if blind {
		c.log.Warn("cannot read the partition's end, so its lag is unknown", zap.Error(err))
	}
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
	h.unread = time.Since(h.unreadSince) >= patientProbes*c.config.ProbeInterval
	began := h.unread && !was
	c.mu.Unlock()
	switch {
	case began && taken:
		c.log.Warn("events are waiting, but the application has stopped receiving them")
	case began:
		c.log.Warn("the partition is claimed, but the application has not called NextPartitionClient for it")
	}
}

// checkStuck reports a handler that does not finish. Only a handler's marks are
// known to follow its work; other applications may mark as seldom as they like.
func (c *Client) checkStuck() {
	c.mu.Lock()
	h, marked := &c.health, c.terminus.marked.SequenceNumber
	if c.handler == nil || !c.terminus.inHand() || marked != h.lastMark || h.markSince.IsZero() || h.holds > 0 || !c.config.Lease.Held() {
		h.lastMark, h.markSince = marked, time.Now()
	}
	was := h.stuck
	h.stuck = c.handler != nil && time.Since(h.markSince) >= max(patientProbes*c.config.ProbeInterval, c.config.DrainTimeout)+c.handler.BatchWait
	began := h.stuck && !was
	c.mu.Unlock()
	if began {
		c.log.Warn("the handler has not finished an event for a long time", zap.Int64("sequence", marked+1))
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
