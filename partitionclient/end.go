package partitionclient

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// probe asks the broker where the partition ends.
func (c *Client) probe(ctx context.Context) (broker.Partition, error) {
	end, err := c.config.Broker.Partition(ctx, c.config.Partition)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.health.end, c.health.probed = end, true
	}
	return end, err
}

// checkEnd probes the partition and compares its end with what was received. An
// error ends the tenure.
func (c *Client) checkEnd() error {
	c.mu.Lock()
	received := c.terminus.received // from before the probe, so it cannot be newer than the end
	c.mu.Unlock()
	end, err := c.probe(c.live)
	if err != nil {
		c.noteBlind(err)
		return nil
	}
	c.mu.Lock()
	t := &c.terminus
	c.health.blindProbes = 0
	if t.received == t.start && t.start.Offset == end.LastOffset && end.After(t.start.SequenceNumber) > 0 && t.start.SequenceNumber >= 0 && !t.bySequence {
		// The offset leads to the end, so no event would show that the two disagree.
		t.bySequence, t.byOffset = true, end.Last
		c.reopen()
	}
	c.suspectSilence()
	c.mu.Unlock()
	if err := c.checkCut(received, end); err != nil {
		return err
	}
	return c.passToEnd(end)
}

// checkCut notices a failover that cut the log and was followed by no event beyond
// the old end. A new link, by offset, brings any that have come. If none has, the
// sequence number is lowered, since it is all that is left if geo-replication ends.
// That takes two probes, in case the service's answer trails its deliveries.
func (c *Client) checkCut(received records.Position, end broker.Partition) error {
	c.mu.Lock()
	t, h := &c.terminus, &c.health
	shorter := end.Last < received.SequenceNumber
	replaced := end.Last == received.SequenceNumber && end.End().Replicated() && end.LastOffset != received.Offset
	var err error
	lowered := false
	switch {
	case !received.Replicated() || t.received != received || !shorter && !replaced:
		h.cut = records.Position{}
	case h.cut != received:
		h.cut, h.cutShort = received, shorter
		c.reopen()
	case h.opened.IsZero() || time.Since(h.opened) < c.config.Timings.LinkQuiet():
	case shorter && received != t.start:
		err = errRewound
	case shorter:
		*t = newTerminus(records.Position{SequenceNumber: end.Last - 1})
		if t.pass(records.Position{Offset: received.Offset, SequenceNumber: end.Last}); end.Last < 0 {
			t.pass(records.Beginning)
		}
		c.superseded, h.cut, lowered = true, records.Position{}, true
		c.reopen()
	}
	c.mu.Unlock()
	if lowered {
		c.log.Warn("the partition ends before its checkpoint, as after a forced geo failover; going on from its end",
			zap.Int64("sequence", received.SequenceNumber), zap.Int64("from", end.Last+1))
	}
	return err
}

// passToEnd moves to the partition's end if nothing before that can still be
// delivered. A scaler that reads the checkpoint would count it all as lag.
func (c *Client) passToEnd(end broker.Partition) error {
	c.mu.Lock()
	t := &c.terminus
	received, expected := t.received, t.expected()
	timed := t.delivered == records.Beginning && !t.startTime.IsZero()
	passable := end.Empty && end.Last > received.SequenceNumber
	if timed {
		// Until the start time has surely come, events that are sent next may precede it.
		passable = time.Since(t.startTime) > c.config.Timings.Probe && end.Last >= max(received.SequenceNumber, 0) &&
			(end.Empty || end.LastEnqueued.Before(t.startTime.Truncate(time.Millisecond)))
	}
	passable = passable && t.buffered() == 0 && !c.doubt.Load()
	c.mu.Unlock()
	if !passable {
		return nil
	}
	if expected >= 0 && !timed {
		if err := c.expired(expected, end.Last+1); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.received == received && c.live.Err() == nil {
		t.pass(end.End())
	}
	return nil
}
