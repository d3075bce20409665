package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/consumer"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/processor"
)

func (p *process) consumeCommand() *cobra.Command {
	var group flags.Group
	var start, until flags.Place
	var ownerLevel int64
	var reporting settings.Reporting
	var post postFlags
	options := consumer.Options{Getenv: p.getenv, LimitMemory: p.limitMemory}
	o, t := &options.Processor, &options.Processor.Timings
	cmd := &cobra.Command{
		Use:   "consume",
		Short: "Write the consumer group's events as JSON lines, or post them",
		Long:  helpText("consume"),
		Example: examples(
			"baton consume >> events.jsonl",
			"baton consume --start latest --max-events 10",
			"baton consume --until latest >> events.jsonl",
			"baton consume --post http://localhost:8000/events",
		),
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("owner-level") {
				o.OwnerLevel = &ownerLevel
			}
			switch {
			case cmd.Flags().Changed("prefetch") && o.Prefetch < 1:
				return fmt.Errorf("--prefetch must be at least 1, but is %d", o.Prefetch)
			case until.Given && cmd.Flags().Changed("max-events"):
				return errors.New("--max-events and --until each say where to stop: give only one")
			case until.Given && until.Kind == admin.Earliest:
				return errors.New("no event comes before --until earliest: use latest, a time, an age such as -1h, or sequence:N")
			case !cmd.Flags().Changed("max-events"):
				options.MaxEvents = math.MaxInt64
			case options.MaxEvents < 0:
				return fmt.Errorf("--max-events must not be negative, but is %d", options.MaxEvents)
			case options.MaxEvents == 0:
				group.Force = true // it only checks the settings
			}
			if until.Given {
				options.Until = &until.Place
			}
			var err error
			if options.Posting, err = p.posting(cmd, post); err != nil {
				return err
			}
			log, err := p.Err.Logger(reporting.LogLevel, reporting.LogFormat)
			if err != nil {
				return err
			}
			o.Logger, options.Start, options.Listen, options.Force = log, start.Place, reporting.Listen, group.Force
			return p.withGroup(group, func(e preflight.Endpoints) error { return consumer.Run(p.stop, p.hurry, p.Console, e, options) })
		},
	}
	set := cmd.Flags()
	set.StringVar(&o.Name, "name", "", "instance's `name`, which starts its owner id (default: the host name)")
	flags.AddPlace(cmd, &start, "start", "where to start a partition that has no checkpoint (default earliest)")
	flags.AddPlace(cmd, &until, "until", "exit once the group has reached this place, such as latest (default: never)")
	set.Int64Var(&options.MaxEvents, "max-events", 0, "write and checkpoint `N` events, and exit (default: no limit)")
	post.add(cmd)
	addBalance(cmd, &o.Balance)
	flags.AddForce(cmd, &group.Force)
	p.getenv.AddGroup(cmd, &group)
	p.getenv.AddVariables(cmd, reporting.Variables())
	set.IntVar(&o.Prefetch, "prefetch", 0, "fetch `N` events ahead in each partition (default 300)")
	flags.AddSize(cmd, &o.MemoryBudget, "memory-budget", "how much memory the events of all partitions may take (default 96MiB)")
	set.Int64Var(&ownerLevel, "owner-level", 0, "attach every link at owner level `N` (default: one that rises with each new owner)")
	set.BoolVar(&o.RestartRecreatedHub, "restart-recreated-hub", false, "read a recreated hub from its earliest event, instead of stopping the partition")
	set.BoolVar(&o.FailOnExpiredEvents, "fail-on-expired", false, "stop a partition whose unread events have expired, instead of going on")
	flags.AddDuration(cmd, &t.Heartbeat, "heartbeat", "how often to renew the lease (default 5s; 1s on PostgreSQL)")
	flags.AddDuration(cmd, &t.Lease, "lease", "silence after which peers take over (default 15s; 5s on PostgreSQL)")
	flags.AddDuration(cmd, &t.HandoffPoll, "handoff-poll", "how often to read the store while partitions move (default 250ms)")
	flags.AddDuration(cmd, &t.Checkpoint, "checkpoint-interval", "how often to save progress (default 5s)")
	flags.AddDuration(cmd, &t.DrainTimeout, "drain-timeout", "how long a handoff or a stop waits for work in hand (default 15s)")
	flags.AddDuration(cmd, &t.PartitionRefresh, "partition-refresh", "how often to check for added partitions (default 30s)")
	flags.AddDuration(cmd, &t.Probe, "probe-interval", "how often to read each partition's end (default 10s)")
	flags.AddDuration(cmd, &t.OwnershipRefresh, "ownership-refresh", "how often to rewrite ownerships for official processors (default 20s)")
	flags.AddForeignExpiry(cmd, &t.ForeignExpiry)
	return cmd
}

func addBalance(cmd *cobra.Command, balance *processor.Balance) {
	cmd.Flags().Func("balance", "`what` to even out: count (default), or load once every instance asks for it", func(text string) error {
		text = strings.ToLower(text)
		if balance.ByLoad = text == "load"; !balance.ByLoad && text != "count" {
			return errors.New("use count, for equal numbers of partitions, or load, for equal rates of events")
		}
		return nil
	})
	flags.Suggest(cmd, "balance", "count", "load")
}
