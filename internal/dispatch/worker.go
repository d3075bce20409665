package dispatch

import (
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

var errEarlierTenure = errors.New("a handler or hook from the partition's previous tenure has not returned, although its context has ended")

// worker runs the application's handler and hooks for one tenure. Its fields do not
// change once the first event is received.
type worker[P any] struct {
	*Config[P]
	dispatcher *Dispatcher[P]
	tenure     *tenure.Tenure
	handler    func(ctx context.Context, partition P, events []*broker.Event) error
	partition  P
	ctx        context.Context // the handler's
	cancel     context.CancelCauseFunc
	log        *zap.Logger
}

// run lasts as long as the tenure, or the application's last call.
func (w *worker[P]) run(sole *semaphore.Weighted) {
	defer w.cancel(nil)
	owned, stopped := w.tenure.Working(), w.tenure.Delivering()
	defer context.AfterFunc(owned, func() { w.cancel(context.Cause(owned)) })()
	started := false
	if w.awaitPrevious(sole) {
		defer sole.Release(1)
		if started = w.start(); started {
			w.read()
		}
	}
	<-stopped.Done()
	reason := context.Cause(stopped)
	if lost := context.Cause(owned); errors.Is(lost, tenure.ErrOwnershipLost) {
		reason = lost
	}
	_ = w.tenure.Close(w.ctx) // the stop path waits for this; it reports a save that fails, and tries again
	if started && w.Options.OnStop != nil {
		w.stop(reason)
	}
}

// read handles events until delivery has stopped, or the partition is held for good.
func (w *worker[P]) read() {
	switch {
	case w.Async != nil:
		runAsync(w)
	case w.OpenSink != nil:
		runSink(w)
	case w.Options.Concurrency > 1:
		runWindow(w)
	default:
		w.serve(&inOrder[P]{worker: w})
	}
}

// awaitPrevious waits for the worker of the previous tenure to give up the
// partition, and reports false if delivery stops first.
func (w *worker[P]) awaitPrevious(sole *semaphore.Weighted) bool {
	if sole.TryAcquire(1) {
		return true
	}
	w.log.Warn("the partition is held until the previous tenure's handler returns; if it never does, restart this instance")
	w.tenure.Report(errEarlierTenure)
	w.tenure.Hold(records.NoEvent, errEarlierTenure)
	defer w.tenure.Lift(records.NoEvent)
	return sole.Acquire(w.tenure.Delivering(), 1) == nil
}

// start calls OnStart until it succeeds or delivery stops.
func (w *worker[P]) start() bool {
	if w.Options.OnStart == nil {
		return true
	}
	t := task{name: "OnStart", stacks: stacks{}, call: func() error { return w.Options.OnStart(w.ctx, w.partition) }}
	return w.insist(t, w.backoff(), w.try(t))
}

// stop calls OnStop once the last checkpoint is written. The handler's context has ended by then.
func (w *worker[P]) stop(reason error) {
	<-w.tenure.Saved()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), w.Timings.DrainTimeout)
	defer cancel()
	if err := Guard(func() error { w.Options.OnStop(ctx, w.partition, reason); return nil }); err != nil {
		w.log.Error("OnStop panicked", zap.Error(err))
	}
}

// source supplies one sequence of handler calls.
type source interface {
	// next waits for a batch, and returns none at the end. Whatever is unfinished of
	// the previous batch stays so for the rest of the tenure.
	next() []*broker.Event
	// finish says that the batch's next count events are done with.
	finish(count int)
	// overtaken reports whether leaving an event to the next owner would repeat later ones.
	overtaken(sequence int64) bool
}

// appendSequences notes events' numbers before a handler can change them.
func appendSequences(sequences []int64, events []*broker.Event) []int64 {
	for _, event := range events {
		sequences = append(sequences, event.SequenceNumber)
	}
	return sequences
}

// serve handles a source's batches until it has no more.
func (w *worker[P]) serve(from source) {
	var events []*broker.Event
	var sequences []int64
	call := func() error { return w.handle(events) }
	untilFailure := func() error {
		// The events may have waited in a batch or a window since the tenure checked
		// the lease.
		for events = from.next(); len(events) > 0 && w.tenure.AwaitLease(); events = from.next() {
			sequences = appendSequences(sequences[:0], events)
			if err := catch(call); err != nil {
				return err
			}
			from.finish(len(events))
		}
		return nil
	}
	for err := isolate(untilFailure); err != nil; err = isolate(untilFailure) {
		w.overcome(from, w.handling(from, sequences), w.Options.MaxAttempts, w.judge(err))
	}
}

func (w *worker[P]) handle(events []*broker.Event) error {
	began, err := w.Metrics.Now(), errGoexit // a call that never returns counts as failed
	defer func() {
		if partlyDone(err) {
			err = nil // only for the metrics: the result is already returned
		}
		w.Metrics.Handled(began, err)
	}()
	switch {
	case w.Tracer != nil:
		err = w.traced(events)
	case w.Options.HandlerTimeout > 0 || w.Commits:
		err = w.timed(w.ctx, events)
	default:
		err = w.handler(w.ctx, w.partition, events)
	}
	return err
}

// gather receives up to limit events, and waits for a batch to fill if asked to.
// Once delivery has stopped it returns what it had, and then none.
func (w *worker[P]) gather(limit int) []*broker.Event {
	events, err := w.tenure.Receive(context.Background(), limit)
	full := min(limit, w.Options.MaxBatchSize)
	if err != nil || w.Options.MaxBatchWait == 0 || len(events) >= full {
		return events
	}
	filling, cancel := context.WithTimeout(context.Background(), w.Options.MaxBatchWait)
	defer cancel()
	for err == nil && len(events) < full {
		var next []*broker.Event
		next, err = w.tenure.Fill(filling, limit-len(events))
		events = append(events, next...)
	}
	if errors.Is(err, tenure.ErrFull) {
		w.dispatcher.cutShort.Do(func() {
			w.log.Warn("a batch was cut short by the partition's share of the memory budget, as later ones may be; raise Options.MemoryBudget, "+
				"or use a SinkHandler, whose events leave the budget as they are written", zap.Int("events", len(events)), zap.Int("wanted", full))
		})
	}
	return events
}

// inOrder is the source of a partition that is handled one batch after another.
type inOrder[P any] struct {
	worker   *worker[P]
	batch    []int64
	finished int
}

func (o *inOrder[P]) next() []*broker.Event {
	if o.finished < len(o.batch) {
		return nil
	}
	events := o.worker.gather(o.worker.Options.MaxBatchSize)
	o.batch, o.finished = appendSequences(o.batch[:0], events), 0
	return events
}

func (o *inOrder[P]) finish(count int) {
	o.finished += count
	o.worker.tenure.FinishThrough(o.batch[o.finished-1])
}

func (*inOrder[P]) overtaken(int64) bool { return false }
