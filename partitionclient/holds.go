package partitionclient

import (
	"sync"

	"github.com/ehbaton/baton/internal/tenure"
)

// holds are the failures that a tenure cannot get past. Concurrent calls may each have one.
type holds struct {
	mu  sync.Mutex
	why map[int64]error // by sequence number
}

func (h *holds) put(sequence int64, why error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.why == nil {
		h.why = map[int64]error{}
	}
	h.why[sequence] = why
}

func (h *holds) lift(sequence int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.why, sequence)
}

// lowest returns the one that must be mended first, or nil.
func (h *holds) lowest() (lowest *tenure.Hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for sequence, why := range h.why {
		if lowest == nil || sequence < lowest.Sequence {
			lowest = &tenure.Hold{Sequence: sequence, Err: why}
		}
	}
	return lowest
}
