package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

type skipFlags struct {
	group     groupFlags
	partition string
	sequence  int64 // -1 until given
	execute   bool
}

func (p *process) skipCommand() *cobra.Command {
	f := skipFlags{sequence: -1}
	cmd := &cobra.Command{
		Use:   "skip --partition P --sequence N",
		Short: "Pass one event that holds a partition",
		Long: `Skip passes exactly one event, in a running or a stopped group, even one that
cannot be decoded. It refuses unless that is the partition's next unprocessed
event, and only checks unless given --execute.

The event goes to standard output as a JSON line. That copy is written
first: if it cannot be, nothing is skipped.`,
		Example: "  baton skip --partition 3 --sequence 1200 --execute >> skipped.json",
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			if f.partition == "" {
				return errNoPartition
			}
			if f.sequence < 0 {
				return errors.New("--sequence is missing: give the number of the event to skip, which `baton status` shows")
			}
			if err := p.refuseNull(f.group.force); err != nil && f.execute {
				return unchanged(err)
			}
			return p.operate(f.group, func(group *admin.Group) error { return p.skip(group, f) })
		},
	}
	addPartition(cmd, &f.partition)
	// A flag for integers would read a leading zero as octal.
	cmd.Flags().Func("sequence", "the event's sequence `number`", func(value string) error {
		n, err := strconv.ParseInt(clean.Value(value), 10, 64)
		if err != nil || n < 0 || f.sequence >= 0 {
			return errors.New("give one whole number from 0")
		}
		f.sequence = n
		return nil
	})
	suggest(cmd, "sequence")
	cmd.Flags().BoolVar(&f.execute, "execute", false, "skip the event, instead of only checking")
	addForce(cmd, &f.group.force)
	p.addGroupFlags(cmd, &f.group)
	addForeignExpiry(cmd, &f.group.foreignExpiry)
	addDrainTimeout(cmd, &f.group.drainTimeout)
	return cmd
}

func (p *process) skip(group *admin.Group, f skipFlags) error {
	peek := fmt.Sprintf("`baton peek --partition %s --from sequence:%d --max-events 1 --via GROUP`", f.partition, f.sequence)
	keep := func(event *broker.Event) error {
		err := p.writeDurably(string(eventjson.Append(nil, f.partition, event)), f.group.force)
		if err != nil && f.group.force {
			p.notef("the event could not be written out (%v), but the hub keeps it until it expires: get it with %s, or with the partition suspended and no --via", err, peek)
			return nil
		}
		return err
	}
	result, err := group.Skip(p.stop, f.partition, f.sequence, &admin.SkipOptions{Preview: !f.execute, Keep: keep})
	if result == nil {
		return unchanged(reword(err))
	}
	switch {
	case result.Event != nil && f.execute: // keep has written it
	case result.Event != nil:
		err = p.printEvents(f.partition, []*broker.Event{result.Event})
	default:
		p.notef("the partition is being read, so the event is not shown: see it with %s", peek)
	}
	event := fmt.Sprintf("event %d of partition %s", f.sequence, f.partition)
	if result.Written {
		p.notef("Skipped %s.", event)
	} else if !f.execute {
		p.notef("This is a preview. Add --execute to skip %s.", event)
	}
	return err
}
