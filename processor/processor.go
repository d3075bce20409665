package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

var errRunTwice = errors.New("the processor is already running: call Run or Process once")

// Processor is one instance among those that share a consumer group. It is safe for concurrent
// use. It runs once: to run again, make another.
type Processor struct {
	options  Options
	timings  timing.Timings
	source   source
	store    checkpointstore.Store // as given
	instance *ownership.Instance
	tenures  tenure.Settings
	queue    clientQueue

	log      *zap.Logger
	logWatch telemetry.LogWatch
	overruns dispatch.Overruns
	gauges   metric.Registration

	// life ends, with partitionclient.ErrShutdown, when the stop path begins.
	// Every client's delivery descends from it.
	life    context.Context
	endLife context.CancelCauseFunc
	// patience ends when a caller of Shutdown stops waiting for work in hand.
	patience    context.Context
	endPatience context.CancelFunc
	// stopped is closed when the stop path is complete. The connection may take longer.
	stopped       chan struct{}
	unsaved       error // written before that
	disconnecting sync.WaitGroup
	finished      atomic.Bool // the group has reached Options.Until

	mu     sync.Mutex
	began  bool // Run or Process was called
	runErr error
}

// source is what a processor reads.
type source struct{ namespace, hub, group string }

// New checks its arguments and returns a processor. It makes no request, so a wrong name or
// credential shows only in [Processor.Process] or [Processor.Run]. Nil options mean the
// defaults.
//
// Every instance of a consumer group must keep its checkpoints in the same container or table.
// A container must already exist. Call [Processor.Close] when the processor has done its work.
func New(hub Hub, store checkpointstore.Store, options *Options) (*Processor, error) {
	target, err := broker.Target(hub).Resolve()
	if err != nil {
		return nil, err
	}
	client := broker.New(target)
	p, err := newProcessor(target, client, store, options)
	client.Warn = func(err error) {
		p.tenures.Spacing.Warn(p.log, "", "cannot renew a token for the event hub; retrying, and reading stops if it expires", zap.Error(err))
	}
	return p, err
}

func newProcessor(target broker.Target, b broker.Broker, store checkpointstore.Store, options *Options) (*Processor, error) {
	if store == nil {
		return nil, errors.New("the checkpoint store is nil: use checkpointstore.NewBlob or checkpointstore.NewMemory")
	}
	o, err := cmp.Or(options, &Options{}).resolve(target.Path())
	if err != nil {
		return nil, err
	}
	p := &Processor{
		options: o, timings: timing.Timings(o.Timings), source: source{target.Namespace, target.Name, target.ConsumerGroup}, store: store,
		queue: clientQueue{filled: retry.NewSignal()}, stopped: make(chan struct{}),
	}
	p.log = o.Logger.WithOptions(zap.WrapCore(p.logWatch.Wrap)).With(zap.String("hub", target.Name), zap.String("consumer_group", target.ConsumerGroup))
	p.life, p.endLife = context.WithCancelCause(context.Background())
	p.patience, p.endPatience = context.WithCancel(context.Background())
	meter := cmp.Or[metric.MeterProvider](o.MeterProvider, noop.NewMeterProvider()).Meter("github.com/ehbaton/baton")
	metrics, err := telemetry.New(meter, attribute.String("hub", target.Name), attribute.String("consumer_group", target.ConsumerGroup))
	if err != nil {
		return nil, fmt.Errorf("creating the metrics: %w", err)
	}

	p.tenures = tenure.Settings{
		Broker: broker.NewMonitor(b), Budget: budget.NewPool(o.MemoryBudget), Start: o.Start.place(), PartitionStarts: map[string]place.Place{},
		Shutdown: p.life.Done(), Hurry: p.patience.Done(),
		OwnerLevel: o.OwnerLevel, Prefetch: o.Prefetch, FailOnExpired: o.FailOnExpiredEvents, RestartRecreated: o.RestartRecreatedHub,
		Timings: p.timings, Logger: p.log, Metrics: metrics, Spacing: &retry.Spacing{First: p.timings.Reminder()},
	}
	for id, start := range o.PartitionStarts {
		p.tenures.PartitionStarts[id] = start.place()
	}
	if o.ResumeSource != nil {
		p.tenures.Resume = p.askResumeSource
	}
	p.instance = ownership.NewInstance(ownership.Config{
		Name: o.Name, Store: metrics.Store(store), Path: target.Path(), Spelling: o.GroupPath, DisplaceReaders: o.DisplaceReaders,
		ByLoad: o.Balance.ByLoad, Capacity: o.Balance.Capacity, Weight: o.Balance.Weight,
		Tenures: &p.tenures, Issue: p.queue.push, Fail: p.stop, Until: (*place.Place)(o.Until), End: p.end,
	})
	if err := p.addGauges(meter); err != nil {
		return nil, fmt.Errorf("creating the metrics: %w", err)
	}
	return p, nil
}

// OwnerID returns the id under which the instance owns partitions. It changes
// only if the instance is expelled from the group and joins anew.
func (p *Processor) OwnerID() string { return p.instance.OwnerID() }

// Run takes part in the consumer group, for a program that reads the clients of
// [Processor.NextPartitionClient] itself. It goes on until ctx ends or [Processor.Shutdown] is
// called, and returns nil once the partitions are released. The end of ctx is a Shutdown with
// the full drain timeout. In a deploy, call [Processor.Drain] before either.
//
// Run fails only at the start, on what no retry would mend:
//
//   - The hub, the consumer group or the container does not exist.
//   - The credential is refused, or lacks a right to the store. One that fails gets 15 s to
//     come up with its first token, and one that hangs gets 30 s.
//   - Another processor is reading the group, but the store has no trace of it. See
//     [Options.DisplaceReaders].
//
// It outlives every later fault, and reports those in the log and in [Processor.Status]. An
// address that cannot be reached, or whose certificate is not trusted, looks like an outage
// even at the start: it is tried for ever, with warnings.
//
// With [Options.Until], Run also ends by itself. It then returns nil only if the group got
// there. See [ErrUnfinished].
func (p *Processor) Run(ctx context.Context) error {
	if run, err := p.begin(); !run {
		return p.result(ctx, err)
	}
	if ctx.Err() != nil {
		p.stop(nil)
	}
	defer context.AfterFunc(ctx, func() { p.stop(nil) })()
	return p.result(ctx, p.run())
}

// begin reports whether the caller is the one to run the loop.
func (p *Processor) begin() (run bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.life.Err() != nil:
		return false, p.runErr
	case p.began:
		return false, errRunTwice
	}
	p.began = true
	return true, nil
}

func (p *Processor) run() error {
	defer close(p.stopped)
	defer p.tenures.Metrics.Flush()
	p.unsaved = p.instance.Run(p.life)
	return p.failure()
}

// failure returns the error that has ended the run, if any.
func (p *Processor) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.runErr
}

// NextPartitionClient waits for the client of a partition that this instance has claimed. Call
// it in a loop while [Processor.Run] runs, and read each client in a goroutine of its own, as
// the example of package [partitionclient] does.
//
// It returns ctx's error if that ends first. Once the processor stops it returns Run's error,
// or else [partitionclient.ErrShutdown].
func (p *Processor) NextPartitionClient(ctx context.Context) (*partitionclient.Client, error) {
	next, err := p.next(ctx)
	return (*partitionclient.Client)(next), err
}

func (p *Processor) next(ctx context.Context) (*tenure.Tenure, error) {
	defer p.queue.filled.Raise() // in case this call took the signal meant for another
	for {
		if p.life.Err() != nil {
			return nil, cmp.Or(p.failure(), context.Cause(p.life))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if next := p.queue.pop(); next != nil {
			next.Take()
			return next, nil
		}
		select {
		case <-p.queue.filled:
		case <-p.life.Done():
		case <-ctx.Done():
		}
	}
}

// Drain hands this instance's partitions to its peers, and goes on delivering
// each until a peer is waiting to take it. Call it before Shutdown in a deploy.
//
// It returns nil when all are handed over, when no peer is left to take them, or
// after a lease plus the drain timeout. It returns ctx's error if that ends first.
// The instance claims nothing afterwards.
func (p *Processor) Drain(ctx context.Context) error { return p.instance.Drain(ctx) }

// Shutdown stops delivery at once in every partition, waits for work in hand, saves the
// checkpoints and releases this instance's partitions.
//
// A partition's work is done when every delivered event is finished or its client is closed.
// The wait ends early with the drain timeout or with ctx. The saves and releases still happen
// then, under short deadlines of their own. The error reports final checkpoints that could not
// be saved. A failed release is only logged.
//
// It is safe to call twice, concurrently, before Run, and while a client is open.
func (p *Processor) Shutdown(ctx context.Context) error {
	p.stop(nil)
	defer context.AfterFunc(ctx, p.endPatience)()
	<-p.stopped
	return p.unsaved
}

// Close calls [Processor.Shutdown] and returns its error. It also discards the clients that
// nobody took, waits for the connection to the hub to close, and unregisters the gauges. No
// goroutine of the processor is left, unless it is in a call of your code that has not
// returned.
func (p *Processor) Close(ctx context.Context) error {
	err := p.Shutdown(ctx)
	p.queue.clear()
	p.disconnecting.Wait()
	if err := p.gauges.Unregister(); err != nil {
		p.log.Warn("could not unregister the gauges", zap.Error(err))
	}
	return err
}

// stop begins the stop path. The first call's error, if any, is Run's.
func (p *Processor) stop(runErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return
	}
	p.runErr = runErr
	p.endLife(partitionclient.ErrShutdown)
	p.disconnecting.Go(p.tenures.Broker.Close)
	if !p.began {
		close(p.stopped)
	}
}
