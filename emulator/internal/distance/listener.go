// Package distance puts a round-trip time between a server and its clients.
package distance

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// linger is how long a client has to hang up after the server has. Closing a
// socket with unread input resets it, and the reset can overtake the last reply.
const linger = time.Second

type listener struct {
	net.Listener
	roundTrip time.Duration
	closed    context.Context
	close     context.CancelFunc

	mu     sync.Mutex // orders the start of a relay with Close
	relays sync.WaitGroup
}

// Listen returns a listener whose connections carry each byte, in either
// direction, for half of roundTrip. Closing it cuts them and waits for their goroutines.
func Listen(inner net.Listener, roundTrip time.Duration) net.Listener {
	if roundTrip == 0 {
		return inner
	}
	l := &listener{Listener: inner, roundTrip: roundTrip}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed.Err() != nil {
		return nil, errors.Join(net.ErrClosed, socket.Close())
	}
	in, requests := net.Pipe()
	out, replies := net.Pipe()
	l.relays.Go(func() { l.relay(socket, requests, replies) })
	return &conn{in: in, out: out, local: socket.LocalAddr(), remote: socket.RemoteAddr()}, nil
}

func (l *listener) Close() error {
	l.mu.Lock()
	l.close()
	l.mu.Unlock()
	defer l.relays.Wait()
	return l.Listener.Close()
}

// relay joins a client's socket to the far ends of the server's pipes, until both sides have hung up.
func (l *listener) relay(socket, requests, replies net.Conn) {
	cut := func() { _, _, _ = socket.Close(), requests.Close(), replies.Close() }
	defer cut()
	defer context.AfterFunc(l.closed, cut)()

	// The kernel has already answered TCP's handshake, so its round trip is charged to the first bytes.
	established := time.Now().Add(l.roundTrip)
	var inbound sync.WaitGroup
	inbound.Go(func() {
		carry(l.closed, requests, socket, established, l.roundTrip/2)
		_ = requests.Close()
	})
	carry(l.closed, socket, replies, established, l.roundTrip-l.roundTrip/2)
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	_ = socket.SetReadDeadline(time.Now().Add(linger))
	inbound.Wait()
}
