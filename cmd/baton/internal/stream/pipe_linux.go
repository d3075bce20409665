package stream

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// pipe is the writing end of a pipe or a socket.
type pipe struct {
	file   *os.File
	socket bool
}

// unread returns no less than the bytes that the reader has yet to take, and zero
// once it has taken all. A socket adds its overhead. Where the system does not
// tell, as in some sandboxes, that is zero too.
func (p *pipe) unread() (bytes int64) {
	request := uint(unix.TIOCINQ) // FIONREAD
	if p.socket {
		request = unix.SIOCOUTQ
	}
	p.control(func(fd int) {
		if n, err := unix.IoctlGetUint32(fd, request); err == nil {
			bytes = int64(n)
		}
	})
	return bytes
}

// abandoned reports whether the last reader has closed its end.
func (p *pipe) abandoned() (gone bool) {
	p.control(func(fd int) {
		ask := []unix.PollFd{{Fd: int32(fd)}}
		_, err := unix.Poll(ask, 0)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(ask, 0)
		}
		gone = ask[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	})
	return gone
}

// control leaves the descriptor's blocking mode alone, which Fd may not.
func (p *pipe) control(use func(fd int)) {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // it fails only once the file is closed
	}
}
