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
	errReopen = errors.New("the link is to be opened anew")
	errMute   = errors.New("the link is silent although the partition has new events")
)

// setupRefusals is how many refusals in a row show a wrong setting, not a blip.
// They take over a second at the default timings.
const setupRefusals = 6

// linkEnd is how a link went.
type linkEnd struct {
	link broker.Link
	err  error
	// begun says that it brought an event, advanced a new one, and lasted that it
	// stayed attached for a while.
	begun, advanced, lasted bool
}

// read keeps one link at a time feeding the buffer, until delivery stops.
func (c *Client) read() {
	backoff := c.backoff()
	atOnce, refusals := true, 0
	for first := true; ; first = false {
		term, ok := c.awaitTerm()
		if !ok {
			return
		}
		end := c.attach(term, first)
		if c.live.Err() != nil {
			return
		}
		if errors.Is(end.err, errReopen) {
			continue
		}
		if err := c.diagnose(end); err != nil {
			c.endFor(err)
			return
		}
		if refusals++; !broker.IsSetup(end.err) {
			refusals = 0
		} else if refusals >= setupRefusals {
			c.config.Refused(end.err)
		}
		// Two readers with one owner level would take the link from each other
		// as fast as they can, so a steal never resets the backoff by itself.
		stolen := errors.Is(end.err, broker.ErrStolen)
		if end.lasted || end.advanced && !stolen {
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
func (c *Client) settleTime() time.Duration { return c.config.Timings.LinkSettle() }

// attach runs one link. The hub has just been checked before a tenure's first.
func (c *Client) attach(term context.Context, first bool) (end linkEnd) {
	if end.err = c.settleDoubt(c.live); end.err == nil && !first {
		_, end.err = c.askHub(c.live)
	}
	if end.err != nil {
		return end
	}

	ctx, drop := context.WithCancelCause(c.live)
	defer drop(nil)
	if term.Err() != nil {
		return linkEnd{err: errReopen}
	}
	defer context.AfterFunc(term, func() { drop(errReopen) })()

	h := &c.health
	c.mu.Lock()
	if c.doubt.Load() {
		drop(errReopen)
	}
	link := c.terminus.link()
	link.Partition, link.Prefetch, link.OwnerLevel = c.config.Partition, c.config.Prefetch, c.ownerLevel()
	link.Replay = h.replay && !h.cannotReplay
	c.dropLink, h.level, h.replay = drop, link.OwnerLevel, false
	c.mu.Unlock()

	lasted := false // guarded by c.mu
	noteClosed := func() {
		lasted = lasted || !h.opened.IsZero() && time.Since(h.opened) >= c.settleTime()
		h.opened, h.firstEvent = time.Time{}, time.Time{}
	}
	link.Open = func(open bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if ctx.Err() == nil && open {
			h.noteOpen()
		} else if ctx.Err() == nil {
			noteClosed()
		}
	}
	link.Attached = func(again bool) error { return c.attached(ctx, again) }

	feed := &feed{client: c, link: link, ctx: ctx, drop: drop}
	link.Short = func() { feed.short = true }
	drop(c.config.Broker.Stream(ctx, link, feed.accept))

	c.mu.Lock()
	defer c.mu.Unlock()
	noteClosed()
	c.dropLink = nil
	return linkEnd{link: link, err: context.Cause(ctx), begun: feed.begun.Load(), advanced: feed.advanced.Load(), lasted: lasted}
}

// attached comes before the first events after an attach, the SDK's own included.
func (c *Client) attached(ctx context.Context, again bool) error {
	if again {
		c.config.Metrics.LinkRecovered("lost")
		c.log.Info("the link was detached, and has reattached")
		retry.Sleep(ctx, broker.HubReuse) // so that the answer is from after the detach
	}
	hub, err := c.askHub(ctx)
	if err == nil && again && hub.GeoReplicated {
		return errReopen // the SDK goes on by sequence number, which a failover may have used again
	}
	return err
}

// reopen drops the link, if there is one, for a new one. The caller holds c.mu.
func (c *Client) reopen() {
	if c.dropLink != nil {
		c.dropLink(errReopen)
	}
}

// fencingLevel is the owner level that keeps other readers out.
func (c *Client) fencingLevel() int64 {
	if c.config.OwnerLevel != nil {
		return *c.config.OwnerLevel
	}
	return c.config.Epoch
}

// ownerLevel is zero, as an official processor's, while one needs that to join.
// The caller holds c.mu.
func (c *Client) ownerLevel() int64 {
	if c.config.OwnerLevel == nil && c.config.Lease.Yields() && !time.Now().Before(c.health.fenceUntil) {
		return 0
	}
	return c.fencingLevel()
}

func (c *Client) checkLevel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.health.level != c.ownerLevel() {
		c.reopen()
	}
}

// evict holds a link that delivers nothing until ctx ends. An official processor
// goes on reading and checkpointing a partition that it has lost until its link is
// taken, and can do so too fast for the fence to get in.
func (c *Client) evict(ctx context.Context) {
	link := broker.Link{Partition: c.config.Partition, Sequence: -1, Prefetch: 1, OwnerLevel: c.fencingLevel()}
	for backoff := c.backoff(); backoff.Wait(ctx); {
		err := c.config.Broker.Stream(ctx, link, func([]*broker.Event) (int64, bool) {
			<-ctx.Done()
			return 0, false
		})
		c.log.Debug("the link that evicts another writer ended", zap.Error(err))
	}
}

// diagnose reports a link's failure and prepares the next attempt. It returns an
// error if the tenure should end with that.
func (c *Client) diagnose(end linkEnd) error {
	err := end.err
	if errors.Is(err, ErrClosed) {
		return err
	}
	reason, message, cutOff := "lost", "the link failed; reattaching", false
	switch {
	case errors.Is(err, broker.ErrStolen):
		c.raiseDoubt()
		if confirmErr := c.settleDoubt(c.live); confirmErr != nil {
			if c.live.Err() == nil {
				c.noteTrouble("the link was taken, and the store cannot say by whom", confirmErr, true)
			}
			return nil
		}
		if end.link.OwnerLevel != c.fencingLevel() {
			// Yielding let in a reader that does not own the partition.
			c.mu.Lock()
			defer c.mu.Unlock()
			c.health.fenceUntil = time.Now().Add(c.config.Timings.Probe)
			return nil
		}
		reason, message = "stolen", "an outside reader holds the partition; backing off until it leaves"
		err = fmt.Errorf("this instance owns the partition, so the other reader is probably a tool or a second fleet on the same consumer group with another checkpoint container: %w", err)
	case errors.Is(err, broker.ErrUndecodable) && end.link.Replay && !end.begun:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.health.cannotReplay = true // the position is at an event that was skipped
		return nil
	case errors.Is(err, broker.ErrUndecodable):
		message, err = "an event cannot be decoded, and nothing is skipped", c.nameUndecodable(err)
	case errors.Is(err, errMute):
		reason, message = "mute", "the link went mute; reattaching"
	case errors.Is(err, broker.ErrOffsetRetired), errors.Is(err, broker.ErrPosition):
		reason, message = "position", "the position was refused; reattaching by sequence number"
		if end.begun {
			// It was the SDK's own reattach, by sequence number.
			reason, message = "lost", "the link failed; reattaching"
		} else if err := c.abandonOffset(end); errors.Is(err, ErrClosed) {
			return err
		} else if err != nil {
			message = "the position was refused, and the partition's end is unknown"
		}
	default:
		cutOff = true
	}
	c.config.Metrics.LinkRecovered(reason)
	c.noteTrouble(message, err, cutOff)
	return nil
}

// abandonOffset falls back from a refused offset to the sequence number, which
// names the same event unless a geo failover has used it again. A numeric offset
// on a hub that has become geo-replicated may fall back to the oldest event.
func (c *Client) abandonOffset(end linkEnd) error {
	hub, err := c.askHub(c.live)
	if err == nil {
		err = c.checkWithinEnd(c.live, end.link.Sequence)
	}
	c.mu.Lock()
	cut := c.health.cutShort && c.health.cut == c.terminus.received
	answered := c.terminus.received == c.terminus.start && c.terminus.start != c.stored.Position && c.config.Resume != nil
	c.mu.Unlock()
	if refusal, refused := errors.AsType[*CheckpointError](err); refused && answered {
		refusal.remedy = "mend the position that the ResumeSource returns"
	}
	refused := fmt.Sprintf("the event hub refuses offset %.40q", end.link.Offset)
	retired := hub.GeoReplicated && errors.Is(end.err, broker.ErrOffsetRetired)
	switch {
	case err != nil:
		return err
	case end.link.Offset == "" || retired:
	case end.link.Sequence < 0:
		return c.refusal(ErrBadCheckpoint, refused+", and there is no sequence number")
	case hub.GeoReplicated || cut:
		return c.refusal(ErrBadCheckpoint, refused+", and a forced geo failover may have given its sequence number to another event")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminus.bySequence = true
	return nil
}
