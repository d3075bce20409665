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
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/cmd/baton/internal/transport"
)

func main() { os.Exit(thisProcess(signIn).run(os.Args[1:])) }

func signIn() (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{Transport: transport.HTTPClient(nil, os.Getenv)}
	return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
}

// process is all that the commands know of the world outside.
type process struct {
	stdin io.Reader
	// Once run has begun, stdout is an output and stderr is notes.
	stdout, stderr io.Writer
	notes          *notes
	// adoptLog, if set, redirects what libraries write to the standard logger.
	adoptLog func(io.Writer)
	// limitMemory, if set, is debug.SetMemoryLimit.
	limitMemory func(int64) int64
	getenv      func(string) string
	// stop ends at the first signal, and hurry at the second.
	stop, hurry context.Context
	signIn      func() (azcore.TokenCredential, error)
	tls         *tls.Config // nil for the system's trust
	// databases are closed when the command ends.
	databases []*database
}

var errInterrupted = errors.New("interrupted")

func thisProcess(signIn func() (azcore.TokenCredential, error)) *process {
	// A closed pipe must fail the write. By default it would kill the process,
	// with its checkpoints unsaved and its partitions unreleased.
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
	return &process{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, adoptLog: log.SetOutput, limitMemory: debug.SetMemoryLimit,
		getenv: os.Getenv, stop: stop, hurry: hurry, signIn: signIn,
	}
}

// run returns the exit status.
func (p *process) run(args []string) int {
	p.guardStreams(args)
	defer p.notes.close()
	defer p.closeDatabases()
	root := p.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	if err := root.ExecuteContext(p.stop); err != nil {
		p.report(err)
		return 1
	}
	return 0
}

// guardStreams keeps a stream that nobody reads from holding the process.
func (p *process) guardStreams(args []string) {
	p.notes = newNotes(p.stderr, redactor(args))
	p.stdout, p.stderr = output{p.stdout, p.stop}, p.notes
	if p.adoptLog != nil {
		p.adoptLog(p.notes)
	}
}

func (p *process) report(err error) { p.notef("baton: %s", terminal.PrintableLines(err.Error())) }

// notef writes a line to standard error. It waits a moment for that, so that a
// terminal shows the line before any output that follows.
func (p *process) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(p.notes, format+"\n", args...)
	p.notes.flush()
}
