// Package console is the process's three streams. It keeps a stream that nobody reads
// from holding the process, and keeps secrets and control codes out of messages.
package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/stream"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/clean"
	"github.com/ehbaton/baton/internal/logging"
	"github.com/ehbaton/baton/internal/settings"
)

// takePatience is how long a reader may take to start.
const takePatience = 5 * time.Second

// StandardInput stands for it among file names.
const StandardInput = "-"

var errUnread = errors.New("interrupted while standard output is not being read")

// Console is standard input, output and error.
type Console struct {
	// A write to Out gives up soon after a signal, and one to Err never blocks.
	Out io.Writer
	Err *logging.Stream
	// Unguarded is standard output itself, for a caller that bounds its own writes.
	Unguarded io.Writer

	in   io.Reader
	errs io.Writer
	stop context.Context
}

// New guards the streams. stop ends at a signal, and args may hold keys to hide.
func New(stop context.Context, in io.Reader, out, errs io.Writer, args []string) *Console {
	log := logging.New(errs, args)
	return &Console{Out: output{out, stop}, Err: log, Unguarded: out, in: in, errs: errs, stop: stop}
}

// Close waits a moment for standard error to take what is left.
func (c *Console) Close() { c.Err.Flush(true) }

// Notef writes a line to standard error. It waits a moment for that, so that a
// terminal shows the line before any output that follows.
func (c *Console) Notef(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Err, format+"\n", args...)
	c.Err.Flush(false)
}

// Note is Notef for text that may quote what others have stored.
func (c *Console) Note(text string) { c.Notef("%s", terminal.Printable(text)) }

// Report writes an error to standard error.
func (c *Console) Report(err error) {
	c.Notef("baton: %s", terminal.PrintableLines(flags.NameBesideVariables(err.Error())))
}

// ReadsFromTerminal reports whether standard input is a terminal.
func (c *Console) ReadsFromTerminal() bool { return isTerminal(c.in) }

// WritesToTerminal reports whether standard output is a terminal.
func (c *Console) WritesToTerminal() bool { return isTerminal(c.Unguarded) }

// ErrScreen returns the present size of standard error, and whether it is a terminal.
func (c *Console) ErrScreen() (terminal.Screen, bool) {
	return terminal.ScreenOf(c.errs), isTerminal(c.errs)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Open returns a file or standard input, and the function that closes it.
func (c *Console) Open(name string) (io.Reader, func(), error) {
	if name == StandardInput {
		return c.in, func() {}, nil
	}
	file, err := os.Open(name)
	if err != nil {
		// A pasted path may have brought its quotes along.
		var again error
		if file, again = os.Open(settings.Unpaste(name)); again != nil {
			return nil, nil, err
		}
	}
	closeFile := func() { _ = file.Close() } // it was only read
	if info, err := file.Stat(); err == nil && info.IsDir() {
		closeFile()
		return nil, nil, fmt.Errorf("%s is a directory: name a file", name)
	}
	return file, closeFile, nil
}

// Print writes to standard output.
func (c *Console) Print(text string) error {
	_, err := io.WriteString(c.Out, text)
	return err
}

// Escape spells out the control codes in lines of JSON, if they go to a terminal.
func (c *Console) Escape(lines string) string {
	if c.WritesToTerminal() {
		return clean.EscapeControls(lines)
	}
	return lines
}

// RefuseNull refuses a standard output that keeps nothing. That includes one that was closed
// when the process began, since the Go runtime opens the null device in its place.
func (c *Console) RefuseNull(f flags.Force) error {
	file, ok := c.Unguarded.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	// On Windows, pipes and consoles have no identity by which SameFile could tell them from it.
	if err != nil || nullErr != nil || info.Mode()&os.ModeCharDevice == 0 || c.WritesToTerminal() || !os.SameFile(info, null) {
		return nil
	}
	return f.Refuse(errors.New("standard output is closed or is the null device, so events would be thrown away"),
		"Send it to a file or a pipe; to pass events unread, use `baton reset`")
}

// PrintDurably is for lines that must not be lost. When it returns they are on the disk, starting on a
// line of their own, or a pipe's reader has taken them. Call RefuseNull first: the null device takes anything.
func (c *Console) PrintDurably(lines string) error {
	out := stream.Open(c.Unguarded)
	if _, err := io.WriteString(output{out, c.stop}, c.Escape(lines)); err != nil {
		return err
	}
	if !out.Flush(c.stop, takePatience) {
		return cmp.Or(out.Err(), errors.New("standard output is not being read"))
	}
	return nil
}

// output is standard output. After a signal it gives up on a write that does not
// end, which would otherwise keep the process alive.
type output struct {
	direct io.Writer
	stop   context.Context
}

func (o output) Write(data []byte) (int, error) {
	data = bytes.Clone(data) // the write may outlive this call
	return Abandon(o.stop, logging.ReaderPatience, errUnread, func() (int, error) { return o.direct.Write(data) })
}

// Abandon makes a call that cannot be cancelled, such as a read or a write of a pipe. If the call
// outlasts stop by more than grace, Abandon leaves it running and returns abandoned.
func Abandon[T any](stop context.Context, grace time.Duration, abandoned error, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-stop.Done():
	}
	select {
	case err := <-done:
		return result, err
	case <-time.After(grace):
		return none, abandoned
	}
}
