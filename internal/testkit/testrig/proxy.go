package testrig

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards TCP connections to one server, and breaks them on demand.
type Proxy struct {
	listener net.Listener
	target   string
	workers  sync.WaitGroup
	accepted atomic.Int64
	dropped  atomic.Int64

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
	cut    context.CancelFunc
	silent atomic.Bool
}

// StartProxy listens on a free loopback port until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	p := &Proxy{listener: listener, target: target, pipes: map[*pipe]struct{}{}}
	p.workers.Go(p.accept)
	t.Cleanup(p.Close)
	return p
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

// Refuse cuts every connection, and each new one at once.
func (p *Proxy) Refuse() { p.set(refusing) }

// Silence keeps the present and new connections open, and drops what is sent on
// them, as a dead network does.
func (p *Proxy) Silence() { p.set(silent) }

// Restore forwards new connections. Those that went silent stay so.
func (p *Proxy) Restore() { p.set(forwarding) }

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
	pipe := &pipe{cut: cut}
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

func (p *Proxy) relay(pipe *pipe, to, from net.Conn) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if pipe.silent.Load() {
			p.dropped.Add(int64(n))
		} else if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
		if err != nil {
			return
		}
	}
}
