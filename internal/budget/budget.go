// Package budget bounds the bytes of events that a processor has in memory.
//
// Each tenure has an equal share and never borrows. So no partition waits for another,
// and one that is held or unread takes nothing from the rest.
package budget

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Pool is a processor's budget. It is safe for concurrent use.
type Pool struct {
	limit int64
	share atomic.Int64

	mu      sync.Mutex
	tenures map[*func() int64]struct{}
}

// NewPool returns a budget of limit bytes.
func NewPool(limit int64) *Pool {
	p := &Pool{limit: limit, tenures: map[*func() int64]struct{}{}}
	p.share.Store(limit)
	return p
}

// Join gives a tenure a share until it leaves. used tells the bytes that it has.
func (p *Pool) Join(used func() int64) (leave func()) {
	p.change(func() { p.tenures[&used] = struct{}{} })
	return func() { p.change(func() { delete(p.tenures, &used) }) }
}

func (p *Pool) change(step func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	step()
	p.share.Store(p.limit / int64(max(1, len(p.tenures))))
}

// Share returns the bytes that each tenure may have.
func (p *Pool) Share() int64 { return p.share.Load() }

// Used returns the bytes that all tenures have.
func (p *Pool) Used() (bytes int64) {
	p.mu.Lock()
	tenures := slices.Collect(maps.Keys(p.tenures))
	p.mu.Unlock()
	for _, used := range tenures {
		bytes += (*used)()
	}
	return bytes
}
