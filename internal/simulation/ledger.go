package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The promises that a ledger checks. Each starts the text of its violations.
const (
	Lost      = "event lost"
	Disorder  = "out of order"
	Rewound   = "checkpoint went back"
	Overlap   = "two readers at once"
	Repeated  = "repeat without cause"
	Unsettled = "shares not even and still"
)

// Ledger judges a run only by what can be seen from outside: what applications
// are handed and finish, and what lands in the store.
type Ledger struct {
	began        time.Time
	drainTimeout time.Duration

	mu         sync.Mutex
	partitions map[string]*history
	members    map[string]string // the machine of each owner id
	excused    map[string]bool   // owner ids whose repeats have a cause
	trace      []string
	violations []string
	moves      int
	lastMove   time.Time
}

// history is one partition's.
type history struct {
	tenures    map[int64]*Tenure // by epoch
	owners     map[int64]string  // by epoch, as the store saw them
	newest     int64             // the highest epoch handed an event
	finishes   map[int64][]*Tenure
	finished   int64 // every event below this is finished
	checkpoint int64
	owner      string
	lastHolder string
}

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
}

// NewLedger starts a ledger for a fleet with the given drain timeout.
func NewLedger(drainTimeout time.Duration) *Ledger {
	return &Ledger{
		began: time.Now(), drainTimeout: drainTimeout,
		partitions: map[string]*history{}, members: map[string]string{}, excused: map[string]bool{},
	}
}

// Note adds a line to the trace.
func (l *Ledger) Note(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.note(line)
}

func (l *Ledger) note(line string) {
	l.trace = append(l.trace, fmt.Sprintf("%9.3fs  %s", time.Since(l.began).Seconds(), line))
}

func (l *Ledger) violate(promise, detail string) {
	l.violations = append(l.violations, promise+": "+detail)
	l.note("VIOLATION " + promise + ": " + detail)
}

func (l *Ledger) history(partition string) *history {
	if l.partitions[partition] == nil {
		l.partitions[partition] = &history{
			tenures: map[int64]*Tenure{}, owners: map[int64]string{}, finishes: map[int64][]*Tenure{}, checkpoint: -1,
		}
	}
	return l.partitions[partition]
}

// Excuse allows repeats of what a machine has finished: it crashed, or it
// reported that it could not save its last checkpoints.
func (l *Ledger) Excuse(machine string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.excused[machine] = true
}

// Stored takes a write that landed. Give it to [Store.Observe].
func (l *Ledger) Stored(call Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch kind, id := call.Record(); {
	case kind == "member" && call.Operation == Put:
		l.members[id] = call.Machine
	case kind == "member" && l.members[id] != call.Machine:
		l.excused[id] = true
		l.note(call.Machine + " expels " + id)
	case kind == "ownership":
		h, owner := l.history(id), call.Metadata["ownerid"]
		if owner != "" {
			epoch, _ := strconv.ParseInt(call.Metadata["epoch"], 10, 64)
			h.owners[epoch] = owner
			if h.lastHolder != "" && h.lastHolder != call.Machine {
				l.moves++
			}
			h.lastHolder = call.Machine
		}
		if owner != h.owner {
			h.owner, l.lastMove = owner, time.Now()
			l.note(fmt.Sprintf("%s writes partition %s: owner %q, epoch %s", call.Machine, id, owner, call.Metadata["epoch"]))
		}
	case kind == "checkpoint":
		h := l.history(id)
		sequence, _ := strconv.ParseInt(call.Metadata["sequencenumber"], 10, 64)
		if sequence < h.checkpoint {
			l.violate(Rewound, fmt.Sprintf("%s moved partition %s from %d to %d", call.Machine, id, h.checkpoint, sequence))
		}
		if sequence >= h.finished {
			l.violate(Lost, fmt.Sprintf("%s saved partition %s at %d, past unfinished event %d", call.Machine, id, sequence, h.finished))
		}
		h.checkpoint = sequence
	}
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
	if t.epoch < h.newest {
		l.violate(Overlap, fmt.Sprintf("%s was handed event %d after %s had begun", t, batch[0].Sequence, h.tenures[h.newest]))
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
		h.finishes[item.Sequence] = append(h.finishes[item.Sequence], t)
	}
	for h.finishes[h.finished] != nil {
		h.finished++
	}
	for ; t.finished[t.low]; t.low, t.lowSince = t.low+1, time.Now() {
		t.noteStall()
	}
}

// Ended records that the context of the tenure's work has ended.
func (t *Tenure) Ended() {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if t.low <= t.high {
		t.noteStall()
	}
	t.ended = time.Now()
}

func (t *Tenure) noteStall() {
	if t.ended.IsZero() && time.Since(t.lowSince) >= t.ledger.drainTimeout/2 {
		t.stalled = time.Now()
	}
}

// mayRepeat reports a crash, an expulsion or a drain timeout. Ordinary work in
// hand takes under half the drain timeout, so a timeout shows as one event that
// held the tenure up for the other half, shortly before the end.
func (t *Tenure) mayRepeat() bool {
	l := t.ledger
	timedOut := !t.stalled.IsZero() && t.ended.Sub(t.stalled) <= l.drainTimeout
	return timedOut || l.excused[t.machine] || l.excused[l.history(t.partition).owners[t.epoch]]
}

// Moves counts the claims of a partition that another machine held last.
func (l *Ledger) Moves() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.moves
}

// Shares counts the partitions that each machine owns in the store.
func (l *Ledger) Shares() map[string]int {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares := map[string]int{}
	for _, h := range l.partitions {
		if h.owner != "" {
			shares[l.members[h.owner]]++
		}
	}
	return shares
}

// CheckShares requires that the machines own all partitions between them, within
// one of each other, and that none has changed hands for the given time.
func (l *Ledger) CheckShares(machines []string, partitions int, still time.Duration) {
	shares := l.Shares()
	l.mu.Lock()
	defer l.mu.Unlock()
	least, most, total := partitions, 0, 0
	for _, machine := range machines {
		least, most, total = min(least, shares[machine]), max(most, shares[machine]), total+shares[machine]
	}
	if total != partitions || most-least > 1 {
		l.violate(Unsettled, fmt.Sprintf("%d partitions among %v are shared as %v", partitions, machines, shares))
	}
	if since := time.Since(l.lastMove); since < still {
		l.violate(Unsettled, fmt.Sprintf("a partition moved %s ago", since))
	}
}

// CheckEvents requires that every event sent was finished, and twice only with
// cause. It returns the number of repeats.
func (l *Ledger) CheckEvents(sent []int64) (repeats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, count := range sent {
		h := l.history(strconv.Itoa(i))
		if h.finished < count {
			l.violate(Lost, fmt.Sprintf("event %d of %d in partition %d was never finished", h.finished, count, i))
		}
		blamed := map[*Tenure]bool{}
		for _, sequence := range slices.Sorted(maps.Keys(h.finishes)) {
			tenures := h.finishes[sequence]
			repeats += len(tenures) - 1
			slices.SortFunc(tenures, func(a, b *Tenure) int { return int(a.epoch - b.epoch) })
			for _, t := range tenures[:len(tenures)-1] {
				if !t.mayRepeat() && !blamed[t] {
					blamed[t] = true
					l.violate(Repeated, fmt.Sprintf("event %d was finished by %s, and again later", sequence, t))
				}
			}
		}
	}
	return repeats
}

// Violations returns the broken promises so far.
func (l *Ledger) Violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations)
}

// Trace returns what happened, a line for each step.
func (l *Ledger) Trace() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.trace, "\n")
}
