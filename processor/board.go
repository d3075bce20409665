package processor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// shared is a value that goroutines read whole and change under one mutex.
type shared[T any] struct {
	mu    sync.Mutex
	value T
}

func (s *shared[T]) read() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

func (s *shared[T]) post(change func(*T)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.value)
}

// board is where a processor's goroutines leave notes for each other and for Status.
type board struct{ shared[notes] }

type notes struct {
	began   time.Time // when Run or Process was called; zero until then
	joined  time.Time // when it first joined
	ownerID string
	member  *ownership.Member

	looped       time.Time     // when the loop last turned
	rest         time.Duration // how long it then meant to wait
	byLoad       bool
	trouble      error // what keeps the loop from its work
	troubleSince time.Time
	idle         idle
	aside        aside

	runErr  error
	unsaved []error // final checkpoints that the stop path could not save
}

// turned notes that the loop is alive, and what troubles it.
func (b *board) turned(trouble error) {
	b.post(func(n *notes) {
		if n.trouble == nil {
			n.troubleSince = time.Now()
		}
		n.looped, n.trouble = time.Now(), trouble
	})
}

// keepers has the processor's keepers by partition. Only the loop adds and removes.
type keepers struct{ shared[map[string]*keeper] }

func (s *keepers) add(k *keeper) { s.post(func(m *map[string]*keeper) { (*m)[k.partition] = k }) }

func (s *keepers) remove(id string) { s.post(func(m *map[string]*keeper) { delete(*m, id) }) }

func (s *keepers) all() (all map[string]*keeper) {
	s.post(func(m *map[string]*keeper) { all = maps.Clone(*m) })
	return all
}

// issued is a client with the processor's controls on it.
type issued struct {
	client  *partitionclient.Client
	control tenure.Control
}

// clientQueue holds the clients that the application has yet to take, one at most
// for each partition.
type clientQueue struct {
	shared[[]issued]
	filled retry.Signal
}

func (q *clientQueue) push(next issued) {
	replaced := func(old issued) bool { return old.client.PartitionID() == next.client.PartitionID() }
	q.post(func(clients *[]issued) { *clients = append(slices.DeleteFunc(*clients, replaced), next) })
	q.filled.Raise()
}

// pop skips clients that ended while they waited, unless they have a fault to report.
func (q *clientQueue) pop() (next issued, ok bool) {
	q.post(func(clients *[]issued) {
		for !ok && len(*clients) > 0 {
			next = (*clients)[0]
			*clients = slices.Delete(*clients, 0, 1)
			stopped := next.control.Stopped()
			ok = stopped.Err() == nil || isRefusal(context.Cause(stopped))
		}
	})
	return next, ok
}

func (q *clientQueue) clear() { q.post(func(clients *[]issued) { *clients = nil }) }

func isRefusal(err error) bool { return errors.As(err, new(*partitionclient.CheckpointError)) }
