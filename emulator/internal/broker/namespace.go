package broker

import (
	"fmt"
	"strings"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// AddHub adds an empty hub. Its groups must include $Default.
func (b *Broker) AddHub(name string, partitions int, groups []string) (*Hub, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := strings.ToLower(name)
	if existing := b.hubs[key]; existing != nil {
		return nil, fmt.Errorf("there is already a hub named %q: use a name that differs in more than case", existing.name)
	}
	h := newHub(b, name, partitions, groups)
	b.hubs[key] = h
	return h, nil
}

// hub finds a hub whatever the case of its name, as the service does, or returns nil.
func (b *Broker) hub(name string) *Hub {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.hubs[strings.ToLower(name)]
}

func entityNotFound(path string) *wire.Error {
	return wire.Errorf(wire.NotFound, "The messaging entity '%.300s' could not be found.", path)
}
