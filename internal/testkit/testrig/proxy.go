package testrig

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards TCP connections to one server, and breaks them on demand.
type Proxy struct {
	listener net.Listener
	target   string
	delay    time.Duration // each way
	workers  sync.WaitGroup
	accepted atomic.Int64
	dropped  atomic.Int64
	limit    atomic.Int64

	mu    sync.Mutex
	mode  proxyMode
	pipes map[*pipe]struct{}
}

type proxyMode int

const (
	forwarding proxyMode = iota
	refusing
	silent
)

// pipe is one connection through the proxy.
type pipe struct {
	life   context.Context
	cut    context.CancelFunc
	silent atomic.Bool
}

// StartProxy listens on a free loopback port until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := NewProxy(target, 0)
	Check(t, err)
	t.Cleanup(p.Close)
	return p
}

// NewProxy listens on a free loopback port, and puts the server a round trip away. The caller closes it.
func NewProxy(target string, roundTrip time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, delay: roundTrip / 2, pipes: map[*pipe]struct{}{}}
	p.workers.Go(p.accept)
	return p, nil
}

// Address returns the proxy's host and port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Accepted counts the connections made to the proxy, refused ones included.
func (p *Proxy) Accepted() int64 { return p.accepted.Load() }

// Dropped counts the bytes that silent connections have swallowed.
func (p *Proxy) Dropped() int64 { return p.dropped.Load() }

// Open counts the connections that are open now.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.pipes)
}

// Limit lets each connection carry so many bytes a second each way. The rest queue, as on a narrow network.
func (p *Proxy) Limit(bytesPerSecond int64) { p.limit.Store(bytesPerSecond) }

// Refuse cuts every connection, and each new one at once.
func (p *Proxy) Refuse() { p.set(refusing) }

// Silence keeps the present and new connections open, and drops what is sent on
// them, as a dead network does.
func (p *Proxy) Silence() { p.set(silent) }

// Restore forwards new connections. Those that went silent stay so.
func (p *Proxy) Restore() { p.set(forwarding) }

// SilencePresent silences the connections that are open now, and forwards new ones, as after a failover.
func (p *Proxy) SilencePresent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for pipe := range p.pipes {
		pipe.apply(silent)
	}
}

// Close cuts every connection and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	_ = p.listener.Close() // it may be closed already
	p.Refuse()
	p.workers.Wait()
}

func (p *Proxy) set(mode proxyMode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = mode
	for pipe := range p.pipes {
		pipe.apply(mode)
	}
}

func (p *pipe) apply(mode proxyMode) {
	switch mode {
	case refusing:
		p.cut()
	case silent:
		p.silent.Store(true)
	case forwarding:
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.accepted.Add(1)
		p.workers.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	ctx, cut := context.WithCancel(context.Background())
	pipe := &pipe{life: ctx, cut: cut}
	p.mu.Lock()
	p.pipes[pipe] = struct{}{}
	pipe.apply(p.mode)
	p.mu.Unlock()
	defer func() {
		cut()
		_ = client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.pipes, pipe)
	}()

	time.Sleep(2 * p.delay) // TCP's handshake
	server, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	p.workers.Go(func() {
		p.relay(pipe, server, client)
		cut()
	})
	p.workers.Go(func() {
		// On a dead network the client does not learn that the server has left.
		if p.relay(pipe, client, server); !pipe.silent.Load() {
			cut()
		}
	})
	<-ctx.Done()
}

// packet is bytes on their way.
type packet struct {
	data    []byte
	arrives time.Time
}

func (p *Proxy) relay(pipe *pipe, to, from net.Conn) {
	packets := make(chan packet, 256)
	p.workers.Go(func() {
		defer close(packets)
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if packets <- (packet{bytes.Clone(buffer[:n]), time.Now().Add(p.delay)}); err != nil {
				return
			}
		}
	})
	for next := range packets {
		if limit := p.limit.Load(); limit > 0 && pipe.life.Err() == nil {
			time.Sleep(time.Duration(len(next.data)) * time.Second / time.Duration(limit))
		}
		if time.Sleep(time.Until(next.arrives)); pipe.silent.Load() {
			p.dropped.Add(int64(len(next.data)))
		} else if _, err := to.Write(next.data); err != nil {
			pipe.cut() // which ends the reading
		}
	}
}
