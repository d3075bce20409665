package simulation

import (
	"context"
	"errors"
	"sync"
)

var errCrashed = errors.New("the machine has crashed")

// Machine is what one instance runs on. Goroutines cannot be stopped, so a freeze
// stops everything that enters or leaves the instance instead.
type Machine struct {
	Name   string
	Store  *StoreClient
	Broker *Connection

	mu      sync.Mutex
	thawed  chan struct{} // nil unless frozen
	crashed bool
}

// NewMachine connects a machine to a hub and a store.
func NewMachine(name string, hub *Hub, store *Store) *Machine {
	m := &Machine{Name: name}
	m.Store = &StoreClient{store: store, machine: m}
	m.Broker = &Connection{hub: hub, machine: m}
	return m
}

// Freeze is SIGSTOP.
func (m *Machine) Freeze() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.thawed == nil && !m.crashed {
		m.thawed = make(chan struct{})
	}
}

// Thaw is SIGCONT.
func (m *Machine) Thaw() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.thawed != nil {
		close(m.thawed)
		m.thawed = nil
	}
}

// Crash is SIGKILL: nothing that the instance does has any effect from now on.
func (m *Machine) Crash() {
	m.mu.Lock()
	m.crashed = true
	m.mu.Unlock()
	m.Thaw()
	m.Broker.drop(errCrashed)
}

// Crashed reports whether Crash was called.
func (m *Machine) Crashed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.crashed
}

// Running waits out a freeze, and reports whether the machine is still up.
func (m *Machine) Running() bool {
	m.mu.Lock()
	thawed := m.thawed
	m.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	return !m.Crashed()
}

// pass is the machine's network: it fails a call that cannot go on.
func (m *Machine) pass(ctx context.Context) error {
	if !m.Running() {
		return errCrashed
	}
	return ctx.Err()
}
