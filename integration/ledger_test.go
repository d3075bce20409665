package integration

import (
	"slices"
	"sync"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/tally"
)

// ledger knows who was handed which event, and nothing of how.
type ledger struct {
	mu         sync.Mutex
	partitions map[string]*tally.Partition[string]
}

// marks holds a sequence number for each partition. One that is absent counts as -1.
type marks map[string]int64

func (m marks) of(partition string) int64 {
	if sequence, ok := m[partition]; ok {
		return sequence
	}
	return -1
}

// partition needs the lock.
func (l *ledger) partition(id string) *tally.Partition[string] {
	if l.partitions == nil {
		l.partitions = map[string]*tally.Partition[string]{}
	}
	if l.partitions[id] == nil {
		l.partitions[id] = &tally.Partition[string]{}
	}
	return l.partitions[id]
}

func (l *ledger) record(reader, partition string, sequence int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.partition(partition).Record(sequence, reader)
}

func (l *ledger) readersOf(partition string, sequence int64) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.partition(partition).Readers(sequence)
}

func (l *ledger) delivered(partition string) []int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.partition(partition).Delivered()
}

// outcome is that of a stretch of events.
type outcome struct {
	tally.Count
	// Moves counts the places where a partition's reader changes.
	Moves int
}

// count covers the events after from, up to and including to.
func (l *ledger) count(from, to marks) (sum outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, last := range to {
		p := l.partition(id)
		sum.Add(p.Count(from.of(id)+1, last+1))
		var firstReaders []string
		for sequence := from.of(id); sequence <= last; sequence++ {
			if readers := p.Readers(sequence); len(readers) > 0 {
				firstReaders = append(firstReaders, readers[0])
			}
		}
		sum.Moves += max(0, len(slices.Compact(firstReaders))-1)
	}
	return sum
}

func (c outcome) wantNoneLost(t *testing.T) {
	t.Helper()
	t.Logf("%+v", c)
	if c.Events == 0 || c.Lost > 0 {
		t.Errorf("%d of %d events were lost", c.Lost, c.Events)
	}
}

func (c outcome) wantEachOnce(t *testing.T) {
	t.Helper()
	if c.wantNoneLost(t); c.Repeated > 0 {
		t.Errorf("%d of %d events were repeated", c.Repeated, c.Events)
	}
}

func (c outcome) wantNoneDelivered(t *testing.T) {
	t.Helper()
	if c.Events == 0 || c.Lost < c.Events {
		t.Errorf("%d of %d events were delivered; want none", c.Events-c.Lost, c.Events)
	}
}

func (c outcome) wantMoves(t *testing.T, want int) {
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
	if got, want := l.count(marks{"0": 0}, marks{"0": 5, "1": 1}), (outcome{tally.Count{Events: 7, Lost: 3, Repeated: 1}, 1}); got != want {
		t.Errorf("got %+v; want %+v", got, want)
	}
}
