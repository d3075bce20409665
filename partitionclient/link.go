package partitionclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// Why the client dropped its own link.
var (
	errPaused  = errors.New("the lease ran out")
	errDoubted = errors.New("the ownership is in doubt")
	errBlind   = errors.New("the link is silent, and the partition's end cannot be read")
	errMute    = errors.New("the link is silent although the partition has new events")
)

// setupRefusals is how many refusals in a row show a wrong setting, not a blip.
// They take over a second at the default timings.
const setupRefusals = 6

// read keeps one link at a time feeding the buffer, until delivery stops.
func (c *Client) read() {
	backoff := c.backoff()
	atOnce, refusals := true, 0
	for {
		term, ok := c.awaitTerm()
		if !ok {
			return
		}
		began := time.Now()
		received, err := c.attach(term)
		if c.live.Err() != nil {
			return
		}
		if errors.Is(err, errPaused) || errors.Is(err, errDoubted) || errors.Is(err, errBlind) {
			continue
		}
		lasted := time.Since(began) >= c.settleTime()
		if refusal, refused := errors.AsType[*CheckpointError](c.diagnose(err)); refused {
			c.refuse(refusal)
			return
		}
		if refusals++; !broker.IsSetup(err) {
			refusals = 0
		} else if refusals >= setupRefusals {
			c.config.Refused(err)
		}
		// Two readers with one owner level would take the link from each other
		// as fast as they can, so a steal never resets the backoff by itself.
		stolen := errors.Is(err, broker.ErrStolen)
		if lasted || received && !stolen {
			backoff.Reset()
			atOnce = !stolen
		}
		if !atOnce {
			retry.SleepOrWake(c.live, backoff.Next(), c.doubted)
		}
		atOnce = false
	}
}

// settleTime is how long a link must last to count as sound when no event shows it.
func (c *Client) settleTime() time.Duration { return c.config.MaxRetryDelay / 5 }

// attach runs one link. It reports whether any event arrived, and why the link ended.
func (c *Client) attach(term context.Context) (bool, error) {
	if err := c.settleDoubt(); err != nil {
		return false, err
	}
	if err := c.askHub(c.live); err != nil {
		return false, err
	}

	ctx, drop := context.WithCancelCause(c.live)
	defer drop(nil)
	if term.Err() != nil {
		return false, errPaused
	}
	defer context.AfterFunc(term, func() { drop(errPaused) })()

	c.mu.Lock()
	if c.doubt {
		drop(errDoubted)
	}
	link, expected := c.terminus.link(), c.terminus.expected()
	c.dropLink, c.health.attached, c.health.linkReceived = drop, time.Now(), false
	c.mu.Unlock()
	link.Partition, link.Prefetch, link.OwnerLevel = c.config.Partition, c.config.Prefetch, c.ownerLevel()

	link.Attached = func(again bool) error {
		if again {
			c.config.Metrics.LinkRecovered("lost")
			c.log.Info("the link was detached, and has reattached")
			retry.Sleep(ctx, broker.HubReuse) // so that the answer is from after the detach
		}
		return c.askHub(ctx)
	}

	feed := feed{client: c, ctx: ctx, drop: drop, expected: expected}
	drop(c.config.Broker.Stream(ctx, link, feed.accept))

	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLink = nil
	return c.health.linkReceived, context.Cause(ctx)
}

func (c *Client) ownerLevel() int64 {
	if c.config.OwnerLevel != nil {
		return *c.config.OwnerLevel
	}
	return c.config.Epoch
}

// evict holds a link that delivers nothing until ctx ends. An official processor
// goes on reading and checkpointing a partition that it has lost until its link is
// taken, and can do so too fast for the fence to get in.
func (c *Client) evict(ctx context.Context) {
	link := broker.Link{Partition: c.config.Partition, Sequence: -1, Prefetch: 1, OwnerLevel: c.ownerLevel()}
	for backoff := c.backoff(); backoff.Wait(ctx); {
		err := c.config.Broker.Stream(ctx, link, func([]*broker.Event) (int64, bool) {
			<-ctx.Done()
			return 0, false
		})
		c.log.Debug("the link that evicts another writer ended", zap.Error(err))
	}
}

// askHub checks that the hub is still the checkpoint's. A position means nothing
// in a recreated hub, and a link would not say so. Where the broker does not
// answer, the last known description will do until it does.
func (c *Client) askHub(ctx context.Context) error {
	hub, _ := c.config.Broker.Hub(ctx)
	return c.checkHub(hub)
}

func (c *Client) checkHub(hub broker.Hub) error {
	c.mu.Lock()
	stored := c.stored
	c.mu.Unlock()
	if hub.Replaces(stored.HubCreated) {
		return c.recreated(stored, hub)
	}
	return nil
}

// diagnose reports a link's failure and prepares the next attempt. It returns a
// CheckpointError if there should be none.
func (c *Client) diagnose(err error) error {
	if _, refused := errors.AsType[*CheckpointError](err); refused {
		return err
	}
	reason, message := "lost", "the link failed; reattaching"
	switch {
	case errors.Is(err, broker.ErrStolen):
		c.raiseDoubt()
		if confirmErr := c.settleDoubt(); confirmErr != nil {
			if c.live.Err() == nil {
				c.noteTrouble("the link was taken, and the store cannot say by whom", confirmErr)
			}
			return nil
		}
		reason, message = "stolen", "an outside reader holds the partition; backing off until it leaves"
		err = fmt.Errorf("this instance owns the partition, so the other reader is probably a tool or a second fleet on the same consumer group with another checkpoint container: %w", err)
	case errors.Is(err, broker.ErrUndecodable):
		c.mu.Lock()
		next := c.terminus.received.SequenceNumber + 1
		c.mu.Unlock()
		message = "an event cannot be decoded, and nothing is skipped"
		err = fmt.Errorf("to skip event %d, stop the fleet and run `baton reset --partition %s --to sequence:%d --execute`: %w", next, c.config.Partition, next+1, err)
	case errors.Is(err, errMute):
		reason, message = "mute", "the link went mute; reattaching"
	case errors.Is(err, broker.ErrOffsetRetired), errors.Is(err, broker.ErrPosition):
		reason, message = "position", "the position was refused; reattaching by sequence number"
		if err := c.abandonOffset(err); err != nil {
			if _, refused := errors.AsType[*CheckpointError](err); refused {
				return err
			}
			message = "the position was refused, and the partition's end is unknown"
		}
	}
	c.config.Metrics.LinkRecovered(reason)
	c.noteTrouble(message, err)
	return nil
}

// abandonOffset falls back from a refused offset to the sequence number, which
// names the same event, or without one to the oldest event. Neither can skip any.
func (c *Client) abandonOffset(refusal error) error {
	c.mu.Lock()
	link := c.terminus.link()
	c.mu.Unlock()
	if err := c.checkWithinEnd(c.live, link.Sequence); err != nil {
		return err
	}
	if link.Offset != "" && link.Sequence < 0 && errors.Is(refusal, broker.ErrPosition) {
		return c.refusal(ErrBadCheckpoint, fmt.Sprintf("the event hub refuses offset %.40q, and there is no sequence number", link.Offset))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminus.bySequence = true
	return nil
}

// raiseDoubt takes back the buffer and the link until the store confirms the ownership.
func (c *Client) raiseDoubt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doubt = true
	c.terminus.discard()
	if c.dropLink != nil {
		c.dropLink(errDoubted)
	}
}

func (c *Client) settleDoubt() error {
	c.mu.Lock()
	doubt := c.doubt
	c.doubt = false
	c.mu.Unlock()
	if !doubt {
		return nil
	}
	err := c.confirm(c.live)
	if err != nil {
		c.raiseDoubt()
	}
	return err
}

// feed moves one link's events into the buffer.
type feed struct {
	client    *Client
	ctx       context.Context
	drop      context.CancelCauseFunc
	expected  int64 // the next sequence number; -1 if unknown
	gapProbed time.Time
}

// accept is the link's broker.Sink. It blocks while the buffer is full, so the
// link's credit runs out and memory stays bounded.
func (f *feed) accept(events []*broker.Event) (int64, bool) {
	c := f.client
	for _, event := range events {
		if f.expected >= 0 && event.SequenceNumber > f.expected {
			if err := f.explainGap(event.SequenceNumber); err != nil {
				f.drop(err)
				return 0, false
			}
		}
		f.expected = max(f.expected, event.SequenceNumber+1)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// Checked under the lock: a link that has been dropped must not touch the terminus.
	if f.ctx.Err() != nil {
		return 0, false
	}
	for _, event := range events {
		c.terminus.receive(event)
	}
	if !c.health.linkReceived {
		c.health.linkReceived = true
		c.config.Proven()
		if c.health.trouble != nil {
			c.health.trouble = nil
			c.log.Info("the link is delivering again")
		}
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

// explainGap tells expiry, which loses events, from compaction, which leaves gaps
// all the time and so is asked about only once a probe interval.
func (f *feed) explainGap(next int64) error {
	c := f.client
	if time.Since(f.gapProbed) < c.config.ProbeInterval {
		return nil
	}
	end, err := c.probe(f.ctx)
	if err != nil {
		return err
	}
	if end.First <= f.expected {
		f.gapProbed = time.Now()
		return nil
	}
	missed := next - f.expected
	refusal := c.refusal(ErrEventsExpired, fmt.Sprintf("%d events, from sequence number %d", missed, f.expected))
	refusal.Missed = missed
	if c.config.FailOnExpired {
		return refusal
	}
	c.config.Metrics.Missed(c.config.Partition, missed)
	c.log.Error("events expired before they were read; going on from the oldest", zap.Int64("missed", missed), zap.Int64("from", f.expected))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.lastError = fmt.Errorf("%w: %s", ErrEventsExpired, refusal.detail)
	return nil
}
