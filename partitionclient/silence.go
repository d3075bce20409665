package partitionclient

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

const (
	// maxUnused is the most sequence numbers at a partition's end that are believed
	// to have no event, as with the commit markers of Kafka transactions.
	maxUnused = 64
	// maxDoublings bounds the patience with a silent link.
	maxDoublings = 5
	// blindProbes is how many probes may fail in a row before that is reported.
	blindProbes = 3
)

// silence is a stretch in which the partition's end lies beyond what was received.
// The link may be mute or slow, or there may be no event to bring. So it is
// reopened one event earlier: a link that replays that event and then brings
// nothing has shown that it works, and that nothing waits.
type silence struct {
	since    time.Time // zero if there is none
	received int64     // when it began
	awaited  int64     // the partition's end then
	reopens  int
}

// firstPatience is how long a link that has attached may take over its first event.
func (c *Client) firstPatience() time.Duration { return c.config.Timings.FirstEvent() }

// suspectSilence follows a probe. The caller holds c.mu.
func (c *Client) suspectSilence() {
	h, received := &c.health, c.terminus.received.SequenceNumber
	if c.backlog() == 0 || h.backedUp {
		h.silence = silence{}
		if errors.Is(h.trouble, errMute) {
			h.trouble = nil
		}
	} else if h.silence.since.IsZero() || h.silence.received != received {
		h.silence = silence{since: time.Now(), received: received, awaited: h.end.Last}
	}
}

// checkSilence acts on a silence that has lasted. Time spent waiting to attach
// does not count, and the patience doubles each time that reopening does not help.
func (c *Client) checkSilence() {
	c.mu.Lock()
	h, s := &c.health, &c.health.silence
	if s.received != c.terminus.received.SequenceNumber || h.backedUp {
		*s = silence{}
	}
	doublings := min(s.reopens, maxDoublings)
	from, patience := h.opened, c.firstPatience()<<doublings
	if !h.firstEvent.IsZero() {
		from, patience = h.firstEvent, c.config.Timings.LinkQuiet()<<max(0, doublings-1)
	}
	// A link holds events back for a while if it counts on numbers that are unused.
	least := max(c.config.Timings.LinkQuiet(), 2*broker.BulkWait)
	if s.since.IsZero() || h.opened.IsZero() || time.Since(s.since) < least || time.Since(from) < patience {
		c.mu.Unlock()
		return
	}
	missing := s.awaited - max(s.received, h.end.First-1)
	noReplay := h.cannotReplay || s.received < h.end.First
	if s.received < 0 && c.terminus.received.Offset != "" {
		missing, noReplay = 1, h.cannotReplay // unknown, until a replay shows the sequence number
	}
	if s.reopens > 0 && (!h.firstEvent.IsZero() && missing <= maxUnused || noReplay && missing == 1) {
		h.unused, h.trouble, *s = records.Unused{After: s.received, Through: s.awaited}, nil, silence{}
		c.mu.Unlock()
		return
	}
	s.reopens++
	h.replay = !noReplay
	reason := errReopen
	if s.reopens > 1 || missing > maxUnused {
		reason = errMute
	}
	c.dropLink(reason)
	c.mu.Unlock()
}

// noteDelivering takes a link's first new event.
func (c *Client) noteDelivering(sequence int64) {
	c.mu.Lock()
	h := &c.health
	wasMute, troubled := h.silence.reopens > 0 && sequence <= h.silence.awaited, h.trouble != nil
	h.silence, h.trouble, h.cannotReplay = silence{}, nil, false
	c.mu.Unlock()
	switch {
	case troubled:
		c.log.Info("the link is delivering again")
	case wasMute:
		c.config.Metrics.LinkRecovered("mute")
		c.report(errMute)
		c.log.Warn("the link had gone mute, and was reopened")
	}
}

// noteBlind reports probes that keep failing. A mute link then looks like an idle
// one, so a link that has brought nothing meanwhile is reopened to be sure.
func (c *Client) noteBlind(err error) {
	c.mu.Lock()
	h, received := &c.health, c.terminus.received.SequenceNumber
	if h.blindProbes++; h.blindProbes == 1 || received != h.blindAt {
		h.blindAt, h.blindSince, h.blindReopens = received, time.Now(), 0
	}
	blind := h.blindProbes >= blindProbes && c.live.Err() == nil
	if blind {
		h.lastError = err
		patience := c.firstPatience() << min(h.blindReopens, maxDoublings)
		if !h.backedUp && !h.opened.IsZero() && min(time.Since(h.blindSince), time.Since(h.opened)) >= patience {
			h.blindReopens++
			c.dropLink(errReopen)
		}
	}
	c.mu.Unlock()
	if blind {
		c.warn("cannot read the partition's end, so its lag is unknown", zap.Error(err))
	}
}

// backlog counts the retained events that the link has yet to bring. Until the
// first event arrives after a start by time or by offset alone, the sequence
// number is unknown, and all that can be said is whether there are any. The caller
// holds c.mu.
func (c *Client) backlog() int64 {
	t, end := &c.terminus, c.health.end
	if t.received.SequenceNumber < 0 && (end.LastEnqueued.Before(t.startTime) || t.received.Offset != "" && t.received.Offset == end.LastOffset) {
		return 0
	}
	return end.After(c.through())
}

// through returns the sequence number up to which nothing is left to receive. The
// caller holds c.mu.
func (c *Client) through() int64 { return c.health.unused.Past(c.terminus.received.SequenceNumber) }
