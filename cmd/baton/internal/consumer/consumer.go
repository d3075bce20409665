// Package consumer joins a consumer group and writes its events to standard output. An
// event counts as processed only once its line is safe there.
package consumer

import (
	"cmp"
	"context"
	"math"
	"runtime"

	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/monitoring"
	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

// Options are what consume is asked for.
type Options struct {
	// Processor needs a Logger. Run sets its start, and what the endpoints' flags say.
	Processor processor.Options
	Start     admin.Place
	// MaxEvents is math.MaxInt64 for no limit.
	MaxEvents int64
	Listen    string
	Getenv    func(string) string
	// LimitMemory is debug.SetMemoryLimit, or nil to leave the collector alone.
	LimitMemory func(int64) int64
}

// Run consumes until stop ends, and then hands the partitions to peers unless hurry ends too.
func Run(stop, hurry context.Context, c *console.Console, e preflight.Endpoints, o Options) error {
	if err := c.RefuseNull(e.Flags.Force); err != nil {
		return err
	}
	options, log := o.Processor, o.Processor.Logger
	options.DisplaceReaders = bool(e.Flags.Force)
	options.GroupPath, options.Start = e.Flags.Path, e.Start(stop, o.Start)
	if t, quick := &options.Timings, postgres.Timings(); e.OnPostgres() {
		t.Heartbeat, t.Lease = cmp.Or(t.Heartbeat, quick.Heartbeat), cmp.Or(t.Lease, quick.Lease)
	}

	var server *monitoring.Server
	metrics, _ := telemetry.New(noop.Meter{}) // cannot fail
	if o.Listen != "" {
		var err error
		if server, err = monitoring.Listen(o.Listen, log, c.DroppedLines); err != nil {
			return err
		}
		defer server.Close()
		options.MeterProvider = server.Meters
		if metrics, err = server.Instruments(e.Target); err != nil {
			return err
		}
	}
	// The drain timeout, not the first signal, ends the wait for a write.
	out := newPrinter(c.Unguarded, o.MaxEvents, c.WritesToTerminal())
	instance, err := processor.New(processor.Hub(e.Target), whileRead{e.Store, out.stream}, &options)
	if err != nil {
		return err
	}
	timings, _ := timing.Timings(options.Timings).Resolve() // New has checked them
	if server != nil {
		server.Serve(instance)
	}
	hub, err := joining{e, c, timings, log, o.MaxEvents != math.MaxInt64}.prepare(stop)
	if err != nil || stop.Err() != nil || o.MaxEvents == 0 {
		return err
	}

	defer runtime.KeepAlive(o.tuneCollector(len(hub.Partitions)))
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	spacing := &retry.Spacing{First: blockedAfter}
	out.watch(watching, func() { spacing.Warn(log, "", "standard output is not being read; no partition moves until it is") })
	defer context.AfterFunc(stop, func() { log.Info("stopping; a second signal skips the wait for peers and for work in hand") })()

	log.Info("consuming", zap.String("group", e.Target.Path()), zap.String("owner", instance.OwnerID()))
	if err := (relay{instance, out, metrics, timings.DrainTimeout}).run(stop, hurry); err != nil {
		return err
	}
	log.Info("stopped", zap.Int64("events", out.written.Load()))
	return nil
}
