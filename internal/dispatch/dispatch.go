// Package dispatch calls an application's handler and hooks for the events of each
// tenure: in batches, again after a failure, and concurrently within a window.
//
// The type parameter P is how the application is told of a partition. It is only
// passed on, and lets package processor declare the public types.
package dispatch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

// ErrStop is processor.ErrStop.
var ErrStop = errors.New("the handler stopped the processor")

// Options converts from processor.ProcessOptions, which documents the fields.
type Options[P any] struct {
	MaxBatchSize              int
	MaxBatchWait              time.Duration
	HandlerTimeout            time.Duration
	MaxAttempts               int
	RetryDelay, MaxRetryDelay time.Duration
	DeadLetter                func(ctx context.Context, partition P, event *broker.Event, cause error) error
	DeadLetterIf              func(cause error) bool
	Concurrency               int
	Key                       func(event *broker.Event) string
	Window                    int
	OnStart                   func(ctx context.Context, partition P) error
	OnEnd                     func(ctx context.Context, partition P, reason error) error
}

// Config is the same for every tenure.
type Config[P any] struct {
	Options Options[P] // with their defaults
	Handle  func(ctx context.Context, partition P, events []*broker.Event) error
	// FitWindow keeps each key's events in the window few enough to finish in a handoff.
	FitWindow bool
	// Commits says that the handler is a tenure.Committer.
	Commits bool
	// Permanent reports whether no retry can mend a failure.
	Permanent func(err error) bool
	Describe  Describer
	// Stop begins a shutdown. Stopping reports whether that or a drain has begun.
	Stop     func()
	Stopping func() bool
	Timings  timing.Timings
	Log      *zap.Logger
	Metrics  *telemetry.Instruments
	Tracer   *telemetry.Tracer // nil for none
	Overruns *Overruns
}

// finishWithin is how much of the drain timeout a handler's work in hand should need. The
// rest is for OnEnd, and for calls that are slower than expected.
func (c *Config[P]) finishWithin() time.Duration { return c.Timings.DrainTimeout / 2 }

// Dispatcher gives each tenure a worker.
type Dispatcher[P any] struct {
	config  Config[P]
	workers sync.WaitGroup
	keys    keyWatch
	// partitions belongs to the caller of Start. A handler cannot be stopped, so it
	// may outlive its tenure. Each partition admits one worker at a time.
	partitions map[string]*semaphore.Weighted

	mu      sync.Mutex
	stopErr error
	// unflushed says, for each worker that owes an OnEnd or failed it during the
	// stop, what to report if Process returns now.
	unflushed map[*worker[P]]error
}

// New returns a dispatcher with no workers.
func New[P any](config Config[P]) *Dispatcher[P] {
	return &Dispatcher[P]{config: config, partitions: map[string]*semaphore.Weighted{}, unflushed: map[*worker[P]]error{}}
}

// Start handles a tenure in the background. Handlers see the values of ctx, but not its end.
func (d *Dispatcher[P]) Start(ctx context.Context, partition P, t *tenure.Tenure) {
	// A tenure that has already stopped has delivered nothing, and any fault
	// of its checkpoint is in the logs and the status.
	if !t.Attend(tenure.Handler{BatchWait: d.config.Options.MaxBatchWait, Flushes: d.config.Options.OnEnd != nil}) {
		return
	}
	if d.config.Commits {
		ctx = t.Attach(ctx)
	}
	id := t.Partition()
	if d.partitions[id] == nil {
		d.partitions[id] = semaphore.NewWeighted(1)
	}
	sole := d.partitions[id]
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	w := &worker[P]{
		Config: &d.config, dispatcher: d, tenure: t, partition: partition, ctx: ctx, cancel: cancel,
		log: d.config.Log.With(zap.String("partition", id), zap.Int64("epoch", t.Epoch())),
	}
	d.workers.Go(func() { w.run(sole) })
}

func (d *Dispatcher[P]) stopFor(err error) {
	d.mu.Lock()
	if d.stopErr == nil && err != ErrStop { //nolint:errorlint // only the bare sentinel is no failure
		d.stopErr = err
	}
	d.mu.Unlock()
	d.config.Stop()
}

func (d *Dispatcher[P]) noteFlush(w *worker[P], err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unflushed[w] = err; err == nil {
		delete(d.unflushed, w)
	}
}

// Wait does not wait for ever for a handler that ignores its context.
func (d *Dispatcher[P]) Wait() {
	if !retry.WaitFor(&d.workers, d.config.Timings.Retry()) {
		d.config.Log.Warn("a handler is still running although its context has ended")
	}
	if timer := d.keys.warning.Load(); timer != nil && timer.Stop() {
		d.warnOfNoKeys()
	}
}

// Result joins the processor's errors with that of a handler which stopped it, and of
// each OnEnd that is unfinished or failed during the stop.
func (d *Dispatcher[P]) Result(runErr, shutdownErr error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	byPartition := func(a, b *worker[P]) int {
		return records.ComparePartitions(a.tenure.Partition(), b.tenure.Partition())
	}
	errs := []error{runErr, d.stopErr, shutdownErr}
	for _, w := range slices.SortedFunc(maps.Keys(d.unflushed), byPartition) {
		// Shutdown reports the hooks whose failure left marks unsaved at the very end.
		if !retry.Closed(w.tenure.Done()) || shutdownErr == nil || !wraps(shutdownErr, w.tenure.Outcome().Unsaved) {
			errs = append(errs, fmt.Errorf("partition %s: %w", w.tenure.Partition(), d.unflushed[w]))
		}
	}
	return errors.Join(errs...)
}
