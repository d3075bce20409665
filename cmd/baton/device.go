package main

import (
	"io"
	"os"

	"golang.org/x/term"
)

// direct returns the stream behind standard output's guard.
func direct(w io.Writer) io.Writer {
	if guarded, ok := w.(output); ok {
		return guarded.direct
	}
	return w
}

func writesToTerminal(w io.Writer) bool {
	file, ok := direct(w).(*os.File)
	return ok && isTerminal(file)
}

func readsFromTerminal(r io.Reader) bool {
	file, ok := r.(*os.File)
	return ok && isTerminal(file)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// writesToNull is also true of a descriptor that was closed when the process
// began: the Go runtime opens the null device in its place.
func writesToNull(w io.Writer) bool {
	file, ok := direct(w).(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	// On Windows, pipes and consoles have no identity by which SameFile could tell them from it.
	return err == nil && nullErr == nil && info.Mode()&os.ModeCharDevice != 0 && !isTerminal(file) && os.SameFile(info, null)
}
