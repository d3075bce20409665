package processor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/partitionclient"
)

var errEarlierTenure = errors.New("a handler or hook from the partition's previous tenure has not returned, although its context has ended")

// worker runs the application's handler and hooks for one tenure. Its fields never
// change.
type worker struct {
	client    *partitionclient.Client
	control   tenure.Control
	partition Partition
	ctx       context.Context // the handler's
	handler   Handler
	options   *ProcessOptions
	stopFor   func(error)
	// finishTime is how much of the drain timeout the work in hand should need. The
	// rest is for OnEnd, and for calls that are slower than expected.
	finishTime time.Duration
	log        *zap.Logger
	metrics    *telemetry.Instruments
}

func (d *dispatcher) work(next issued, turn retry.Turn) {
	ctx, cancel := context.WithCancelCause(d.values)
	defer cancel(nil)
	owned := next.client.Context()
	defer context.AfterFunc(owned, func() { cancel(context.Cause(owned)) })()
	// The stop path waits for this. It reports a save that fails, and tries again.
	defer func() { _ = next.client.Close(ctx) }()

	p, partition := d.processor, Partition{ID: next.client.PartitionID(), Epoch: next.client.Epoch()}
	w := &worker{
		client: next.client, control: next.control, partition: partition, ctx: ctx,
		handler: d.handler, options: &d.options, stopFor: d.stopFor, finishTime: p.timings.DrainTimeout / 2,
		log: p.log.With(zap.String("partition", partition.ID), zap.Int64("epoch", partition.Epoch)), metrics: p.metrics,
	}
	if !w.awaitTurn(turn) {
		return
	}
	defer turn.Yield()
	stopped := w.control.Stopped()
	if !w.start() {
		<-stopped.Done()
		return
	}
	if d.options.OnEnd != nil {
		d.expectFlush(w)
	}
	if d.options.Concurrency == 1 {
		w.serve(&inOrder{worker: w})
	} else {
		newWindow(w, d.fitWindow).run()
	}
	<-stopped.Done()

	if d.options.OnEnd != nil {
		reason := context.Cause(stopped)
		if lost := context.Cause(owned); errors.Is(lost, partitionclient.ErrOwnershipLost) {
			reason = lost
			cancel(lost)
		}
		d.flushed(w, w.end(reason))
	}
}

// awaitTurn waits for the worker of the previous tenure, and reports false if
// delivery stops first.
func (w *worker) awaitTurn(turn retry.Turn) bool {
	if len(turn) > 0 {
		w.log.Warn("the partition is held until the previous tenure's handler returns")
		w.control.Report(errEarlierTenure)
		w.control.Hold(1)
		defer w.control.Hold(-1)
	}
	return turn.Take(w.control.Stopped()) == nil
}

// start calls OnStart until it succeeds or delivery stops.
func (w *worker) start() bool {
	if w.options.OnStart == nil {
		return true
	}
	t := task{name: "OnStart", call: func() error { return w.options.OnStart(w.ctx, w.partition) }}
	return w.insist(t, w.backoff(), w.try(t))
}

// end calls OnEnd, and returns why its flush cannot be relied on.
func (w *worker) end(reason error) error {
	if err := guard(func() error { return w.options.OnEnd(w.ctx, w.partition, reason) }); err != nil {
		w.log.Error("OnEnd failed; the checkpoint stays where it is", zap.Error(err))
		err = fmt.Errorf("OnEnd: %w", err)
		w.control.Unmark(err)
		return err
	}
	if retry.Closed(w.control.Done()) && !errors.Is(context.Cause(w.client.Context()), partitionclient.ErrOwnershipLost) {
		return errEndCutShort
	}
	return nil
}

// feed supplies one sequence of handler calls.
type feed interface {
	// next waits for a batch, and returns none at the end. Whatever is unfinished of
	// the previous batch stays so for the rest of the tenure.
	next() []*broker.Event
	// finish says that the batch's next count events are done with.
	finish(count int)
	// overtaken reports whether leaving event to the next owner would repeat later ones.
	overtaken(event *broker.Event) bool
}

// serve handles a feed's batches until it has no more.
func (w *worker) serve(f feed) {
	var events []*broker.Event
	call := func() error { return w.handle(events) }
	untilFailure := func() error {
		// The events may have waited in a batch or a window since the client checked
		// the lease.
		for events = f.next(); len(events) > 0 && w.control.AwaitLease(); events = f.next() {
			if err := catch(call); err != nil {
				return err
			}
			f.finish(len(events))
		}
		return nil
	}
	for err := isolate(untilFailure); err != nil; err = isolate(untilFailure) {
		w.overcome(f, events, w.options.MaxAttempts, w.judge(err))
	}
}

func (w *worker) handle(events []*broker.Event) error {
	began, err := w.metrics.Now(), errGoexit // a call that never returns counts as failed
	defer func() { w.metrics.Handled(began, err) }()
	err = w.handler.handle(w.ctx, w.partition, events)
	return err
}

// gather receives up to limit events, and waits for a batch to fill if asked to.
// Once delivery has stopped it returns what it had, and then none.
func (w *worker) gather(limit int) []*broker.Event {
	events, err := w.client.ReceiveEvents(context.Background(), limit)
	full := min(limit, w.options.MaxBatchSize)
	if err != nil || w.options.MaxBatchWait == 0 || len(events) >= full {
		return events
	}
	filling, cancel := context.WithTimeout(context.Background(), w.options.MaxBatchWait)
	defer cancel()
	for err == nil && len(events) < full {
		var next []*broker.Event
		next, err = w.client.ReceiveEvents(filling, limit-len(events))
		events = append(events, next...)
	}
	return events
}

// inOrder is the feed of a partition that is handled one batch after another.
type inOrder struct {
	worker     *worker
	unfinished []*broker.Event
}

func (f *inOrder) next() []*broker.Event {
	if len(f.unfinished) > 0 {
		return nil
	}
	f.unfinished = f.worker.gather(f.worker.options.MaxBatchSize)
	return f.unfinished
}

func (f *inOrder) finish(count int) {
	f.worker.client.MarkProcessed(f.unfinished[count-1])
	f.unfinished = f.unfinished[count:]
}

func (*inOrder) overtaken(*broker.Event) bool { return false }
