package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// Process runs the processor and gives every event to handler. It takes the place
// of Run and NextPartitionClient, and checkpoints what the handler has finished.
// Nil options mean the defaults.
//
// When ctx ends it calls Drain, during which the handler still gets events, and
// then Shutdown. To stop without a drain, call Shutdown yourself. It returns Run's
// error, a handler's error that wraps [ErrStop], Shutdown's error, and that of each
// OnEnd which failed or was cut short once the drain or the shutdown had begun.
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
	d := &dispatcher{
		processor: p, handler: handler, options: resolved, fitWindow: options.Window == 0,
		values: context.WithoutCancel(ctx), unflushed: map[*worker]error{},
	}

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
	return d.result(runErr, p.Shutdown(d.values))
}

// dispatcher gives each client a worker, and collects what Process returns.
type dispatcher struct {
	processor *Processor
	handler   Handler
	options   ProcessOptions
	fitWindow bool            // the application left the window's size to us
	values    context.Context // passes the values of Process's context on to handlers
	workers   sync.WaitGroup

	mu      sync.Mutex
	stopErr error
	// unflushed says, for each worker that owes an OnEnd or failed it during the
	// stop, what to report if Process returns now.
	unflushed map[*worker]error
}

func (d *dispatcher) dispatch() {
	// A handler cannot be stopped, so it may outlive its tenure. The workers of one
	// partition take turns.
	turns := map[string]retry.Turn{}
	for {
		next, err := d.processor.next(context.Background())
		if err != nil {
			return
		}
		// A client that has already stopped has delivered nothing, and any fault
		// of its checkpoint is in the logs and the status.
		if !next.control.Attend(tenure.Handler{BatchWait: d.options.MaxBatchWait, Flushes: d.options.OnEnd != nil}) {
			continue
		}
		turn := turns[next.client.PartitionID()]
		if turn == nil {
			turn = retry.NewTurn(1)
			turns[next.client.PartitionID()] = turn
		}
		d.workers.Go(func() { d.work(next, turn) })
	}
}

// awaitWorkers does not wait for ever for a handler that ignores its context.
func (d *dispatcher) awaitWorkers() {
	idle, markIdle := context.WithCancel(context.Background())
	go func() {
		d.workers.Wait()
		markIdle()
	}()
	if retry.Sleep(idle, d.processor.timings.Retry()) {
		d.processor.log.Warn("a handler is still running although its context has ended")
	}
}

func (d *dispatcher) stopFor(err error) {
	d.mu.Lock()
	if d.stopErr == nil && err != ErrStop { //nolint:errorlint // only the bare sentinel is no failure
		d.stopErr = err
	}
	d.mu.Unlock()
	d.processor.stop(nil)
}

var errEndCutShort = errors.New("OnEnd did not finish in time")

func (d *dispatcher) expectFlush(w *worker) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unflushed[w] = errEndCutShort
}

// flushed takes the result of an OnEnd. A failure in an ordinary handoff is left to
// the log, since it would otherwise fail a clean stop weeks later.
func (d *dispatcher) flushed(w *worker, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.processor; err != nil && (p.leaving.Err() != nil || p.life.Err() != nil) {
		d.unflushed[w] = err
	} else {
		delete(d.unflushed, w)
	}
}

func (d *dispatcher) result(runErr, shutdownErr error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var failed []*worker
	for w := range d.unflushed {
		// Shutdown reports the hooks whose failure left marks unsaved at the very end.
		if !retry.Closed(w.control.Done()) || shutdownErr == nil || !errors.Is(shutdownErr, w.control.Outcome().Unsaved) {
			failed = append(failed, w)
		}
	}
	slices.SortFunc(failed, func(a, b *worker) int { return records.ComparePartitions(a.partition.ID, b.partition.ID) })
	errs := []error{runErr, d.stopErr, shutdownErr}
	for _, w := range failed {
		errs = append(errs, fmt.Errorf("partition %s: %w", w.partition.ID, d.unflushed[w]))
	}
	return errors.Join(errs...)
}
