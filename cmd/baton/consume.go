package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

type consumeFlags struct {
	group      groupFlags
	log        logFlags
	options    processor.Options
	start      place
	maxEvents  int64
	ownerLevel int64
	listen     string
	force      force
}

func (p *process) consumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:   "consume",
		Short: "Join the consumer group and write its events as JSON lines",
		Long: `Consume joins the consumer group, takes its share of the partitions and writes
one JSON object a line to standard output. An event counts as processed once a
pipe's reader has taken its line, or a file is synced. Logs go to standard error.
The group's other workers never get these events: to have a look, use peek.

SIGTERM or SIGINT hands the partitions to the other instances and exits 0. A
second signal skips the wait.`,
		Example: "  baton consume --start latest --max-events 10",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("owner-level") {
				f.options.OwnerLevel = &f.ownerLevel
			}
			if !cmd.Flags().Changed("max-events") {
				f.maxEvents = math.MaxInt64
			}
			if cmd.Flags().Changed("prefetch") && f.options.Prefetch < 1 {
				return fmt.Errorf("--prefetch must be at least 1, but is %d", f.options.Prefetch)
			}
			return p.consume(f)
		},
	}
	flags, o, t := cmd.Flags(), &f.options, &f.options.Timings
	flags.StringVar(&o.Name, "name", "", "instance's `name`, which starts its owner id (default: the host's)")
	addPlace(cmd, &f.start, "start", "where to start without a checkpoint: earliest (default), latest, a time, an age such as -1h, or sequence:N")
	flags.Int64Var(&f.maxEvents, "max-events", 0, "stop after `N` events (default: no limit)")
	addBalance(cmd, &o.Balance)
	flags.StringVar(&f.listen, "listen", "", "serve /healthz, /livez, /readyz and /metrics at `address`, such as :8080")
	addForce(cmd, &f.force)
	p.addGroupFlags(cmd, &f.group)
	addLogFlags(cmd, &f.log)
	flags.IntVar(&o.Prefetch, "prefetch", 0, "fetch `N` events ahead in each partition (default 300)")
	flags.Var((*byteSize)(&o.MemoryBudget), "memory-budget", "how much memory the events of all partitions may take (default 96MiB)")
	suggest(cmd, "memory-budget")
	flags.Int64Var(&f.ownerLevel, "owner-level", 0, "attach every link at owner level `N` (default: the tenure's epoch)")
	flags.BoolVar(&o.RestartRecreatedHub, "restart-recreated-hub", false, "read a recreated hub from its earliest event, instead of stopping the partition")
	flags.BoolVar(&o.FailOnExpiredEvents, "fail-on-expired", false, "stop a partition whose unread events have expired, instead of going on")
	addInterval(cmd, &t.Heartbeat, "heartbeat", "how often to renew the lease (default 5s; 1s on PostgreSQL)")
	addInterval(cmd, &t.Lease, "lease", "silence after which peers take over (default 15s; 5s on PostgreSQL)")
	addInterval(cmd, &t.HandoffPoll, "handoff-poll", "how often to look while partitions move (default 250ms)")
	addInterval(cmd, &t.Checkpoint, "checkpoint-interval", "how often to save progress (default 5s)")
	addInterval(cmd, &t.DrainTimeout, "drain-timeout", "how long to wait for work in hand (default 15s)")
	addInterval(cmd, &t.PartitionRefresh, "partition-refresh", "how often to look for added partitions (default 30s)")
	addInterval(cmd, &t.Probe, "probe-interval", "how often to read each partition's end (default 10s)")
	addInterval(cmd, &t.OwnershipRefresh, "ownership-refresh", "how often to rewrite ownerships for official processors (default 20s)")
	addForeignExpiry(cmd, &t.ForeignExpiry)
	return cmd
}

func addBalance(cmd *cobra.Command, balance *processor.Balance) {
	cmd.Flags().Func("balance", "`what` to even out: count (default), or load once every instance asks for it", func(text string) error {
		text = strings.ToLower(clean.Value(text))
		if balance.ByLoad = text == "load"; !balance.ByLoad && text != "count" {
			return errors.New("use count, for equal numbers of partitions, or load, for equal rates of events")
		}
		return nil
	})
	suggest(cmd, "balance", "count", "load")
}

func (p *process) consume(f consumeFlags) error {
	if f.maxEvents < 0 {
		return fmt.Errorf("--max-events must not be negative, but is %d", f.maxEvents)
	}
	if f.maxEvents == 0 {
		f.force = true // it only checks the settings
	}
	log, err := p.logger(f.log)
	if err != nil {
		return err
	}
	e, err := p.endpoints(f.group)
	if err != nil {
		return err
	}
	if err := p.refuseNull(f.force); err != nil {
		return err
	}
	options := f.options
	options.DisplaceReaders = bool(f.force)
	options.Logger, options.GroupPath, options.Start = log, f.group.path, e.startPosition(p.stop, f.start.Place)
	if t, quick := &options.Timings, postgres.Timings(); e.database != nil {
		t.Heartbeat, t.Lease = cmp.Or(t.Heartbeat, quick.Heartbeat), cmp.Or(t.Lease, quick.Lease)
	}

	var server *monitoring
	metrics, _ := telemetry.New(noop.Meter{}) // cannot fail
	if f.listen != "" {
		if server, err = listen(f.listen, log, p.notes.droppedLines); err != nil {
			return err
		}
		defer server.close()
		options.MeterProvider = server.meters
		if metrics, err = server.instruments(e.target); err != nil {
			return err
		}
	}
	// The drain timeout, not the first signal, ends the wait for a write.
	out := newPrinter(direct(p.stdout), f.maxEvents)
	instance, err := processor.New(processor.Hub(e.target), whileRead{e.store, out.stream}, &options)
	if err != nil {
		return err
	}
	timings, _ := timing.Timings(options.Timings).Resolve() // New has checked them
	if server != nil {
		server.serve(instance)
	}
	hub, err := p.prepare(e, f, timings, log)
	if err != nil || p.stop.Err() != nil || f.maxEvents == 0 {
		return err
	}

	defer runtime.KeepAlive(p.tuneCollector(options.MemoryBudget, len(hub.Partitions)))
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	spacing := &retry.Spacing{First: blockedAfter}
	out.watch(watching, func() { spacing.Warn(log, "", "standard output is not being read; no partition moves until it is") })
	defer context.AfterFunc(p.stop, func() { log.Info("stopping; a second signal skips the wait for peers and for work in hand") })()

	log.Info("consuming", zap.String("group", e.target.Path()), zap.String("owner", instance.OwnerID()))
	if err := (relay{instance, out, metrics, timings.DrainTimeout}).run(p.stop, p.hurry); err != nil {
		return err
	}
	log.Info("stopped", zap.Int64("events", out.written.Load()))
	return nil
}

// prepare checks the settings against the services, and creates a missing container or table.
// The hub that it returns is empty if the service is busy.
func (p *process) prepare(e endpoints, f consumeFlags, t timing.Timings, log *zap.Logger) (broker.Hub, error) {
	b := broker.New(e.target)
	defer hangUp(b)
	hub, hubErr, storeErr := e.reach(p.stop, b)
	// The processor waits out a service that is only busy.
	if preflight.Busy(hubErr) {
		hubErr = nil
	}
	missing := errors.Is(storeErr, checkpointstore.ErrNoContainer)
	if missing || preflight.Busy(storeErr) {
		storeErr = nil
	}
	err := errors.Join(hubErr, storeErr)
	switch {
	case err != nil || bool(f.force):
	case missing:
		err = p.checkAlone(e, f.force, b, hub, t)
	default:
		err = p.checkJoin(e, f, b, hub, t, log)
	}
	if err == nil && missing {
		log.Info("creating the checkpoint "+e.kind(), zap.String(e.kind(), e.address()))
		err = e.create(p.stop)
	}
	if p.stop.Err() != nil {
		return hub, nil
	}
	return hub, err
}

func (e endpoints) startPosition(ctx context.Context, place admin.Place) processor.StartPosition {
	switch place.Kind {
	case admin.Latest:
		return processor.Latest()
	case admin.AtTime:
		return processor.AtTime(place.Time)
	case admin.Ago:
		if start := e.now(ctx).Add(-place.Age); start.Unix() > 0 {
			return processor.AtTime(start)
		}
		return processor.Earliest()
	case admin.AtSequence:
		return processor.AtSequence(place.Sequence)
	default:
		return processor.Earliest()
	}
}

// now is the store's time, or this machine's while there is no container to ask.
func (e endpoints) now(ctx context.Context) time.Time {
	snapshot, err := records.NewGroup(e.store, e.target.Path(), timing.Default.Call()).List(ctx)
	if err != nil {
		return time.Now()
	}
	return snapshot.Time
}
