package partitionclient

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// errRewound ends a tenure, so that sequence numbers only ever rise within one.
var errRewound = fmt.Errorf("%w: the partition's sequence numbers went back, as after a forced geo failover", ErrClosed)

// feed moves one link's events into the buffer.
type feed struct {
	client *Client
	link   broker.Link
	ctx    context.Context
	drop   context.CancelCauseFunc

	// An event has come, and a new one has. A last call of the sink may overlap
	// with the end of the link, which reads them.
	begun, advanced atomic.Bool
	gapProbed       time.Time
	short           bool // the last batch fell short
}

// accept is the link's broker.Sink. It blocks while the buffer is full, so the
// link's credit runs out and memory stays bounded.
func (f *feed) accept(events []*broker.Event) (int64, bool) {
	c := f.client
	c.mu.Lock()
	defer c.mu.Unlock()
	// Checked under the lock: a link that has been dropped must not touch the terminus.
	dropped := f.ctx.Err() != nil
	for _, event := range events {
		if !dropped && (!f.advanced.Load() || event.SequenceNumber != c.terminus.received.SequenceNumber+1) {
			c.mu.Unlock()
			if err := f.examine(event); err != nil {
				f.drop(err)
			}
			c.mu.Lock()
			dropped = f.ctx.Err() != nil
		}
		if dropped {
			break
		}
		c.terminus.receive(event)
		f.short = false
	}
	if c.receivers > 0 {
		c.arrived.Raise()
	}
	for c.terminus.buffered() >= c.config.Prefetch && f.ctx.Err() == nil {
		c.health.backedUp = true
		c.mu.Unlock()
		select {
		case <-c.drained:
		case <-f.ctx.Done():
		}
		c.mu.Lock()
		c.health.backedUp = false
	}
	room := int64(c.config.Prefetch - c.terminus.buffered())
	return min(room, c.health.end.After(c.terminus.received.SequenceNumber)), f.ctx.Err() == nil
}

// examine looks at an event that is a link's first, or does not follow the last.
// An error ends the link.
func (f *feed) examine(event *broker.Event) error {
	c := f.client
	if !f.begun.Load() {
		f.begun.Store(true)
		c.config.Proven()
		if err := f.checkStart(event); err != nil {
			return err
		}
	}
	c.mu.Lock()
	expected, old := c.terminus.expected(), event.SequenceNumber <= c.terminus.received.SequenceNumber
	c.mu.Unlock()
	switch {
	case old && f.advanced.Load():
		return errReopen // only an attach by offset can tell a repeat from a number used again
	case old:
		return nil
	case f.short && event.SequenceNumber > expected:
		return errReopen // if the SDK dropped an event, a new link meets it alone and reports it
	case expected >= 0 && event.SequenceNumber > expected:
		if err := f.explainGap(expected, event.SequenceNumber); err != nil {
			return err
		}
	}
	if !f.advanced.Load() {
		f.advanced.Store(true)
		c.noteDelivering(event.SequenceNumber)
	}
	return nil
}

// checkStart compares where the link began with where it should have. If the
// position's offset and sequence number disagree, reading starts at the earlier.
func (f *feed) checkStart(first *broker.Event) error {
	c, t := f.client, &f.client.terminus
	began, want := first.SequenceNumber-1, f.link.Sequence
	if first.Offset == f.link.Offset {
		began++ // a replay
	}
	c.mu.Lock()
	if f.ctx.Err() != nil {
		c.mu.Unlock()
		return nil
	}
	c.health.noteFirstEvent()
	var err error
	disagree := false
	switch {
	case f.link.Offset == "":
		disagree, t.byOffset = first.SequenceNumber <= t.byOffset && began >= want, -1
	case want < 0:
		t.pass(records.Position{Offset: f.link.Offset, SequenceNumber: began})
	case began < want && t.received != t.start:
		err = errRewound
	case began < want:
		*t = newTerminus(records.Position{Offset: f.link.Offset, SequenceNumber: began})
		c.superseded, disagree = true, true
	case began > want && t.received == t.start:
		// The numbers between may be unused or expired, or the offset may be wrong.
		t.bySequence, t.byOffset, err = true, began, errReopen
	}
	c.mu.Unlock()
	if disagree {
		c.report(fmt.Errorf("the position names sequence number %d, but its offset leads elsewhere; reading from %d", want, min(began, want)+1))
		c.log.Warn("the checkpoint's offset and sequence number disagree, as after an edit or a forced geo failover; starting at the earlier",
			zap.Int64("sequence", want), zap.Int64("from", min(began, want)+1))
	}
	return err
}

// explainGap tells expiry, which loses events, from compaction, which leaves gaps
// all the time and so is asked about only once a probe interval.
func (f *feed) explainGap(expected, next int64) error {
	c := f.client
	if time.Since(f.gapProbed) < c.config.Timings.Probe {
		return nil
	}
	end, err := c.probe(f.ctx)
	if err != nil {
		return err
	}
	if end.First <= expected {
		f.gapProbed = time.Now()
		return nil
	}
	return c.expired(expected, next)
}

// expired reports that the events from one sequence number up to another expired
// unread. It returns a CheckpointError if that stops the partition.
func (c *Client) expired(from, before int64) error {
	c.mu.Lock()
	from = max(from, c.through()+1)
	c.mu.Unlock()
	missed := before - from
	if missed <= 0 {
		return nil
	}
	refusal := c.refusal(ErrEventsExpired, fmt.Sprintf("%d events, from sequence number %d", missed, from))
	refusal.Missed = missed
	if c.config.FailOnExpired {
		return refusal
	}
	c.config.Metrics.Missed(c.config.Partition, missed)
	c.log.Error("events expired before they were read; going on from the oldest", zap.Int64("missed", missed), zap.Int64("from", from))
	c.report(fmt.Errorf("%w: %s", ErrEventsExpired, refusal.detail))
	return nil
}
