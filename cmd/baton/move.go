package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// moveFlags are those that reset and import share.
type moveFlags struct {
	group   groupFlags
	execute bool
}

func (p *process) addMoveFlags(cmd *cobra.Command, f *moveFlags) {
	cmd.Flags().BoolVar(&f.execute, "execute", false, "write the checkpoints, instead of showing a preview")
	p.addGroupFlags(cmd, &f.group)
	addForeignExpiry(cmd, &f.group.foreignExpiry)
}

// move previews or executes the moves that choose makes for the hub.
func (p *process) move(f moveFlags, e endpoints, choose func(broker.Hub) []admin.Move) error {
	b := broker.NewMonitor(broker.New(e.target))
	defer hangUp(b)
	hub, hubErr, storeErr := e.reach(p.stop, b)
	config := e.adminConfig(f.group, b)
	// A missing container is created only once the whole plan is known to be sound.
	missing := errors.Is(storeErr, checkpointstore.ErrNoContainer)
	if missing {
		config.Store, storeErr = checkpointstore.NewMemory(), nil
	}
	if err := errors.Join(hubErr, storeErr); err != nil {
		return err
	}
	group, err := admin.Open(p.stop, config)
	if err != nil {
		return err
	}
	plan, err := group.Plan(p.stop, hub, choose(hub))
	if err != nil {
		return unchanged(err)
	}
	if plan.New && !missing {
		p.notef("the container has no state for this group yet; if it has run before, check the container's and the group's names")
	}
	if !f.execute {
		if missing {
			p.notef("container %s does not exist; --execute creates it", preflight.Address(e.container))
		}
		if plan.Live != nil {
			return errors.Join(p.showPlan(group, plan, false, "This is a preview."), plan.Live)
		}
		return p.showPlan(group, plan, false, "This is a preview. Add --execute to write it.")
	}
	if missing {
		if err := e.createContainer(p.stop); err != nil {
			return err
		}
		p.notef("created container %s", preflight.Address(e.container))
		if group, err = admin.Open(p.stop, e.adminConfig(f.group, b)); err != nil {
			return err
		}
	}
	return p.execute(group, plan)
}

func (p *process) execute(group *admin.Group, plan *admin.Plan) error {
	err := group.Execute(p.stop, plan)
	if !plan.Begun {
		return unchanged(err)
	}
	written := 0
	for _, change := range plan.Changes {
		if change.Written {
			written++
		}
		if given := change.Disagreed; given != nil && change.Written {
			p.notef("partition %s: offset %s and sequence number %d name different events; the checkpoint is the earlier, event %d",
				change.To.Partition, given.Offset, given.SequenceNumber, change.To.SequenceNumber)
		}
	}
	summary := "Wrote " + count(written, "checkpoint") + "."
	if written < len(plan.Changes) {
		summary = fmt.Sprintf("Wrote %d of %s. Run the command again before starting the workers.", written, count(len(plan.Changes), "checkpoint"))
	}
	return errors.Join(p.showPlan(group, plan, true, summary), err)
}

func unchanged(err error) error { return fmt.Errorf("%w\nNo checkpoint was changed", err) }

func (p *process) showPlan(group *admin.Group, plan *admin.Plan, executed bool, summary string) error {
	var rows [][]string
	var batonOnly []string
	for _, c := range plan.Changes {
		var from string
		if c.From.Unreadable != nil {
			from = "unreadable"
		} else if c.From.Exists() {
			from = describePosition(c.From.Position, c.From.StartTime)
		}
		lag := func(checkpoint records.Checkpoint) string { return describeLag(admin.Lag(checkpoint, plan.Hub, c.End)) }
		row := []string{c.To.Partition, from, lag(c.From), describePosition(c.To.Position, c.To.StartTime), lag(c.To)}
		if executed && !c.Written {
			row[3], row[4] = "failed", ""
		}
		if c.Written && c.NeedsBaton() {
			batonOnly = append(batonOnly, c.To.Partition)
		}
		rows = append(rows, row)
	}
	if len(batonOnly) > 0 {
		summary += "\nOnly Baton starts at the right event in partition " + strings.Join(batonOnly, ", ") + ": there is no offset to save, so an official processor would start at the earliest."
	}
	_, err := io.WriteString(p.stdout, "Group "+printable(group.Path())+"\n\n"+
		table([]string{"PARTITION", "CHECKPOINT", "LAG", "NEW CHECKPOINT", "NEW LAG"}, rows)+"\n"+summary+"\n")
	return err
}
