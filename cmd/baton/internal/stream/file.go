package stream

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
)

// File appends lines to a regular file. A line that is glued to part of another
// cannot be parsed, so File leaves no such part, and ends one that it finds.
type File struct {
	file  *os.File
	begun bool
}

// NewFile does not touch the file before the first write.
func NewFile(file *os.File) *File { return &File{file: file} }

// Write takes whole lines. If it fails, the count may include part of a line.
func (f *File) Write(lines []byte) (int, error) {
	if !f.begun {
		// Where the file cannot be read, an empty line is the lesser harm.
		if size, last := f.tail(1); size > 0 && string(last) != "\n" {
			if _, err := f.file.WriteString("\n"); err != nil {
				return 0, err
			}
		}
		f.begun = true
	}
	n, err := f.file.Write(lines)
	if err != nil {
		f.begun = false
		f.takeBack(lines[bytes.LastIndexByte(lines[:n], '\n')+1 : n])
	}
	return n, err
}

// takeBack cuts part of a line off the file's end, unless another process has
// written since. If that fails, the next run ends the line.
func (f *File) takeBack(part []byte) {
	if len(part) == 0 {
		return
	}
	size, last := f.tail(len(part))
	if end := size - int64(len(part)); bytes.Equal(last, part) && f.file.Truncate(end) == nil {
		_, _ = f.file.Seek(end, io.SeekStart) // or a later write, unless it appends, would leave a hole
	}
}

// tail returns the file's size, and its last n bytes if they can be read. A shell
// opens the file for writing only, so it has to be opened again.
func (f *File) tail(n int) (size int64, last []byte) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, nil
	}
	again, err := os.Open(pathOf(f.file))
	if err != nil {
		return info.Size(), nil
	}
	defer func() { _ = again.Close() }() // it was only read
	last = make([]byte, n)
	if _, err := again.ReadAt(last, info.Size()-int64(n)); err != nil {
		return info.Size(), nil
	}
	return info.Size(), last
}

// Sync returns once what was written would survive a power cut, or at once on a
// file system that cannot promise that. It may be called during a write.
func (f *File) Sync() error {
	if err := f.file.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
