package processor

import (
	"maps"
	"sync"
	"time"

	"github.com/ehbaton/baton/ownership"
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
	backlogs     map[string]backlog // of idle.watched; replaced, never changed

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
