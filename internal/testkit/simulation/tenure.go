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

	started, stopped bool // by the hooks

	// For an application that gives results later: each event's latest attempt, and when
	// one succeeded that had timed out.
	attempts map[int64]*Attempt
	overdue  map[int64]time.Time
	// For one that flushes.
	sink        *Sink
	busySince   time.Time // zero between its calls
	endedInCall bool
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
			attempts: map[int64]*Attempt{}, overdue: map[int64]time.Time{},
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
	t.checkRight(batch[0].Sequence)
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
		t.take(item.Sequence)
	}
}

// checkRight requires that the tenure may hand the application an event now.
func (t *Tenure) checkRight(sequence int64) {
	l, h := t.ledger, t.ledger.history(t.partition)
	if l.latest != nil && l.latest.latest == nil {
		l.latest.latest = l.latest.hub.Sent()
	}
	t.checkNotStopped("was handed an event")
	if t.epoch < h.newest && !t.claim().stolen {
		l.violate(Overlap, fmt.Sprintf("%s was handed event %d after %s had begun", t, sequence, h.tenures[h.newest]))
	}
	if h.suspended && !t.claim().stolen {
		l.violate(Unsuspended, fmt.Sprintf("%s was handed event %d", t, sequence))
	}
	h.newest = max(h.newest, t.epoch)
}

// take puts an event in hand.
func (t *Tenure) take(sequence int64) {
	if t.high < 0 || sequence < t.low && !t.finished[sequence] {
		t.low, t.lowSince = sequence, time.Now()
	} else if t.low > t.high {
		t.lowSince = time.Now()
	}
	t.high = max(t.high, sequence)
}

// Finished records that the application is done with a batch.
func (t *Tenure) Finished(batch []Item) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	for _, item := range batch {
		t.lastOfKey[item.Key] = item.Sequence
		t.finish(item.Sequence)
	}
}

// finish counts an event once. Whether it could rightly come twice was judged as it was handed over.
func (t *Tenure) finish(sequence int64) {
	h := t.ledger.history(t.partition)
	if !t.finished[sequence] {
		t.finished[sequence] = true
		h.finishes.Record(sequence, t)
	}
	for ; t.finished[t.low]; t.low, t.lowSince = t.low+1, time.Now() {
		t.noteStall(t.heldSince())
		h.advanced = time.Now()
	}
}

// heldSince returns when the application began to keep the tenure waiting, or zero if it does not.
func (t *Tenure) heldSince() time.Time {
	if t.sink == nil && t.low <= t.high {
		return t.lowSince
	}
	return t.busySince
}

// Ended records that the context of the tenure's work has ended.
func (t *Tenure) Ended() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.noteStall(t.heldSince())
	t.ended, t.endedInCall = time.Now(), !t.busySince.IsZero()
}

func (t *Tenure) noteStall(since time.Time) {
	if t.ended.IsZero() && !since.IsZero() && time.Since(since) >= t.ledger.drainTimeout/2 {
		t.stalled = time.Now()
	}
}
