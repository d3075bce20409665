package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/demo"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
)

const defaultDemoDuration = 20 * time.Second

func (p *process) demoCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a fleet scale out, deploy and crash, with no Azure account",
		Long:  helpText("demo"),
		Args:  noArguments,
		RunE: func(*cobra.Command, []string) error {
			return demo.Run(p.stop, cmp.Or(duration, defaultDemoDuration), p.Out)
		},
	}
	flags.AddDuration(cmd, &duration, "duration", "how long to run; a step that needs longer gets it (default 20s)")
	return cmd
}
