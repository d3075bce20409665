package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/clean"
)

func (p *process) resetCommand() *cobra.Command {
	var f moveFlags
	var to place
	var partitions []string
	cmd := &cobra.Command{
		Use:   "reset --to earliest|latest|TIME|sequence:N",
		Short: "Move a stopped group's checkpoints, to replay or to skip events",
		Long: `Reset moves a stopped group's checkpoints, so that the event that --to names is
the first one delivered. It shows a preview unless given --execute, and refuses a
group that is being read.`,
		Example: "  baton reset --to 2026-01-31T09:00:00Z\n  baton reset --to sequence:1200 --partition 3 --execute",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !to.given {
				return errors.New("--to is missing: give earliest, latest, a time or sequence:N")
			}
			// An unset shell variable must not widen the reset to every partition.
			if cmd.Flags().Changed("partition") && len(partitions) == 0 {
				return errors.New("--partition is empty: leave it out to reset every partition")
			}
			e, err := p.endpoints(f.group)
			if err != nil {
				return err
			}
			return p.move(f, e, func(hub broker.Hub) []admin.Move { return resetMoves(hub, partitions, to) })
		},
	}
	addPlace(cmd, &to, "to", "first event to deliver: earliest, latest, a time or sequence:N")
	cmd.Flags().StringSliceVar(&partitions, "partition", nil, "`ids` of the partitions to reset, with commas between (default: all)")
	suggest(cmd, "partition")
	p.addMoveFlags(cmd, &f)
	return cmd
}

func resetMoves(hub broker.Hub, partitions []string, to place) []admin.Move {
	if len(partitions) == 0 {
		partitions = hub.Partitions
	}
	var moves []admin.Move
	for _, id := range partitions {
		if move := (admin.Move{Partition: clean.Value(id), Place: &to.Place}); !slices.Contains(moves, move) {
			moves = append(moves, move)
		}
	}
	return moves
}
