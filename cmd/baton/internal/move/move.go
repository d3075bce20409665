// Package move previews or executes a reset or an import, and shows the table of its changes.
package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/preflight"
)

// Flags are those that reset and import share.
type Flags struct {
	Group         flags.Group
	Execute, Live bool
}

// Add adds the flags to cmd.
func (f *Flags) Add(cmd *cobra.Command, env flags.Environment) {
	cmd.Flags().BoolVar(&f.Live, "live", false, "allow a running group, by suspending the partitions for a few seconds")
	cmd.Flags().BoolVar(&f.Execute, "execute", false, "write the checkpoints, instead of showing a preview")
	env.AddRunningGroup(cmd, &f.Group)
}

// Run has do preview or make the changes, and shows them.
func Run(ctx context.Context, c *console.Console, e preflight.Endpoints, f Flags, do func(group *admin.Group, preview bool) (*admin.Result, error)) error {
	b := broker.New(e.Target)
	defer preflight.HangUp(b)
	hub, storeErr := e.Reach(ctx, b)
	// A missing container is created only once a preview has shown the whole plan to be sound.
	first, missing := e, errors.Is(storeErr, checkpointstore.ErrNoContainer)
	if missing {
		first.Store, storeErr = checkpointstore.NewMemory(), nil
	}
	if err := errors.Join(hub.Err, storeErr); err != nil {
		return err
	}
	said := map[string]bool{} // the plan may be made twice
	note := func(text string) {
		if !said[text] {
			said[text] = true
			c.Note(text)
		}
	}
	group, err := first.Group(ctx, hub, note)
	if err != nil {
		return err
	}
	result, err := do(group, missing || !f.Execute)
	switch {
	case missing && err != nil:
		c.Notef("%s %s does not exist", e.Kind, e.Address)
		if f.Execute {
			result = nil // it is only a preview
		}
	case result == nil, err != nil:
	case missing && f.Execute:
		if err := e.Create(ctx); err != nil {
			return err
		}
		c.Notef("created %s %s", e.Kind, e.Address)
		if group, err = e.Group(ctx, hub, note); err != nil {
			return err
		}
		result, err = do(group, false)
	case missing:
		c.Notef("%s %s does not exist; --execute creates it", e.Kind, e.Address)
	case result.New:
		c.Notef("the %s has no state for this group yet; if it has run before, check the %[1]s's and the group's names", e.Kind)
	}
	if _, running := errors.AsType[*admin.LiveError](err); running {
		err = fmt.Errorf("%w; to move its checkpoints while it runs, add --live", err)
	}
	if err = flags.Reword(err); result == nil {
		return Unchanged(err)
	}
	return errors.Join(c.Print(describe(group, result, f.Execute, summarize(result, f, err))), err)
}

func summarize(result *admin.Result, f Flags, err error) string {
	written := 0
	for _, change := range result.Changes {
		if change.Written {
			written++
		}
	}
	switch {
	case !f.Execute && err != nil:
		return "This is a preview."
	case !f.Execute:
		return "This is a preview. Add --execute to write it."
	case written < len(result.Changes) && f.Live:
		return fmt.Sprintf("Wrote %d of %s. Run the command again for the partitions that failed.", written, terminal.Count(len(result.Changes), "checkpoint"))
	case written < len(result.Changes):
		return fmt.Sprintf("Wrote %d of %s. Run the command again before starting the workers.", written, terminal.Count(len(result.Changes), "checkpoint"))
	}
	return "Wrote " + terminal.Count(written, "checkpoint") + "."
}

// Unchanged adds to an error that nothing was written.
func Unchanged(err error) error { return fmt.Errorf("%w\nNo checkpoint was changed", err) }

func describe(group *admin.Group, result *admin.Result, executed bool, summary string) string {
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
	return "Group " + terminal.Printable(group.Path()) + "\n\n" +
		terminal.Table([]string{"PARTITION", "CHECKPOINT", "LAG", "NEW CHECKPOINT", "NEW LAG"}, rows) + "\n" + summary + "\n"
}

func positionCells(p admin.Position) []string {
	var checkpoint string
	if c := p.Checkpoint; c != nil {
		checkpoint = statusview.Position(c)
	} else if p.Unreadable {
		checkpoint = "unreadable"
	}
	return []string{checkpoint, statusview.Lag(p.Lag, !p.LagIsBound)}
}
