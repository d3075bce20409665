package processor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/partitionclient"
)

// Process runs the processor and gives every event to handler. It takes the place
// of Run and NextPartitionClient, and checkpoints what the handler has finished.
// Nil options mean the defaults.
//
// When ctx ends it calls Drain, during which the handler still gets events, and
// then Shutdown. To stop without a drain, call Shutdown yourself. It returns Run's
// error, a handler's error that wraps [ErrStop], and Shutdown's error.
func (p *Processor) Process(ctx context.Context, handler Handler, options *ProcessOptions) error {
	if options == nil {
		options = &ProcessOptions{}
	}
	resolved, err := options.resolve(handler)
	if err != nil {
		return err
	}
	if run, err := p.begin(); !run {
		return err
	}
	d := &dispatcher{Processor: p, handler: handler, handling: resolved, values: context.WithoutCancel(ctx)}

	var own sync.WaitGroup
	own.Go(func() {
		select {
		case <-ctx.Done():
			_ = p.Drain(p.life) // it only fails if the processor stops meanwhile
			p.stop(nil)
		case <-p.life.Done():
		}
	})
	own.Go(d.dispatch)
	runErr := p.run()
	own.Wait()
	d.awaitWorkers()

	d.stopMu.Lock()
	defer d.stopMu.Unlock()
	return errors.Join(runErr, d.stopErr, p.Shutdown(d.values))
}

// dispatcher gives each client a worker.
type dispatcher struct {
	*Processor
	handler  Handler
	handling ProcessOptions
	values   context.Context // passes the values of Process's context on to handlers
	workers  sync.WaitGroup

	stopMu  sync.Mutex
	stopErr error
}

func (d *dispatcher) dispatch() {
	for {
		next, err := d.next(context.Background())
		if err != nil {
			return
		}
		// A client that has already stopped has delivered nothing, and any fault
		// of its checkpoint is in the logs and the status.
		if next.control.Attend(tenure.Handler{BatchWait: d.handling.MaxBatchWait, Flushes: d.handling.OnEnd != nil}) {
			d.workers.Go(func() { d.work(next) })
		}
	}
}

// awaitWorkers does not wait for ever for a handler that ignores its context.
func (d *dispatcher) awaitWorkers() {
	idle, markIdle := context.WithCancel(context.Background())
	go func() {
		d.workers.Wait()
		markIdle()
	}()
	if retry.Sleep(idle, d.options.Timings.retry()) {
		d.log.Warn("a handler is still running although its context has ended")
	}
}

func (d *dispatcher) stopFor(err error) {
	d.stopMu.Lock()
	if d.stopErr == nil && err != ErrStop { //nolint:errorlint // only the bare sentinel is no failure
		d.stopErr = err
	}
	d.stopMu.Unlock()
	d.stop(nil)
}

// worker runs the handler for one tenure.
type worker struct {
	*dispatcher
	issued
	ctx       context.Context
	partition Partition
	log       *zap.Logger
	// retrying ends when a failed event is better left to the next owner.
	retrying context.Context
}

func (d *dispatcher) work(next issued) {
	ctx, cancel := context.WithCancelCause(d.values)
	defer cancel(nil)
	owned := next.client.Context()
	defer context.AfterFunc(owned, func() { cancel(context.Cause(owned)) })()
	// The stop path waits for this. It reports a save that fails, and tries again.
	defer func() { _ = next.client.Close(ctx) }()

	partition := Partition{ID: next.client.PartitionID(), Epoch: next.client.Epoch()}
	w := &worker{
		dispatcher: d, issued: next, ctx: ctx, partition: partition,
		log: d.log.With(zap.String("partition", partition.ID), zap.Int64("epoch", partition.Epoch)),
	}
	if onStart := d.handling.OnStart; onStart != nil && !w.insist("OnStart", func() error { return onStart(ctx, partition) }) {
		<-w.control.Stopped().Done()
		return
	}
	if d.handling.Concurrency == 1 {
		w.retrying = w.control.Stopped()
		w.inOrder()
	} else {
		// Later events may be finished, and would be repeated with a failed one.
		w.retrying = owned
		newWindow(w).run()
	}
	<-w.control.Stopped().Done()

	if onEnd := d.handling.OnEnd; onEnd != nil {
		reason := context.Cause(w.control.Stopped())
		if lost := context.Cause(owned); errors.Is(lost, partitionclient.ErrOwnershipLost) {
			reason = lost
			cancel(lost)
		}
		if err := guard(func() error { return onEnd(ctx, partition, reason) }); err != nil {
			w.log.Error("OnEnd failed; the checkpoint stays where it is", zap.Error(err))
			w.control.Unmark(fmt.Errorf("OnEnd: %w", err))
		}
	}
}

// inOrder handles one batch after another.
func (w *worker) inOrder() {
	for {
		events, more := w.gather(w.handling.MaxBatchSize)
		finished := w.deliver(events)
		if finished > 0 {
			w.client.MarkProcessed(events[finished-1])
		}
		if !more || finished < len(events) {
			return
		}
	}
}

// gather receives up to limit events, and waits for a batch to fill if asked to.
// It reports false once delivery has stopped, with any events that it had.
func (w *worker) gather(limit int) ([]*broker.Event, bool) {
	events, err := w.client.ReceiveEvents(context.Background(), limit)
	full := min(limit, w.handling.MaxBatchSize)
	if err != nil || w.handling.MaxBatchWait == 0 || len(events) >= full {
		return events, err == nil
	}
	filling, cancel := context.WithTimeout(context.Background(), w.handling.MaxBatchWait)
	defer cancel()
	for err == nil && len(events) < full {
		var next []*broker.Event
		next, err = w.client.ReceiveEvents(filling, limit-len(events))
		events = append(events, next...)
	}
	return events, !errors.Is(err, partitionclient.ErrDisconnected)
}
