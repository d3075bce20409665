//go:build !linux

package stream

import "os"

// pipe is the writing end of a pipe or a socket. Only on Linux is it asked what it
// holds. Here a line counts as taken once it is written, and a failed write is the
// only sign that the reader has gone.
type pipe struct {
	file   *os.File
	socket bool
}

func (*pipe) unread() int64   { return 0 }
func (*pipe) abandoned() bool { return false }
