package main

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/move"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/worker"
)

func (p *process) checkpointsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "checkpoints",
		Short: "Export or import a group's checkpoints as JSON",
	}
	cmd.AddCommand(p.exportCommand(), p.importCommand())
	return cmd
}

func (p *process) exportCommand() *cobra.Command {
	var f flags.Group
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the group's checkpoints to standard output",
		Long:    helpText("export"),
		Example: examples("baton checkpoints export > checkpoints.json"),
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return p.withGroup(f, p.export) },
	}
	flags.AddForce(cmd, &f.Force)
	p.getenv.AddGroup(cmd, &f)
	return cmd
}

func (p *process) export(e preflight.Endpoints) error {
	if err := e.ReachStore(p.stop); err != nil {
		return err
	}
	group, err := e.Group(p.stop, nil, nil)
	if err != nil {
		return err
	}
	var export bytes.Buffer
	n, err := group.Export(p.stop, &export)
	if err == nil && n == 0 {
		p.Notef("the %s has no checkpoints for %s", e.Kind, terminal.Printable(group.Path()))
	}
	_, writeErr := export.WriteTo(p.Out)
	return errors.Join(writeErr, flags.Reword(err))
}

func (p *process) importCommand() *cobra.Command {
	var f move.Flags
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Set a group's checkpoints from files",
		Long:  helpText("import"),
		Example: examples(
			"baton checkpoints import checkpoints.json --container new --execute",
			"baton checkpoints import leases/*",
		),
		RunE: func(_ *cobra.Command, names []string) error {
			return p.withGroup(f.Group, func(e preflight.Endpoints) error { return p.importFiles(e, f, names) })
		},
	}
	f.Add(cmd, p.getenv)
	return cmd
}

func (p *process) importFiles(e preflight.Endpoints, f move.Flags, names []string) error {
	if len(names) == 0 {
		if p.ReadsFromTerminal() {
			return errors.New("name the files to import, or pipe them in")
		}
		names = []string{console.StandardInput}
	}
	backups, errs := make([]admin.Backup, len(names)), make([]error, len(names))
	for i, name := range names {
		backups[i], errs[i] = p.readBackup(name)
	}
	if err := errors.Join(errs...); err != nil {
		return move.Unchanged(err)
	}
	return move.Run(p.stop, p.Console, e, f, func(group *admin.Group, preview bool) (*admin.Result, error) {
		return group.Import(p.stop, backups, &admin.ImportOptions{Live: f.Live, Preview: preview})
	})
}

// readBackup gives up on a signal, which a read of a pipe would outlast.
func (p *process) readBackup(name string) (admin.Backup, error) {
	input, closeInput, err := p.Open(name)
	if err != nil {
		return admin.Backup{}, err
	}
	defer closeInput()
	if name == console.StandardInput {
		name = "standard input"
	}
	return console.Abandon(p.stop, 0, worker.ErrInterrupted, func() (admin.Backup, error) { return admin.ReadBackup(name, input) })
}
