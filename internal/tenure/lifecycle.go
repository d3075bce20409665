package tenure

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
)

var errCutShort = errors.New("work in hand did not finish in time")

// run takes the tenure through its stages. Handoff, Shutdown, Close and loss all
// stop delivery, and share what follows.
func (t *Tenure) run() {
	defer close(t.done)
	t.env.Log.Info("claimed the partition")
	t.env.Metrics.Claimed(t.env.Partition)
	defer t.env.Budget.Join(t.buffer.used)()
	defer context.AfterFunc(t.env.Lease.Alive(), func() { _ = t.gate.lose("this member was expelled") })()

	var helpers sync.WaitGroup
	if t.begin() {
		helpers.Go(t.linker.read)
		helpers.Go(t.linker.watch)
		helpers.Go(t.saveOnTimer)
		if t.env.Until != nil {
			helpers.Go(t.stopAtCutoff)
		}
	}
	<-t.gate.live.Done()
	reason, deadline := context.Cause(t.gate.live), time.Now().Add(t.env.Timings.DrainTimeout)
	t.buffer.recall()
	cutShort := t.awaitWork(reason)

	t.gate.step(saving, reason)
	helpers.Wait()
	unsaved := t.saveFinal()

	owned := t.gate.owned.Err() == nil
	t.gate.step(over, reason)
	t.checkpointer.awaitWrites()
	if close(t.saved); owned {
		t.awaitExit(deadline)
	}
	t.conclude(reason, unsaved, cutShort)
}

// conclude records how the tenure ended.
func (t *Tenure) conclude(reason, unsaved, cutShort error) {
	checkpoint, _ := t.checkpointer.status()
	at := t.buffer.positions()
	t.outcome = Outcome{Reason: reason, Checkpoint: checkpoint, Unsaved: unsaved, Finished: unsaved == nil && !at.inHand()}
	if !at.worked {
		t.outcome.Unmarked = t.env.Previous.Unmarked + 1
	}
	if why := cmp.Or(t.outcome.Unsaved, cutShort); why != nil && at.delivered.SequenceNumber > checkpoint.SequenceNumber {
		t.outcome.Repeat = records.Repeat{Through: at.delivered.SequenceNumber, Why: Public(why)}
	}
	t.env.known.note(checkpoint)
	t.env.Metrics.TenureEnded(reasonName(reason))
	t.env.Log.Info("the tenure ended", zap.String("reason", reasonName(reason)), zap.Int64("checkpoint", checkpoint.SequenceNumber))
}

// begin fences the checkpoint and finds the start, for as long as that takes. It
// reports whether there is anything to read.
func (t *Tenure) begin() bool {
	var eviction sync.WaitGroup
	evicting, stopEvicting := context.WithCancel(t.gate.live)
	defer eviction.Wait()
	defer stopEvicting()
	evict := sync.OnceFunc(func() { eviction.Go(func() { t.linker.evict(evicting) }) })

	for backoff := t.env.backoff(); ; {
		if _, ok := t.gate.awaitTerm(t.gate.live); !ok {
			return false
		}
		err := t.findStart()
		if IsRefusal(err) {
			t.gate.endFor(err)
			close(t.ready)
			return false
		}
		if err == nil && t.gate.step(reading, nil) {
			close(t.ready)
			return true
		}
		if t.gate.live.Err() != nil {
			return false
		}
		if errors.Is(err, errContended) {
			evict()
		}
		t.linker.noteTrouble("could not start the partition; retrying", err, !errors.Is(err, errNotYet))
		backoff.Wait(t.gate.live)
	}
}

func (t *Tenure) findStart() error {
	if err := t.gate.checkOwnership(t.gate.live); err != nil {
		return err
	}
	if err := t.checkpointer.evictFormer(t.gate.live); err != nil {
		return err
	}
	// The listing behind the claim may be older than a suspension.
	if suspended, err := t.env.group.Suspended(t.gate.live, t.env.Partition); suspended {
		t.gate.step(draining, ErrSuspended)
		return ErrSuspended
	} else if err != nil {
		return err
	}
	if err := t.env.ensurePinned(t.gate.live); err != nil {
		return err
	}
	hub, hubErr := t.env.Broker.Hub(t.gate.live)
	if hubErr != nil {
		hub.Created = time.Time{} // the last known hub may be gone
	}
	var written time.Time
	checkpoint, err := t.checkpointer.fence(t.gate.live, hub, func(ctx context.Context, found records.Checkpoint, hub broker.Hub) error {
		// Only its age dates an official processor's checkpoint, and the fence renews that.
		if written = (time.Time{}); found.Exists() && found.Epoch == 0 {
			if written = found.Modified.Add(records.ClockGrain); hubErr != nil {
				return hubErr
			}
		}
		return t.linker.checkResumable(ctx, found, hub)
	})
	if err != nil {
		return err
	}
	start := checkpoint.Position
	if t.env.Resume != nil {
		if start, err = t.askResumeSource(start); err != nil {
			return err
		}
	}
	t.buffer.update(func(at *cursor) { at.begin(start, checkpoint, written) })
	t.linker.resetTrouble()
	return nil
}

func (t *Tenure) askResumeSource(checkpoint records.Position) (records.Position, error) {
	answer, err := t.env.Resume(t.Attach(t.gate.live), t.env.Partition, checkpoint)
	switch {
	case err != nil || answer == checkpoint:
	case answer.SequenceNumber > 0 && answer == records.Position{SequenceNumber: checkpoint.SequenceNumber}:
		answer = checkpoint // only its offset can show a failover
	case answer.SequenceNumber != 0:
	case answer.Offset != "":
		answer.SequenceNumber = -1 // it may be unset, and the first event will show
	default:
		t.env.Log.Warn("the resume source returned the zero Position, which could mean no position or event 0; starting at the first event. Return partitionclient.BeforeFirst(), or an offset")
		answer = records.Beginning
	}
	return answer, err
}

// awaitWork waits until the application is done with what it was given, and no longer.
// A handler is done when it closes the client, which ends the right to mark.
// It returns errCutShort if it gave up.
func (t *Tenure) awaitWork(reason error) error {
	patience, cancel := context.WithTimeout(t.gate.work, t.env.Timings.DrainTimeout)
	defer cancel()
	// Work that goes on marking may take its time. Work that does not is logged after 3 s, by default.
	slowWork := t.env.Timings.DrainTimeout / 5
	slow := time.NewTimer(slowWork)
	defer slow.Stop()
	handler := t.buffer.positions().handler
	busy := func() bool { return handler != nil || t.buffer.positions().inHand() }
	for patience.Err() == nil && busy() {
		select {
		case <-t.buffer.finished:
			slow.Reset(slowWork)
		case <-slow.C:
			t.warnOfWork(reason)
		case <-t.env.Hurry:
			cancel()
		case <-patience.Done():
		}
	}
	if !busy() || !t.gate.step(saving, reason) {
		return nil
	}
	t.env.Log.Warn("stopped waiting for work in hand; the next owner repeats the events that are not marked")
	return errCutShort
}

// awaitExit lets a handler and its last hook return before the next owner can start. They have what
// is left of the drain timeout, and at least a moment, which is enough for a call that heeds its context.
func (t *Tenure) awaitExit(deadline time.Time) {
	handler := t.buffer.positions().handler
	if handler == nil {
		return
	}
	moment := min(250*time.Millisecond, t.env.Timings.DrainTimeout/10)
	select {
	case <-handler.Exited:
		return
	case <-t.env.Hurry:
	case <-time.After(time.Until(deadline) - moment):
	}
	select {
	case <-handler.Exited:
	case <-time.After(moment):
		t.env.Log.Warn("the partition is released although its handler or OnStop has not returned")
	}
}

func (t *Tenure) warnOfWork(reason error) {
	const waiting = "still waiting for work in hand: "
	if at, why := t.buffer.positions(), zap.NamedError("reason", reason); at.inHand() {
		t.env.Log.Warn(waiting+"an event is neither finished nor marked", zap.Int64("sequence", at.marked.SequenceNumber+1), why)
	} else if at.handler != nil {
		t.env.Log.Warn(waiting+"a hook has not returned", why)
	}
}

func (t *Tenure) saveOnTimer() {
	for retry.SleepOrWake(t.gate.work, t.env.Timings.Checkpoint, t.linker.saveNow) {
		if t.env.Lease.Valid() {
			if t.env.Committer != nil {
				t.checkpointer.verify(t.gate.work)
			}
			_ = t.checkpointer.save(t.gate.work, everything) // save reports it, and the next tick tries again
		}
	}
}

// saveFinal saves the last mark. A handoff keeps trying through an outage,
// because releasing sooner would repeat events. A shutdown cannot wait that long.
func (t *Tenure) saveFinal() error {
	began := time.Now()
	validSince := began
	term, _ := t.env.Lease.Term()
	for backoff := t.env.backoff(); ; {
		err := t.checkpointer.save(context.Background(), everything)
		if err == nil || t.gate.owned.Err() != nil {
			return err
		}
		if term.Err() != nil {
			validSince = time.Now()
			term, _ = t.env.Lease.Term()
		}
		// A handoff tries for longer than a lease, so that an outage shows as a pause first.
		limit, since := 3*t.env.Timings.Lease, validSince
		if retry.Closed(t.env.Shutdown) {
			limit, since = t.env.Timings.Call()/2, began // so a call that hangs is the last
		}
		if time.Since(since) >= limit || retry.Closed(t.env.Hurry) {
			t.env.Log.Error("the final checkpoint was not saved; the next owner repeats events", zap.Error(err))
			return err
		}
		retry.Sleep(t.gate.owned, min(backoff.Next(), t.env.Timings.Retry()/2)) // a peer may be waiting
	}
}
