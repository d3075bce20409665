package tenure

import "sync"

// hold is a failure that the partition cannot get past.
type hold struct {
	sequence int64
	why      error
}

// holds are a tenure's holds. Concurrent calls may each have one.
type holds struct {
	mu  sync.Mutex
	why map[int64]error // by sequence number
}

// Hold says why the partition cannot get past an event, or records.NoEvent, until Lift.
func (t *Tenure) Hold(sequence int64, why error) {
	t.holds.mu.Lock()
	defer t.holds.mu.Unlock()
	t.holds.why[sequence] = why
}

// Lift ends a hold.
func (t *Tenure) Lift(sequence int64) {
	t.holds.mu.Lock()
	defer t.holds.mu.Unlock()
	delete(t.holds.why, sequence)
}

// lowest returns the one that must be mended first, or nil.
func (h *holds) lowest() (lowest *hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for sequence, why := range h.why {
		if lowest == nil || sequence < lowest.sequence {
			lowest = &hold{sequence, why}
		}
	}
	return lowest
}
