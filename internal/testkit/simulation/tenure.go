package simulation

import (
	"fmt"
	"time"
)

// Tenure is what one machine did with one partition under one epoch.
type Tenure struct {
	ledger    *Ledger
	machine   string
	partition string
	epoch     int64

	lastOfKey map[string]int64
	finished  map[int64]bool
	// Events from low to high are in hand, and low has been since lowSince.
	low, high int64
	lowSince  time.Time
	stalled   time.Time // when a long wait on one event last ended
	ended     time.Time
	refused   bool

	// For an application that flushes in OnEnd.
	buffers                bool
	flushBegan, flushEnded time.Time
	flushFailed            bool
}

// Tenure returns the record of a tenure, and begins it on the first call.
func (l *Ledger) Tenure(machine, partition string, epoch int64) *Tenure {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(partition)
	t := h.tenures[epoch]
	if t == nil {
		t = &Tenure{
			ledger: l, machine: machine, partition: partition, epoch: epoch,
			lastOfKey: map[string]int64{}, finished: map[int64]bool{}, high: -1,
		}
		h.tenures[epoch] = t
	}
	if t.machine != machine {
		l.violate(Overlap, fmt.Sprintf("%s has the epoch of %s", machine, t))
	}
	return t
}

func (t *Tenure) String() string {
	return fmt.Sprintf("%s on partition %s, epoch %d", t.machine, t.partition, t.epoch)
}

// Item is an event and the key within which it must stay in order.
type Item struct {
	Sequence int64
	Key      string
}

// Handed records one batch given to the application, which may be a retry.
func (t *Tenure) Handed(batch []Item) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(t.partition)
	if l.latest != nil && l.latest.latest == nil {
		l.latest.latest = l.latest.hub.Sent()
	}
	if !t.flushBegan.IsZero() {
		l.violate(Unflushed, fmt.Sprintf("%s was handed event %d after OnEnd had begun", t, batch[0].Sequence))
	}
	if t.epoch < h.newest && !t.claim().stolen {
		l.violate(Overlap, fmt.Sprintf("%s was handed event %d after %s had begun", t, batch[0].Sequence, h.tenures[h.newest]))
	}
	if h.suspended && !t.claim().stolen {
		l.violate(Unsuspended, fmt.Sprintf("%s was handed event %d", t, batch[0].Sequence))
	}
	h.newest = max(h.newest, t.epoch)
	inBatch := map[string]int64{}
	for _, item := range batch {
		last, seen := t.lastOfKey[item.Key]
		before, batched := inBatch[item.Key]
		if t.finished[item.Sequence] || batched && item.Sequence <= before || !batched && seen && item.Sequence > last && !t.finished[last] {
			l.violate(Disorder, fmt.Sprintf("%s was handed event %d of key %q too early or again", t, item.Sequence, item.Key))
		}
		inBatch[item.Key] = item.Sequence
		if !batched {
			if seen && item.Sequence < last && t.finished[last] {
				l.violate(Disorder, fmt.Sprintf("%s was handed event %d of key %q after event %d", t, item.Sequence, item.Key, last))
			}
			t.lastOfKey[item.Key] = item.Sequence
		}
		if t.high < 0 || item.Sequence < t.low {
			t.low, t.lowSince = item.Sequence, time.Now()
		} else if t.low > t.high {
			t.lowSince = time.Now()
		}
		t.high = max(t.high, item.Sequence)
	}
}

// Finished records that the application is done with a batch.
func (t *Tenure) Finished(batch []Item) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(t.partition)
	for _, item := range batch {
		t.finished[item.Sequence], t.lastOfKey[item.Key] = true, item.Sequence
		h.finishes.Record(item.Sequence, t)
	}
	for ; t.finished[t.low]; t.low, t.lowSince = t.low+1, time.Now() {
		t.noteStall(t.lowSince)
		h.advanced = time.Now()
	}
}

// Ended records that the context of the tenure's work has ended.
func (t *Tenure) Ended() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if t.low <= t.high {
		t.noteStall(t.lowSince)
	}
	if !t.flushBegan.IsZero() && t.flushEnded.IsZero() {
		t.noteStall(t.flushBegan)
	}
	t.ended = time.Now()
}

func (t *Tenure) noteStall(since time.Time) {
	if t.ended.IsZero() && time.Since(since) >= t.ledger.drainTimeout/2 {
		t.stalled = time.Now()
	}
}
