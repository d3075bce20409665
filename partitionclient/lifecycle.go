package partitionclient

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

const everything = math.MaxInt64

// run is the whole tenure. Handoff, Shutdown, Close and loss all end it by
// stopping c.live, and share what follows.
func (c *Client) run() {
	defer close(c.done)
	defer context.AfterFunc(c.config.Lease.Alive(), func() { _ = c.lose("this member was expelled") })()

	var helpers sync.WaitGroup
	if c.begin() {
		helpers.Go(c.read)
		helpers.Go(c.watch)
		helpers.Go(c.saveOnTimer)
	}
	<-c.live.Done()
	reason := context.Cause(c.live)
	c.mu.Lock()
	c.terminus.discard()
	c.mu.Unlock()

	c.awaitWork(reason)
	c.endWork(reason)
	helpers.Wait()
	unsaved := c.saveFinal()

	// Taking the turn after this proves that no write is in flight or will begin.
	c.disown(reason)
	_ = c.writing.Take(context.Background()) // cannot fail
	c.writing.Yield()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcome = tenure.Outcome{
		Reason: reason, Checkpoint: c.stored.Position, Unsaved: errors.Join(unsaved, c.unsaved),
		Progressed: c.terminus.worked,
	}
}

// begin fences the checkpoint and finds the start, for as long as that takes. It
// reports whether there is anything to read.
func (c *Client) begin() bool {
	var eviction sync.WaitGroup
	evicting, stopEvicting := context.WithCancel(c.live)
	defer eviction.Wait()
	defer stopEvicting()
	evict := sync.OnceFunc(func() { eviction.Go(func() { c.evict(evicting) }) })

	for backoff := c.backoff(); ; {
		if _, ok := c.awaitTerm(); !ok {
			return false
		}
		err := c.findStart()
		if refusal, refused := errors.AsType[*CheckpointError](err); refused {
			c.refuse(refusal)
			close(c.ready)
			return false
		}
		if c.live.Err() != nil {
			return false
		}
		if err == nil {
			close(c.ready)
			return true
		}
		if errors.Is(err, errContended) {
			evict()
		}
		c.noteTrouble("could not start the partition; retrying", err, !errors.Is(err, errNotYet))
		if !backoff.Wait(c.live) {
			return false
		}
	}
}

func (c *Client) findStart() error {
	if err := c.settleDoubt(c.live); err != nil {
		return err
	}
	if err := c.config.Prepare(c.live); err != nil {
		return err
	}
	hub, err := c.config.Broker.Hub(c.live)
	if err != nil {
		hub.Created = time.Time{} // the last known hub may be gone
	}
	checkpoint, err := c.fence(c.live, hub)
	if err != nil {
		return err
	}
	start := checkpoint.Position
	if c.config.Resume != nil {
		if start, err = c.askResumeSource(start); err != nil {
			return fmt.Errorf("resume source: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.terminus = newTerminus(start)
	if start == records.Beginning {
		c.terminus.startTime, c.terminus.fromZero = checkpoint.StartTime, checkpoint.FromZero
	}
	c.created, c.superseded = checkpoint.HubCreated, start.SequenceNumber < checkpoint.SequenceNumber
	c.health.trouble, c.health.unused = c.previousRefusal(), checkpoint.Unused
	return nil
}

// previousRefusal is the last tenure's CheckpointError, if it had one. It counts as
// this one's trouble until a link works, or readiness would flap with each attempt.
func (c *Client) previousRefusal() error {
	if refusal, refused := errors.AsType[*CheckpointError](c.config.Previous.Reason); refused {
		return refusal
	}
	return nil
}

func (c *Client) backoff() retry.Backoff {
	return retry.Backoff{First: c.config.Timings.FirstBackoff(), Max: c.config.Timings.Heartbeat}
}

// awaitTerm waits out a pause, and returns a context that ends at the next one.
func (c *Client) awaitTerm() (context.Context, bool) {
	for c.live.Err() == nil {
		term, resumed := c.config.Lease.Term()
		if term.Err() == nil {
			return term, true
		}
		select {
		case <-resumed:
		case <-c.live.Done():
		}
	}
	return nil, false
}

// lose ends the tenure without a further write, and returns the reason.
func (c *Client) lose(why string) error {
	err := fmt.Errorf("%w: %s", ErrOwnershipLost, why)
	if c.owned.Err() == nil {
		c.log.Warn("the partition is lost", zap.String("cause", why))
	}
	c.stop(err)
	c.disown(err)
	return err
}

// refuse ends the tenure on a checkpoint that a person must look at.
func (c *Client) refuse(err *CheckpointError) {
	if c.config.Spacing.Due(c.config.Partition + err.Cause.Error()) {
		c.log.Error("the partition cannot be resumed", zap.Error(err))
	}
	c.report(err)
	c.stop(err)
}

// endFor ends the tenure for a reason of the client's own.
func (c *Client) endFor(reason error) {
	if refusal, refused := errors.AsType[*CheckpointError](reason); refused {
		c.refuse(refusal)
		return
	}
	c.log.Warn("starting a new tenure", zap.Error(reason))
	c.stop(reason)
}

// awaitWork waits until the application is done with what it was given, and no longer.
func (c *Client) awaitWork(reason error) {
	draining, cancel := context.WithTimeout(c.owned, c.config.Timings.DrainTimeout)
	defer cancel()
	slow := time.NewTimer(c.config.Timings.SlowWork())
	defer slow.Stop()
	for waiting := true; waiting; {
		if c.workDone() {
			return
		}
		select {
		case <-c.finished:
		case <-slow.C:
			c.mu.Lock()
			next := c.terminus.marked.SequenceNumber + 1
			c.mu.Unlock()
			c.log.Warn("still waiting for work in hand: an event is neither finished nor marked", zap.Int64("sequence", next), zap.NamedError("reason", reason))
		case <-c.config.Hurry:
			waiting = false
		case <-draining.Done():
			waiting = false
		}
	}
	if c.owned.Err() != nil || c.workDone() {
		return
	}
	c.log.Warn("stopped waiting for work in hand; the next owner repeats the events that are not marked")

	// A handler that heeds its context gets a moment to return, so that the end
	// hook still comes before the release.
	c.endWork(reason)
	c.mu.Lock()
	handler := c.handler
	c.mu.Unlock()
	if handler == nil {
		return
	}
	grace, cancelGrace := context.WithTimeout(c.owned, c.config.Timings.HandlerGrace())
	defer cancelGrace()
	for waiting := true; waiting && !c.workDone(); {
		waiting = retry.SleepOrWake(grace, time.Second, c.finished)
	}
	if handler.Flushes && !c.workDone() {
		c.unmark(errors.New("OnEnd did not finish in time"))
	}
}

// unmark gives up the marks that are not yet saved.
func (c *Client) unmark(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.markUnsaved() {
		c.unsaved = c.notSaved(why)
	}
	c.terminus.marked = c.terminus.start
}

func (c *Client) workDone() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed || c.handler == nil && !c.terminus.inHand()
}

func (c *Client) saveOnTimer() {
	for retry.Sleep(c.work, c.config.Timings.Checkpoint) {
		c.mu.Lock()
		flushing := c.live.Err() != nil && c.handler != nil && c.handler.Flushes
		c.mu.Unlock()
		if c.config.Lease.Held() && !flushing {
			_ = c.save(c.work, everything) // save reports it, and the next tick tries again
		}
	}
}

// saveFinal saves the last mark. A handoff keeps trying through an outage,
// because releasing sooner would repeat events. A shutdown cannot wait that long.
func (c *Client) saveFinal() error {
	began := time.Now()
	heldSince := began
	term, _ := c.config.Lease.Term()
	for backoff := c.backoff(); ; {
		err := c.save(context.Background(), everything)
		if err == nil {
			return nil
		}
		if term.Err() != nil {
			heldSince = time.Now()
			term, _ = c.config.Lease.Term()
		}
		limit, since := c.config.Timings.HandoffSave(), heldSince
		if retry.Closed(c.config.Shutdown) {
			limit, since = c.config.Timings.ShutdownSave(), began
		}
		if c.owned.Err() != nil {
			return err
		}
		if time.Since(since) >= limit || retry.Closed(c.config.Hurry) {
			c.log.Error("the final checkpoint was not saved; the next owner repeats events", zap.Error(err))
			return err
		}
		retry.Sleep(c.owned, min(backoff.Next(), c.config.Timings.FinalRetry()))
	}
}
