// A command that must not lose what it writes, such as the copy of a skipped event,
// calls writeDurably. To refuse before it does anything else, it calls refuseNull.

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ehbaton/baton/cmd/baton/internal/stream"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

// takePatience is how long a reader may take to start.
const takePatience = 5 * time.Second

var errUnread = errors.New("interrupted while standard output is not being read")

// output is standard output. After a signal it gives up on a write that does not
// end, which would otherwise keep the process alive.
type output struct {
	direct io.Writer
	stop   context.Context
}

func (o output) Write(data []byte) (int, error) {
	data = bytes.Clone(data) // the write may outlive this call
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = o.direct.Write(data)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-o.stop.Done():
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(readerPatience):
		return 0, errUnread
	}
}

// refuseNull refuses a standard output that keeps nothing.
func (p *process) refuseNull(f force) error {
	if !writesToNull(p.stdout) {
		return nil
	}
	return f.refuse(errors.New("standard output is closed or is the null device, so events would be thrown away"),
		"Send it to a file or a pipe; to pass events unread, use `baton reset`")
}

// writeDurably writes whole lines to standard output. In a regular file they start
// on a line of their own, and are on the disk when it returns. A pipe's reader has taken them.
func (p *process) writeDurably(lines string, f force) error {
	if err := p.refuseNull(f); err != nil {
		return err
	}
	if writesToTerminal(p.stdout) {
		lines = terminal.EscapeControls(lines)
	}
	out := stream.Open(direct(p.stdout))
	if _, err := (output{out, p.stop}).Write([]byte(lines)); err != nil {
		return err
	}
	if !out.Flush(p.stop, takePatience) {
		return cmp.Or(out.Err(), errors.New("standard output is not being read"))
	}
	return nil
}

// count returns "1 event" or "2 events".
func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
