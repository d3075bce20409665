package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/backup"
	"github.com/ehbaton/baton/internal/broker"
)

func (p *process) importCommand() *cobra.Command {
	var f moveFlags
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Set a stopped group's checkpoints from files",
		Long: `Import sets a stopped group's checkpoints from files, or from standard input. It
reads an export, and the lease blobs of EventProcessorHost, of Azure Functions
before extension 5, of azure-event-hubs-go v3 and of older Dapr.

It shows a preview unless given --execute, refuses a group that is being read,
and writes nothing if any of its input is bad.`,
		Example: "  baton checkpoints import checkpoints.json --container new --execute\n  baton checkpoints import leases/*",
		RunE:    func(_ *cobra.Command, names []string) error { return p.importFiles(f, names) },
	}
	p.addMoveFlags(cmd, &f)
	return cmd
}

func (p *process) importFiles(f moveFlags, names []string) error {
	e, err := p.endpoints(f.group)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if readsFromTerminal(p.stdin) {
			return errors.New("name the files to import, or pipe them in")
		}
		names = []string{standardInput}
	}
	var entries []backup.Entry
	var errs []error
	for _, name := range names {
		found, err := p.readEntries(name)
		entries, errs = append(entries, found...), append(errs, err)
	}
	errs = append(errs, p.checkOrigins(entries, e.target))
	entries, err = backup.Merge(entries)
	if err = errors.Join(append(errs, err)...); err != nil {
		return unchanged(err)
	}

	var moves []admin.Move
	for _, entry := range entries {
		move := admin.Move{Partition: entry.Partition, Checkpoint: entry.Checkpoint, Source: entry.Source}
		switch entry.Kind {
		case backup.Unset:
			p.notef("%s", printable(fmt.Sprintf("%s: partition %.40s has no position, and is left as it is", entry.Source, entry.Partition)))
			continue
		case backup.Latest:
			p.notef("%s", printable(fmt.Sprintf("%s: partition %.40s is at @latest, which is taken as its end now", entry.Source, entry.Partition)))
			move.Place = &admin.Place{Kind: admin.Latest}
		case backup.Stored:
		}
		moves = append(moves, move)
	}
	if len(moves) == 0 {
		return errors.New("the input has no checkpoint to import")
	}
	return p.move(f, e, func(broker.Hub) []admin.Move { return moves })
}

// readEntries gives up on a signal, which a read of a pipe would outlast.
func (p *process) readEntries(name string) ([]backup.Entry, error) {
	input, closeInput, err := p.open(name)
	if err != nil {
		return nil, err
	}
	defer closeInput()
	if name == standardInput {
		name = "standard input"
	}
	var entries []backup.Entry
	done := make(chan error, 1)
	go func() {
		var err error
		entries, err = backup.Read(name, input)
		done <- err
	}()
	select {
	case err := <-done:
		return entries, err
	case <-p.stop.Done():
		return nil, errInterrupted
	}
}

// checkOrigins refuses another hub's export. Another namespace may be an alias of
// this one, so there the hub's creation time decides.
func (p *process) checkOrigins(entries []backup.Entry, target broker.Target) error {
	warned := false
	for _, entry := range entries {
		if entry.Hub != "" && !strings.EqualFold(entry.Hub, target.Name) {
			return fmt.Errorf("%s: the export is of event hub %.80q, not %q, and positions do not carry over between hubs", entry.Source, entry.Hub, target.Name)
		}
		if !warned && entry.Namespace != "" && !strings.EqualFold(entry.Namespace, target.Namespace) {
			p.notef("the export is from namespace %.80q, not %q: its positions hold only if that is the same event hub", entry.Namespace, target.Namespace)
			warned = true
		}
	}
	return nil
}
