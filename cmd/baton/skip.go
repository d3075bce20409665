package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/move"
	"github.com/ehbaton/baton/internal/broker"
)

type skipFlags struct {
	group     flags.Group
	partition string
	sequence  int64
	execute   bool
}

func (p *process) skipCommand() *cobra.Command {
	var f skipFlags
	cmd := &cobra.Command{
		Use:     "skip --partition P --sequence N",
		Short:   "Pass one event that holds a partition",
		Long:    helpText("skip"),
		Example: examples("baton skip --partition 3 --sequence 1200 --execute >> skipped.json"),
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("sequence") {
				return errors.New("--sequence is missing: give the number of the event to skip, which `baton status` shows")
			}
			if f.sequence < 0 {
				return fmt.Errorf("--sequence must not be negative, but is %d", f.sequence)
			}
			if err := p.RefuseNull(f.group.Force); err != nil && f.execute {
				return move.Unchanged(err)
			}
			return p.operate(f.group, func(group *admin.Group) error { return p.skip(group, f) })
		},
	}
	flags.AddPartition(cmd, &f.partition)
	cmd.Flags().Int64Var(&f.sequence, "sequence", 0, "the event's sequence `number`")
	flags.Suggest(cmd, "sequence")
	cmd.Flags().BoolVar(&f.execute, "execute", false, "skip the event, instead of only checking")
	p.getenv.AddRunningGroup(cmd, &f.group)
	return cmd
}

func (p *process) skip(group *admin.Group, f skipFlags) error {
	peek := fmt.Sprintf("`baton peek --partition %s --from sequence:%d --max-events 1 --via GROUP`", f.partition, f.sequence)
	keep := func(event *broker.Event) error {
		err := p.PrintDurably(string(eventjson.Append(nil, f.partition, event)))
		if err != nil && f.group.Force {
			p.Notef("the event could not be written out (%v), but the hub keeps it until it expires: get it with %s, or with the partition suspended and no --via", err, peek)
			return nil
		}
		return err
	}
	result, err := group.Skip(p.stop, f.partition, f.sequence, &admin.SkipOptions{Preview: !f.execute, Keep: keep})
	if result == nil {
		return move.Unchanged(flags.Reword(err))
	}
	switch {
	case result.Event != nil && f.execute: // keep has written it
	case result.Event != nil:
		err = p.printEvents(f.partition, []*broker.Event{result.Event})
	default:
		p.Notef("the partition is being read, so the event is not shown: see it with %s", peek)
	}
	event := fmt.Sprintf("event %d of partition %s", f.sequence, f.partition)
	if result.Written {
		p.Notef("Skipped %s.", event)
	} else if !f.execute {
		p.Notef("This is a preview. Add --execute to skip %s.", event)
	}
	return err
}
