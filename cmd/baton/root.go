package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (p *process) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "baton",
		Short: "Read an Azure event hub across a fleet of workers",
		Long: `Baton reads an Azure event hub across a fleet of workers, and inspects and
repairs the fleet's checkpoints.

Start with "baton demo", which needs no Azure account.`,
		Version:       describeVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetIn(p.stdin)
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		p.consumeCommand(), p.sendCommand(), p.statusCommand(), p.peekCommand(),
		p.suspendCommand(), p.resumeCommand(), p.skipCommand(), p.resetCommand(), p.checkpointsCommand(),
		p.emulatorCommand(), p.demoCommand(), p.versionCommand(),
	)
	readNumbersPlainly(root)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.RunE = showHelp
		} else if !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		}
	}
	return root
}

// showHelp fails on an unknown topic, where cobra would write it to standard output,
// secrets and all, and exit 0.
func showHelp(help *cobra.Command, topic []string) error {
	cmd, _, err := help.Root().Find(topic)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	return cmd.Help()
}

// needSubcommand fails on a mistyped subcommand, where cobra would print the help and exit 0.
func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("unknown command %.40q for %q: use %s", args[0], cmd.CommandPath(), strings.Join(names, " or "))
}

// noArguments does not quote a stray argument, which may be part of a secret.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q takes only flags; quote a value that has spaces\nSee \"%[1]s --help\"", cmd.CommandPath())
	}
	return nil
}

// suggest completes a flag's value from a fixed list, and never with file names.
func suggest(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
