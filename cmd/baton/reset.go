package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/move"
	"github.com/ehbaton/baton/internal/preflight"
)

func (p *process) resetCommand() *cobra.Command {
	var f move.Flags
	var to flags.Place
	var partitions []string
	cmd := &cobra.Command{
		Use:   "reset --to earliest|latest|TIME|-AGE|sequence:N",
		Short: "Move a group's checkpoints, to replay or to skip events",
		Long:  helpText("reset"),
		Example: examples(
			"baton reset --to 2026-01-31T09:00:00Z",
			"baton reset --to sequence:1200 --partition 3 --execute",
			"baton reset --to -1h --live --execute",
		),
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			if !to.Given {
				return errors.New("--to is missing: give earliest, latest, a time, an age such as -1h, or sequence:N")
			}
			if to.Repeated {
				p.Notef("--to is given more than once, and only the last counts: %s", to.Place)
			}
			return p.withGroup(f.Group, func(e preflight.Endpoints) error {
				return move.Run(p.stop, p.Console, e, f, func(group *admin.Group, preview bool) (*admin.Result, error) {
					return group.Reset(p.stop, to.Place, &admin.ResetOptions{Partitions: partitions, Live: f.Live, Preview: preview})
				})
			})
		},
	}
	flags.AddPlace(cmd, &to, "to", "first event to deliver: earliest, latest, a time, an age such as -1h, or sequence:N")
	flags.AddPartitions(cmd, &partitions)
	f.Add(cmd, p.getenv)
	return cmd
}
