package main

import (
	"bytes"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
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
	var f groupFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the group's checkpoints to standard output",
		Long: `Export writes the group's checkpoints to standard output as JSON. It reads only
the checkpoint store, and the group may be running.`,
		Example: "  baton checkpoints export > checkpoints.json",
		Args:    noArguments,
		RunE:    func(*cobra.Command, []string) error { return p.export(f) },
	}
	addForce(cmd, &f.force)
	p.addGroupFlags(cmd, &f)
	return cmd
}

func (p *process) export(f groupFlags) error {
	e, err := p.endpoints(f)
	if err != nil {
		return err
	}
	if err := e.reachStore(p.stop); err != nil {
		return err
	}
	group, err := e.group(p.stop, f, nil, nil)
	if err != nil {
		return err
	}
	var export bytes.Buffer
	n, err := group.Export(p.stop, &export)
	if err == nil && n == 0 {
		p.notef("the %s has no checkpoints for %s", e.kind(), terminal.Printable(group.Path()))
	}
	_, writeErr := export.WriteTo(p.stdout)
	return errors.Join(writeErr, reword(err))
}
