// Package broker serves a namespace of event hubs over AMQP 1.0.
//
// Each connection has a goroutine that reads and one that writes, and conn.mu
// guards everything about its sessions and links. Other goroutines reach a link
// only through link.wake and link.evict, which never wait for conn.mu. Locks
// are taken in the order conn.mu, Broker.mu, Hub.mu, partition.mu, conn.readyMu,
// and none is held across a network call.
package broker

import (
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
)

// acceptRetryDelay spaces out attempts to accept while, say, file descriptors are short.
const acceptRetryDelay = 20 * time.Millisecond

// Config describes a broker.
type Config struct {
	Retention     eventlog.Retention
	GeoReplicated bool
	Bandwidth     int64 // of event deliveries, in bytes a second; zero for no limit
	ChannelMax    uint16
	Keys          []Key
	Tokens        []string    // the JWTs accepted; empty accepts any
	TLS           *tls.Config // nil for plain TCP
}

// Broker is a namespace: its hubs, and the connections, keys and bandwidth that they share.
type Broker struct {
	config     Config
	listener   net.Listener
	goroutines sync.WaitGroup
	throttle   throttle

	geoReplicated   atomic.Bool
	managementCalls atomic.Int64
	tokenCalls      atomic.Int64
	tokenStatus     atomic.Int32 // unless zero, the answer to every put-token

	mu          sync.RWMutex
	hubs        map[string]*Hub // by name in lower case
	conns       map[*conn]struct{}
	connections int64 // how many were ever admitted
	refusing    bool
	closed      bool
}

// New returns a broker with no hub, which does not serve yet.
func New(config Config) *Broker {
	b := &Broker{
		config:   config,
		throttle: throttle{bytesPerSecond: config.Bandwidth},
		hubs:     map[string]*Hub{},
		conns:    map[*conn]struct{}{},
	}
	b.geoReplicated.Store(config.GeoReplicated)
	return b
}

// Serve takes over the listener, and accepts connections until Close.
func (b *Broker) Serve(listener net.Listener) {
	b.listener = listener
	b.goroutines.Go(b.accept)
}

func (b *Broker) accept() {
	for {
		socket, err := b.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptRetryDelay)
		case !b.admit(socket):
			_ = socket.Close()
		}
	}
}

func (b *Broker) admit(socket net.Conn) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refusing || b.closed {
		return false
	}
	b.connections++
	c := newConn(b, b.connections, socket)
	b.conns[c] = struct{}{}
	b.goroutines.Go(func() {
		c.serve()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.conns, c)
	})
	return true
}

func (b *Broker) openConns() []*conn {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Collect(maps.Keys(b.conns))
}

// MuteConnections silences the connections that are open, and counts them.
func (b *Broker) MuteConnections() int {
	conns := b.openConns()
	for _, c := range conns {
		c.mu.Lock()
		c.muted = true
		c.mu.Unlock()
	}
	return len(conns)
}

// DropConnections cuts every connection, and returns once their links are gone.
func (b *Broker) DropConnections() {
	conns := b.openConns()
	for _, c := range conns {
		c.cut()
	}
	for _, c := range conns {
		<-c.done
	}
}

// RefuseConnections starts or ends an outage.
func (b *Broker) RefuseConnections(refuse bool) {
	b.mu.Lock()
	b.refusing = refuse
	b.mu.Unlock()
	if refuse {
		b.DropConnections()
	}
}

// Close stops the broker and waits for its goroutines.
func (b *Broker) Close() error {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	err := b.listener.Close()
	b.DropConnections()
	b.goroutines.Wait()
	return err
}
