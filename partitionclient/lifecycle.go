package partitionclient

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

var errCutShort = errors.New("work in hand did not finish in time")

// run takes the tenure through its stages. Handoff, Shutdown, Close and loss all
// stop delivery, and share what follows.
func (c *Client) run() {
	defer close(c.done)
	defer c.env.Budget.Join(c.buffer.used)()
	defer context.AfterFunc(c.env.Lease.Alive(), func() { _ = c.gate.lose("this member was expelled") })()

	var helpers sync.WaitGroup
	if c.begin() {
		helpers.Go(c.linker.read)
		helpers.Go(c.linker.watch)
		helpers.Go(c.saveOnTimer)
	}
	<-c.gate.live.Done()
	reason := context.Cause(c.gate.live)
	c.buffer.recall()
	cutShort := c.awaitWork(reason)

	c.gate.step(saving, reason)
	helpers.Wait()
	unsaved := c.saveFinal()

	c.gate.step(over, reason)
	c.checkpointer.awaitWrites()
	checkpoint, _, givenUp := c.checkpointer.status()
	c.outcome = tenure.Outcome{Reason: reason, Checkpoint: checkpoint, Unsaved: errors.Join(unsaved, givenUp), Progressed: c.buffer.place().worked}
	if why, last := cmp.Or(c.outcome.Unsaved, cutShort), c.buffer.place().delivered.SequenceNumber; why != nil && last > checkpoint.SequenceNumber {
		c.outcome.Repeat = records.Repeat{Through: last, Why: tenure.Public(why)}
	}
}

// begin fences the checkpoint and finds the start, for as long as that takes. It
// reports whether there is anything to read.
func (c *Client) begin() bool {
	var eviction sync.WaitGroup
	evicting, stopEvicting := context.WithCancel(c.gate.live)
	defer eviction.Wait()
	defer stopEvicting()
	evict := sync.OnceFunc(func() { eviction.Go(func() { c.linker.evict(evicting) }) })

	for backoff := c.env.backoff(); ; {
		if _, ok := c.gate.awaitTerm(c.gate.live); !ok {
			return false
		}
		err := c.findStart()
		if _, refused := errors.AsType[*CheckpointError](err); refused {
			c.gate.endFor(err)
			close(c.ready)
			return false
		}
		if err == nil && c.gate.step(reading, nil) {
			close(c.ready)
			return true
		}
		if c.gate.live.Err() != nil {
			return false
		}
		if errors.Is(err, errContended) {
			evict()
		}
		c.linker.noteTrouble("could not start the partition; retrying", err, !errors.Is(err, errNotYet))
		backoff.Wait(c.gate.live)
	}
}

func (c *Client) findStart() error {
	if err := c.gate.settleDoubt(c.gate.live); err != nil {
		return err
	}
	if err := c.checkpointer.evictFormer(c.gate.live); err != nil {
		return err
	}
	if err := c.env.Prepare(c.gate.live); err != nil {
		return err
	}
	hub, hubErr := c.env.Broker.Hub(c.gate.live)
	if hubErr != nil {
		hub.Created = time.Time{} // the last known hub may be gone
	}
	var written time.Time
	checkpoint, err := c.checkpointer.fence(c.gate.live, hub, func(ctx context.Context, found records.Checkpoint, hub broker.Hub) error {
		// Only its age dates an official processor's checkpoint, and the fence renews that.
		if written = (time.Time{}); found.Exists() && found.Epoch == 0 {
			if written = found.Modified.Add(records.ClockGrain); hubErr != nil {
				return hubErr
			}
		}
		return c.linker.vet(ctx, found, hub)
	})
	if err != nil {
		return err
	}
	start := checkpoint.Position
	if c.env.Resume != nil {
		if start, err = c.askResumeSource(start); err != nil {
			return err
		}
	}
	c.buffer.update(func(t *terminus) { t.begin(start, checkpoint, written) })
	c.linker.resetTrouble()
	return nil
}

// awaitWork waits until the application is done with what it was given, and no longer.
// A handler is done when it closes the client, which ends the right to mark.
// It returns errCutShort if it gave up.
func (c *Client) awaitWork(reason error) error {
	patience, cancel := context.WithTimeout(c.gate.work, c.env.Timings.DrainTimeout)
	defer cancel()
	slow := time.NewTimer(c.env.Timings.SlowWork())
	defer slow.Stop()
	handler := c.buffer.place().handler
	busy := func() bool { return handler != nil || c.buffer.place().inHand() }
	for patience.Err() == nil && busy() {
		select {
		case <-c.buffer.finished:
			slow.Reset(c.env.Timings.SlowWork())
		case <-slow.C:
			c.warnOfWork(reason)
		case <-c.env.Hurry:
			cancel()
		case <-patience.Done():
		}
	}
	if !busy() || !c.gate.step(overdue, reason) {
		return nil
	}
	c.env.Logger.Warn("stopped waiting for work in hand; the next owner repeats the events that are not marked")
	if handler == nil {
		return errCutShort
	}
	// A handler that heeds its context gets a moment to return, so that the end
	// hook still comes before the release.
	retry.SleepOrWake(c.gate.owned, c.env.Timings.HandlerGrace(), c.closed)
	if handler.Flushes && c.gate.step(saving, reason) { // unless Close has
		c.checkpointer.unmark(errors.New("OnEnd did not finish in time"))
	}
	return errCutShort
}

func (c *Client) warnOfWork(reason error) {
	const waiting = "still waiting for work in hand: "
	if at, why := c.buffer.place(), zap.NamedError("reason", reason); at.inHand() {
		c.env.Logger.Warn(waiting+"an event is neither finished nor marked", zap.Int64("sequence", at.marked.SequenceNumber+1), why)
	} else if at.handler != nil {
		c.env.Logger.Warn(waiting+"OnStart or OnEnd has not returned", why)
	}
}

func (c *Client) saveOnTimer() {
	for retry.SleepOrWake(c.gate.work, c.env.Timings.Checkpoint, c.linker.saveNow) {
		handler := c.buffer.place().handler
		flushing := c.gate.live.Err() != nil && handler != nil && handler.Flushes
		if c.env.Lease.Held() && !flushing {
			if c.buffer.place().commits() {
				c.checkpointer.verify(c.gate.work)
			}
			_ = c.checkpointer.save(c.gate.work, everything) // save reports it, and the next tick tries again
		}
	}
}

// saveFinal saves the last mark. A handoff keeps trying through an outage,
// because releasing sooner would repeat events. A shutdown cannot wait that long.
func (c *Client) saveFinal() error {
	began := time.Now()
	validSince := began
	term, _ := c.env.Lease.Term()
	for backoff := c.env.backoff(); ; {
		err := c.checkpointer.save(context.Background(), everything)
		if err == nil || c.gate.owned.Err() != nil {
			return err
		}
		if term.Err() != nil {
			validSince = time.Now()
			term, _ = c.env.Lease.Term()
		}
		limit, since := c.env.Timings.HandoffSave(), validSince
		if retry.Closed(c.env.Shutdown) {
			limit, since = c.env.Timings.ShutdownSave(), began
		}
		if time.Since(since) >= limit || retry.Closed(c.env.Hurry) {
			c.env.Logger.Error("the final checkpoint was not saved; the next owner repeats events", zap.Error(err))
			return err
		}
		retry.Sleep(c.gate.owned, min(backoff.Next(), c.env.Timings.FinalRetry()))
	}
}
