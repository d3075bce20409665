// Baton reads an Azure event hub across a fleet of workers, and inspects and
// repairs the fleet's checkpoints. Run "baton help" for its commands.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/internal/worker"
)

func main() { os.Exit(thisProcess(settings.Environment(os.Getenv).Identity).run(os.Args[1:])) }

// process is all that the commands know of the world outside.
type process struct {
	// Commands use the streams through Console, which run puts around them.
	*console.Console
	stdin          io.Reader
	stdout, stderr io.Writer
	// adoptLog, if set, redirects what libraries write to the standard logger.
	adoptLog func(io.Writer)
	// limitMemory, if set, is debug.SetMemoryLimit.
	limitMemory func(int64) int64
	getenv      flags.Environment
	// stop ends at the first signal, and hurry at the second.
	stop, hurry context.Context
	signIn      func() (azcore.TokenCredential, error)
	tls         *tls.Config // nil for the system's trust
}

func thisProcess(signIn func() (azcore.TokenCredential, error)) *process {
	// A closed pipe must fail the write. By default it would kill the process,
	// with its checkpoints unsaved and its partitions unreleased.
	signal.Ignore(syscall.SIGPIPE)

	stop, hurry, _ := worker.Signals() // for as long as the process lives
	return &process{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, adoptLog: log.SetOutput, limitMemory: debug.SetMemoryLimit,
		getenv: os.Getenv, stop: stop, hurry: hurry, signIn: signIn,
	}
}

// run returns the exit status.
func (p *process) run(args []string) int {
	p.Console = console.New(p.stop, p.stdin, p.stdout, p.stderr, args)
	defer p.Close()
	if p.adoptLog != nil {
		p.adoptLog(p.Err)
	}
	root := p.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	if err := root.ExecuteContext(p.stop); err != nil {
		p.Report(err)
		return 1
	}
	return 0
}

func (p *process) endpoints() preflight.Endpoints {
	return preflight.New(p.signIn, p.tls, settings.Environment(p.getenv))
}

// withGroup calls do with the group's endpoints, which are not yet reached.
func (p *process) withGroup(g flags.Group, do func(preflight.Endpoints) error) error {
	e, err := p.endpoints().WithGroup(g.Group)
	if err != nil {
		return err
	}
	defer e.Close()
	e.Admin = admin.Options{GroupPath: g.Path, Timings: g.Timings, Force: bool(g.Force)}
	return do(e)
}

// operate calls do with the group, once both services have been tried.
func (p *process) operate(g flags.Group, do func(*admin.Group) error) error {
	return p.withGroup(g, func(e preflight.Endpoints) error {
		hub, storeErr := e.Reach(p.stop, broker.New(e.Target))
		defer preflight.HangUp(hub)
		if storeErr != nil || errors.Is(hub.Err, broker.ErrNotFound) {
			return errors.Join(hub.Err, storeErr)
		}
		// The group reports any other error of the hub's if it needs the hub.
		group, err := e.Group(p.stop, hub, p.Note)
		if err != nil {
			return err
		}
		return do(group)
	})
}

func (p *process) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "baton",
		Short:         "Read an Azure event hub across a fleet of workers",
		Long:          helpText("baton"),
		Version:       describeVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(p.Out)
	root.SetErr(p.Err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		p.consumeCommand(), p.sendCommand(), p.statusCommand(), p.peekCommand(),
		p.suspendCommand(), p.resumeCommand(), p.skipCommand(), p.resetCommand(), p.checkpointsCommand(),
		p.emulatorCommand(), p.demoCommand(), p.versionCommand(),
	)
	flags.CleanAll(root)
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "help" {
			cmd.RunE = showHelp
		} else if !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		}
	}
	root.AddCommand(helpTopics()...) // last, since the loop above would make commands of them
	return root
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
