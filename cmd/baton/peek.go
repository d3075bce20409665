package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/internal/broker"
)

func (p *process) peekCommand() *cobra.Command {
	var f flags.Group
	var partition string
	var from flags.Place
	var options admin.PeekOptions
	cmd := &cobra.Command{
		Use:   "peek --partition P",
		Short: "Write a partition's next events, without consuming them",
		Long:  helpText("peek"),
		Example: examples(
			"baton peek --partition 3 --via debug",
			"baton peek --partition 3 --from -15m --max-events 100",
		),
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("max-events") && options.MaxEvents < 1 {
				return fmt.Errorf("--max-events must be at least 1, but is %d", options.MaxEvents)
			}
			if from.Given {
				options.From = &from.Place
			}
			return p.operate(f, func(group *admin.Group) error { return p.peek(group, partition, options) })
		},
	}
	flags.AddPartition(cmd, &partition)
	flags.AddPlace(cmd, &from, "from", "first event to write: earliest, a time, an age such as -1h, or sequence:N (default: the next unprocessed)")
	cmd.Flags().IntVar(&options.MaxEvents, "max-events", 0, "stop after `N` events (default 10)")
	cmd.Flags().StringVar(&options.Via, "via", "", "read through this other consumer `group` of the hub")
	flags.Suggest(cmd, "via")
	p.getenv.AddGroup(cmd, &f)
	return cmd
}

func (p *process) peek(group *admin.Group, partition string, options admin.PeekOptions) error {
	events, err := group.Peek(p.stop, partition, &options)
	switch {
	case errors.Is(err, admin.ErrBeingRead) && options.Via != "":
		err = fmt.Errorf("%w\nGive --via a consumer group that no processor reads", err)
	case errors.Is(err, admin.ErrBeingRead):
		err = fmt.Errorf("%w\nRead through another with --via GROUP, or first run `baton suspend --partition %s`", err, partition)
	case errors.Is(err, broker.ErrNotFound) && options.Via != "":
		err = fmt.Errorf("%w\nCreate it on the hub (for the emulator, with `baton emulator --groups`), or run `baton suspend --partition %s` and leave out --via", err, partition)
	case err == nil && len(events) == 0 && options.From == nil:
		p.Notef("partition %s has no event after its checkpoint; for earlier ones, give --from", partition)
	case err == nil && len(events) == 0:
		p.Notef("partition %s has no event from %s on", partition, options.From)
	}
	return errors.Join(p.printEvents(partition, events), err)
}

// printEvents writes the lines that consume would.
func (p *process) printEvents(partition string, events []*broker.Event) error {
	for _, event := range events {
		if err := p.Print(p.Escape(string(eventjson.Append(nil, partition, event)))); err != nil {
			return err
		}
	}
	return nil
}
