package integration

import (
	"maps"
	"slices"
	"sync"
	"testing"
)

// ledger knows who was handed which event, and nothing of how.
type ledger struct {
	mu      sync.Mutex
	readers map[string]map[int64][]string // by partition and sequence number
}

// marks holds a sequence number for each partition. One that is absent counts as -1.
type marks map[string]int64

func (m marks) of(partition string) int64 {
	if sequence, ok := m[partition]; ok {
		return sequence
	}
	return -1
}

func (l *ledger) record(reader, partition string, sequence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.readers == nil {
		l.readers = map[string]map[int64][]string{}
	}
	if l.readers[partition] == nil {
		l.readers[partition] = map[int64][]string{}
	}
	l.readers[partition][sequence] = append(l.readers[partition][sequence], reader)
}

func (l *ledger) readersOf(partition string, sequence int64) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.readers[partition][sequence])
}

// delivered returns, in order, the sequence numbers that anyone was handed.
func (l *ledger) delivered(partition string) []int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.readers[partition]))
}

// tally is the outcome for a stretch of events.
type tally struct {
	Events, Lost, Repeated int
	// Moves counts the places where a partition's reader changes.
	Moves int
}

// count covers the events after from, up to and including to.
func (l *ledger) count(from, to marks) tally {
	var sum tally
	for partition, last := range to {
		previous := l.readersOf(partition, from.of(partition))
		for sequence := from.of(partition) + 1; sequence <= last; sequence++ {
			sum.Events++
			readers := l.readersOf(partition, sequence)
			if len(readers) == 0 {
				sum.Lost++
				continue
			}
			sum.Repeated += len(readers) - 1
			if len(previous) > 0 && previous[0] != readers[0] {
				sum.Moves++
			}
			previous = readers
		}
	}
	return sum
}

func (c tally) wantNoneLost(t *testing.T) {
	t.Helper()
	t.Logf("%+v", c)
	if c.Events == 0 || c.Lost > 0 {
		t.Errorf("%d of %d events were lost", c.Lost, c.Events)
	}
}

func (c tally) wantEachOnce(t *testing.T) {
	t.Helper()
	if c.wantNoneLost(t); c.Repeated > 0 {
		t.Errorf("%d of %d events were repeated", c.Repeated, c.Events)
	}
}

func (c tally) wantNoneDelivered(t *testing.T) {
	t.Helper()
	if c.Events == 0 || c.Lost < c.Events {
		t.Errorf("%d of %d events were delivered; want none", c.Events-c.Lost, c.Events)
	}
}

func (c tally) wantMoves(t *testing.T, want int) {
	t.Helper()
	if c.Moves != want {
		t.Errorf("partitions changed reader %d times; want %d", c.Moves, want)
	}
}

func TestTheLedgerCountsLossesRepeatsAndMoves(t *testing.T) {
	var l ledger
	for _, sequence := range []int64{0, 1, 2} {
		l.record("a", "0", sequence)
	}
	for _, sequence := range []int64{2, 3, 5} {
		l.record("b", "0", sequence)
	}
	if got, want := l.count(marks{"0": 0}, marks{"0": 5, "1": 1}), (tally{Events: 7, Lost: 3, Repeated: 1, Moves: 1}); got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
}
