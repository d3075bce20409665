// Package consumer joins a consumer group and writes its events to standard output, or posts
// them. An event counts as processed only once its line is safe, or the receiver has taken it.
package consumer

import (
	"context"
	"math"
	"runtime"

	"go.opentelemetry.io/otel/attribute"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/internal/worker"
	"github.com/ehbaton/baton/processor"
)

// Options are what consume is asked for.
type Options struct {
	// Processor needs a Logger. Run sets its start, its end, its group's spelling and what Force implies.
	Processor processor.Options
	Start     admin.Place
	// Until is nil for a run with no end.
	Until *admin.Place
	// MaxEvents is math.MaxInt64 for no limit.
	MaxEvents int64
	// Posting, if set, takes the place of standard output.
	Posting *Posting
	Listen  string
	Force   flags.Force
	Getenv  func(string) string
	// LimitMemory is debug.SetMemoryLimit, or nil to leave the collector alone.
	LimitMemory func(int64) int64
}

// Run consumes until stop ends, and then hands the partitions to peers unless hurry ends too.
func Run(stop, hurry context.Context, c *console.Console, e preflight.Endpoints, o Options) error {
	if o.Posting == nil {
		if err := c.RefuseNull(o.Force); err != nil {
			return err
		}
	}
	options, log := o.Processor, o.Processor.Logger
	options.DisplaceReaders = bool(o.Force)
	options.GroupPath, options.Start = e.Admin.GroupPath, e.Start(stop, o.Start)
	if o.Until != nil {
		options.Until = new(e.Start(stop, *o.Until))
	}

	w, err := worker.Start(e, worker.Config{Log: log, DroppedLines: c.Err.DroppedLines, Listen: o.Listen})
	if err != nil {
		return err
	}
	defer w.Close()
	timings, _ := timing.Timings(w.Timings(options.Timings)).Resolve() // NewProcessor reports their faults
	checks := joining{Endpoints: e, console: c, timings: timings, log: log, force: o.Force, limited: o.MaxEvents != math.MaxInt64, posting: o.Posting != nil}
	if o.Posting != nil {
		o.Processor = options
		return o.post(stop, hurry, w, checks)
	}
	// These are the processor's instruments, so that a write is timed as a handler's call.
	metrics, err := telemetry.New(w.Meters.Meter("github.com/ehbaton/baton"), attribute.String("hub", e.Target.Name), attribute.String("consumer_group", e.Target.ConsumerGroup))
	if err != nil {
		return err
	}
	// The drain timeout, not the first signal, ends the wait for a write.
	out := newPrinter(c.Unguarded, o.MaxEvents, c.WritesToTerminal())
	instance, err := w.NewProcessor(processor.Hub(e.Target), whileRead{e.Store, out.stream}, options)
	if err != nil {
		return err
	}
	return o.join(stop, checks, instance, func() error {
		watching, stopWatching := context.WithCancel(context.Background())
		defer stopWatching()
		spacing := &retry.Spacing{First: blockedAfter}
		out.watch(watching, func() { spacing.Warn(log, "", "standard output is not being read; no partition moves until it is") })
		if err := (relay{instance, out, metrics, timings.DrainTimeout, o.Until != nil}).run(stop, hurry); err != nil {
			return err
		}
		log.Info("stopped", zap.Int64("events", out.written.Load()))
		return nil
	})
}

// join checks that the instance may join its group, and then calls consume with the collector
// tuned and the progress shown. details go in the log line that announces the start.
func (o Options) join(stop context.Context, j joining, instance *processor.Processor, consume func() error, details ...zap.Field) error {
	hub, err := j.Prepare(stop, j.log, j.check)
	if err != nil || stop.Err() != nil || o.MaxEvents == 0 {
		return o.notBegun(stop, err)
	}
	defer runtime.KeepAlive(o.tuneCollector(len(hub.Partitions)))
	defer context.AfterFunc(stop, func() { j.log.Info(worker.Stopping) })()
	j.log.Info("consuming", append([]zap.Field{zap.String("group", j.Target.Path()), zap.String("owner", instance.OwnerID())}, details...)...)
	defer o.showProgress(j.console, instance)()
	return nameUnfinished(stop, instance, consume())
}
