package main

import (
	"io"
	"os"
)

func writesToTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && isTerminal(file)
}

func readsFromTerminal(r io.Reader) bool {
	file, ok := r.(*os.File)
	return ok && isTerminal(file)
}

func isTerminal(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !writesToNull(file)
}

// writesToNull is also true of a descriptor that was closed when the process
// began: the Go runtime opens the null device in its place.
func writesToNull(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}
