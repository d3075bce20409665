package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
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
	FlushInterval             time.Duration
	FlushBytes                int64
	OnStart                   func(ctx context.Context, partition P) error
	OnStop                    func(ctx context.Context, partition P, reason error)
}

// Config is the same for every tenure.
type Config[P any] struct {
	Options Options[P] // with their defaults
	// One of these three is set.
	Handle   func(ctx context.Context, partition P, events []*broker.Event) error
	Async    func(ctx context.Context, partition P, event *broker.Event, done func(error))
	OpenSink func(ctx context.Context, partition P) (Sink, error)
	// FitWindow keeps each key's events in the window few enough to finish in a handoff.
	FitWindow bool
	// Commits says that the handler is a tenure.Committer.
	Commits bool
	// Permanent reports whether no retry can mend a failure.
	Permanent func(err error) bool
	Describe  Describer
	// Stop begins a shutdown.
	Stop func()

	Timings  timing.Timings
	Log      *zap.Logger
	Spacing  *retry.Spacing
	Metrics  *telemetry.Instruments
	Tracer   *telemetry.Tracer // nil for none
	Overruns *Overruns
}

// finishWithin is how much of the drain timeout a handler's work in hand should need. The
// rest is for OnStop, and for calls that are slower than expected.
func (c *Config[P]) finishWithin() time.Duration { return c.Timings.DrainTimeout / 2 }

// Dispatcher gives each tenure a worker.
type Dispatcher[P any] struct {
	config   Config[P]
	workers  sync.WaitGroup
	keys     keyWatch
	cutShort sync.Once // warns of a batch that the memory budget has cut short
	// partitions belongs to the caller of Start. A handler cannot be stopped, so it
	// may outlive its tenure. Each partition admits one worker at a time.
	partitions map[string]*semaphore.Weighted

	mu      sync.Mutex
	stopErr error
}

// New returns a dispatcher with no workers.
func New[P any](config Config[P]) *Dispatcher[P] {
	return &Dispatcher[P]{config: config, partitions: map[string]*semaphore.Weighted{}}
}

// Start handles a tenure in the background. Handlers see the values of ctx, but not its end.
func (d *Dispatcher[P]) Start(ctx context.Context, partition P, t *tenure.Tenure) {
	o, exited := &d.config.Options, make(chan struct{})
	handler := tenure.Handler{BatchWait: o.MaxBatchWait, Flushes: d.config.OpenSink != nil, Exited: exited}
	if o.Concurrency > 1 || d.config.Async != nil {
		handler.Window = o.Window
	}
	// A tenure that has already stopped has delivered nothing, and any fault
	// of its checkpoint is in the logs and the status.
	if !t.Attend(handler) {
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
		Config: &d.config, dispatcher: d, tenure: t, handler: d.config.Handle, partition: partition, cancel: cancel,
		log: d.config.Log.With(zap.String("partition", id), zap.Int64("epoch", t.Epoch())),
	}
	w.ctx = context.WithValue(ctx, pauseKey{}, w)
	d.workers.Go(func() {
		defer close(exited)
		w.run(sole)
	})
}

func (d *Dispatcher[P]) stopFor(err error) {
	d.mu.Lock()
	if d.stopErr == nil && err != ErrStop { //nolint:errorlint // only the bare sentinel is no failure
		d.stopErr = err
	}
	d.mu.Unlock()
	d.config.Stop()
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

// Err returns the error with which a handler stopped the processor, unless that was a bare [ErrStop].
func (d *Dispatcher[P]) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stopErr
}
