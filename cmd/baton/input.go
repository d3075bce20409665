package main

import (
	"fmt"
	"io"
	"os"

	"github.com/ehbaton/baton/internal/clean"
)

// standardInput stands for it among file names.
const standardInput = "-"

// open returns a file or standard input, and the function that closes it.
func (p *process) open(name string) (io.Reader, func(), error) {
	if name == standardInput {
		return p.stdin, func() {}, nil
	}
	file, err := os.Open(name)
	if err != nil {
		// A pasted path may have brought its quotes along.
		var again error
		if file, again = os.Open(clean.Value(name)); again != nil {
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

// rereadable reports whether r is a regular file, and where it stands.
func rereadable(r io.Reader) (file *os.File, position int64, ok bool) {
	if file, ok = r.(*os.File); !ok {
		return nil, 0, false
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, false
	}
	position, err = file.Seek(0, io.SeekCurrent)
	return file, position, err == nil
}
