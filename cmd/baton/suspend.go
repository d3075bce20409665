package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

func (p *process) suspendCommand() *cobra.Command {
	var f flags.Group
	var options admin.SuspendOptions
	cmd := &cobra.Command{
		Use:     "suspend",
		Short:   "Stop the reading of partitions until they are resumed",
		Long:    helpText("suspend"),
		Example: examples(`baton suspend --partition 3 --reason "the sink is down"`),
		Args:    noArguments,
		RunE: func(*cobra.Command, []string) error {
			return p.operate(f, func(group *admin.Group) error {
				suspended, err := group.Suspend(p.stop, &options)
				switch {
				case errors.Is(err, admin.ErrUnsaved):
					return fmt.Errorf("%w\nThe suspension of %s stands, and reading has stopped. `baton resume` goes on from the checkpoints, and `baton reset --live` moves them", err, namePartitions(suspended))
				case err != nil && len(suspended) > 0:
					return fmt.Errorf("%w\nThe suspension of %s stands, but reading may not have stopped: run this again, or undo it with `baton resume`", err, namePartitions(suspended))
				case err != nil:
					return flags.Reword(err)
				}
				return p.Print("Suspended " + namePartitions(suspended) + ".\n")
			})
		},
	}
	flags.AddPartitions(cmd, &options.Partitions)
	cmd.Flags().StringVar(&options.Reason, "reason", "", "`text` for status to show")
	flags.Suggest(cmd, "reason")
	p.getenv.AddRunningGroup(cmd, &f)
	return cmd
}

func (p *process) resumeCommand() *cobra.Command {
	var f flags.Group
	var options admin.ResumeOptions
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Let suspended partitions be read again",
		Long:  helpText("resume"),
		Example: examples(
			"baton resume --partition 3",
			`baton resume --reason "the sink is down"`,
		),
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("reason") && options.Reason == "" {
				return errors.New("--reason is empty: give the text that `baton status` shows, or use --partition")
			}
			return p.operate(f, func(group *admin.Group) error {
				resumed, err := group.Resume(p.stop, &options)
				summary := "Resumed " + namePartitions(resumed) + "."
				if len(resumed) == 0 && err != nil {
					return flags.Reword(err)
				} else if len(resumed) == 0 {
					summary = "There was no suspension to end in " + terminal.Printable(group.Path()) + "."
				}
				return errors.Join(err, p.Print(summary+"\n"))
			})
		},
	}
	flags.AddPartitions(cmd, &options.Partitions)
	cmd.Flags().StringVar(&options.Reason, "reason", "", "resume only the partitions that were suspended with this `text`")
	flags.Suggest(cmd, "reason")
	flags.AddForce(cmd, &f.Force)
	p.getenv.AddGroup(cmd, &f)
	return cmd
}

func namePartitions(ids []string) string {
	noun := "partitions "
	if len(ids) == 1 {
		noun = "partition "
	}
	return noun + terminal.Printable(strings.Join(ids, ", "))
}
