package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
)

func (p *process) importCommand() *cobra.Command {
	var f moveFlags
	cmd := &cobra.Command{
		Use:   "import [FILE...]",
		Short: "Set a group's checkpoints from files",
		Long: `Import sets a group's checkpoints from files, or from standard input. It
reads an export, and the lease blobs of EventProcessorHost, of Azure Functions
before extension 5, of azure-event-hubs-go v3 and of older Dapr.

It shows a preview unless given --execute, and writes nothing if any of its input
is bad. It refuses a group that is being read, unless given --live.`,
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
	backups, errs := make([]admin.Backup, len(names)), make([]error, len(names))
	for i, name := range names {
		backups[i], errs[i] = p.readBackup(name)
	}
	if err := errors.Join(errs...); err != nil {
		return unchanged(err)
	}
	return p.move(f, e, func(group *admin.Group, preview bool) (*admin.Result, error) {
		return group.Import(p.stop, backups, &admin.ImportOptions{Live: f.live, Preview: preview})
	})
}

// readBackup gives up on a signal, which a read of a pipe would outlast.
func (p *process) readBackup(name string) (admin.Backup, error) {
	input, closeInput, err := p.open(name)
	if err != nil {
		return admin.Backup{}, err
	}
	defer closeInput()
	if name == standardInput {
		name = "standard input"
	}
	var read admin.Backup
	done := make(chan error, 1)
	go func() {
		var err error
		read, err = admin.ReadBackup(name, input)
		done <- err
	}()
	select {
	case err := <-done:
		return read, err
	case <-p.stop.Done():
		return admin.Backup{}, errInterrupted
	}
}
