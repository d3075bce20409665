// Baton reads an Azure event hub across a fleet of workers, and inspects and
// repairs the fleet's checkpoints. Run "baton help" for its commands.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

func main() { os.Exit(thisProcess(signIn).run(os.Args[1:])) }

func signIn() (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) }

// process is all that the commands know of the world outside.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
	// stop ends at the first signal, and hurry at the second.
	stop, hurry context.Context
	signIn      func() (azcore.TokenCredential, error)
	tls         *tls.Config // nil for the system's trust
}

var errInterrupted = errors.New("interrupted")

func thisProcess(signIn func() (azcore.TokenCredential, error)) *process {
	// A closed pipe must fail the write. By default it would kill the process,
	// with its checkpoints unsaved and its partitions held.
	signal.Ignore(syscall.SIGPIPE)

	stop, first := context.WithCancelCause(context.Background())
	hurry, second := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		first(errInterrupted)
		<-signals
		second(errInterrupted)
		signal.Stop(signals) // a third one kills
	}()
	return &process{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, stop: stop, hurry: hurry, signIn: signIn}
}

// run returns the exit status.
func (p *process) run(args []string) int {
	root := p.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	if err := root.ExecuteContext(p.stop); err != nil {
		p.report(err)
		return 1
	}
	return 0
}

func (p *process) report(err error) { p.notef("baton: %s", printableLines(redact(err.Error()))) }

// notef writes a line to standard error, where a failure has nowhere to go.
func (p *process) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(p.stderr, format+"\n", args...)
}
