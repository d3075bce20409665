package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// moveFlags are those that reset and import share.
type moveFlags struct {
	group   groupFlags
	execute bool
	live    bool
}

func (p *process) addMoveFlags(cmd *cobra.Command, f *moveFlags) {
	cmd.Flags().BoolVar(&f.live, "live", false, "allow a running group, by suspending the partitions for a few seconds")
	cmd.Flags().BoolVar(&f.execute, "execute", false, "write the checkpoints, instead of showing a preview")
	addForce(cmd, &f.group.force)
	p.addGroupFlags(cmd, &f.group)
	addForeignExpiry(cmd, &f.group.foreignExpiry)
	addDrainTimeout(cmd, &f.group.drainTimeout)
}

// move previews or executes a reset or an import.
func (p *process) move(f moveFlags, e endpoints, do func(group *admin.Group, preview bool) (*admin.Result, error)) error {
	b := broker.New(e.target)
	defer hangUp(b)
	hub, hubErr, storeErr := e.reach(p.stop, b)
	// A missing container is created only once a preview has shown the whole plan to be sound.
	first, missing := e, errors.Is(storeErr, checkpointstore.ErrNoContainer)
	if missing {
		first.store, storeErr = checkpointstore.NewMemory(), nil
	}
	if err := errors.Join(hubErr, storeErr); err != nil {
		return err
	}
	note := p.noteOnce()
	group, err := first.group(p.stop, f.group, reached{Broker: b, hub: hub}, note)
	if err != nil {
		return err
	}
	result, err := do(group, missing || !f.execute)
	switch {
	case missing && err != nil:
		p.notef("%s %s does not exist", e.kind(), e.address())
		if f.execute {
			result = nil // it is only a preview
		}
	case result == nil, err != nil:
	case missing && f.execute:
		if err := e.create(p.stop); err != nil {
			return err
		}
		p.notef("created %s %s", e.kind(), e.address())
		if group, err = e.group(p.stop, f.group, reached{Broker: b, hub: hub}, note); err != nil {
			return err
		}
		result, err = do(group, false)
	case missing:
		p.notef("%s %s does not exist; --execute creates it", e.kind(), e.address())
	case result.New:
		p.notef("the %s has no state for this group yet; if it has run before, check the %[1]s's and the group's names", e.kind())
	}
	if _, running := errors.AsType[*admin.LiveError](err); running {
		err = fmt.Errorf("%w; to move its checkpoints while it runs, add --live", err)
	}
	if err = reword(err); result == nil {
		return unchanged(err)
	}
	return errors.Join(p.showResult(group, result, f.execute, summarize(result, f, err)), err)
}

// noteOnce is note for a plan that may be made twice.
func (p *process) noteOnce() func(string) {
	said := map[string]bool{}
	return func(text string) {
		if !said[text] {
			said[text] = true
			p.note(text)
		}
	}
}

func summarize(result *admin.Result, f moveFlags, err error) string {
	written := 0
	for _, change := range result.Changes {
		if change.Written {
			written++
		}
	}
	switch {
	case !f.execute && err != nil:
		return "This is a preview."
	case !f.execute:
		return "This is a preview. Add --execute to write it."
	case written < len(result.Changes) && f.live:
		return fmt.Sprintf("Wrote %d of %s. Run the command again for the partitions that failed.", written, count(len(result.Changes), "checkpoint"))
	case written < len(result.Changes):
		return fmt.Sprintf("Wrote %d of %s. Run the command again before starting the workers.", written, count(len(result.Changes), "checkpoint"))
	}
	return "Wrote " + count(written, "checkpoint") + "."
}

func unchanged(err error) error { return fmt.Errorf("%w\nNo checkpoint was changed", err) }

func (p *process) showResult(group *admin.Group, result *admin.Result, executed bool, summary string) error {
	var rows [][]string
	var batonOnly []string
	for _, c := range result.Changes {
		row := slices.Concat([]string{c.Partition}, positionCells(c.From), positionCells(c.To))
		if executed && !c.Written {
			row[3], row[4] = "failed", ""
		}
		if c.NeedsBaton {
			batonOnly = append(batonOnly, c.Partition)
		}
		rows = append(rows, row)
	}
	if len(batonOnly) > 0 {
		summary += "\nOnly Baton starts at the right event in partition " + strings.Join(batonOnly, ", ") + ": there is no offset to save, so an official processor would start at the earliest."
	}
	_, err := io.WriteString(p.stdout, "Group "+terminal.Printable(group.Path())+"\n\n"+
		terminal.Table([]string{"PARTITION", "CHECKPOINT", "LAG", "NEW CHECKPOINT", "NEW LAG"}, rows)+"\n"+summary+"\n")
	return err
}

func positionCells(p admin.Position) []string {
	var checkpoint string
	if c := p.Checkpoint; c != nil {
		checkpoint = statusview.Position(records.Position{Offset: c.Offset, SequenceNumber: c.Sequence}, c.StartTime)
	} else if p.Unreadable {
		checkpoint = "unreadable"
	}
	return []string{checkpoint, statusview.Lag(p.Lag, !p.LagIsBound)}
}
