//go:build linux

package main

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/testkit/tally"
)

// eventLine is what the ledger needs of a line of baton consume.
type eventLine struct {
	Partition string `json:"partition"`
	Sequence  int64  `json:"sequence"`
}

// delivery is an event as a worker reported it. Workers are numbered from 1.
type delivery struct {
	eventLine
	worker int
	at     time.Time
}

// move is a change of a partition's reader. For its first reader, from is zero.
type move struct {
	partition string
	from, to  int
	at        time.Time
}

// ledger counts what a fleet delivered, from the workers' output alone. It is
// safe for concurrent use.
//
// A partition advances when an event beyond all earlier ones is delivered, and
// its reader is the worker that last advanced it. So neither a replay nor a line
// that is read late from another worker's pipe counts as progress or as a move.
type ledger struct {
	mu         sync.Mutex
	partitions map[string]*history
	repeats    []delivery
	moves      []move
}

type history struct {
	tally.Partition[int]
	reader   int
	advances []time.Time
}

func newLedger() *ledger { return &ledger{partitions: map[string]*history{}} }

// history needs the lock.
func (l *ledger) history(partition string) *history {
	if l.partitions[partition] == nil {
		l.partitions[partition] = &history{}
	}
	return l.partitions[partition]
}

func (l *ledger) record(d delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(d.Partition)
	switch h.Record(d.Sequence, d.worker) {
	case tally.Repeat:
		l.repeats = append(l.repeats, d)
	case tally.Ahead:
		h.advances = append(h.advances, d.at)
		if h.reader != d.worker {
			l.moves = append(l.moves, move{d.Partition, h.reader, d.worker, d.at})
			h.reader = d.worker
		}
	case tally.Late:
	}
}

// lost counts the events of a partition, from 0 to last, that nobody delivered.
func (l *ledger) lost(partition string, last int64) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history(partition).Count(0, last+1).Lost
}

// repeatsSince returns the deliveries of events that had been delivered before.
func (l *ledger) repeatsSince(since time.Time) []delivery {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.repeats), func(d delivery) bool { return d.at.Before(since) })
}

// movesSince leaves out each partition's first reader.
func (l *ledger) movesSince(since time.Time) []move {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.moves), func(m move) bool { return m.from == 0 || m.at.Before(since) })
}

// longestPause is the longest that one of the partitions did not advance between
// since and until.
func (l *ledger) longestPause(partitions []string, since, until time.Time) (longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, partition := range partitions {
		previous := since
		for _, at := range l.history(partition).advances {
			if at.After(since) && at.Before(until) {
				longest, previous = max(longest, at.Sub(previous)), at
			}
		}
		longest = max(longest, until.Sub(previous))
	}
	return longest
}

// timeToFlow is the seconds from since until all of the partitions had advanced, or never.
func (l *ledger) timeToFlow(partitions []string, since time.Time) (slowest float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, partition := range partitions {
		advances := l.history(partition).advances
		next := slices.IndexFunc(advances, since.Before)
		if next < 0 {
			return never
		}
		slowest = max(slowest, advances[next].Sub(since).Seconds())
	}
	return slowest
}

// readers returns each partition's reader, which is zero before its first event.
func (l *ledger) readers(partitions []string) (readers []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, partition := range partitions {
		readers = append(readers, l.history(partition).reader)
	}
	return readers
}

// evenSince reports whether the workers read all of the partitions, in shares
// within one of each other, and when the last partition came to its reader.
func (l *ledger) evenSince(partitions []string, workers []int) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	shares := map[int]int{}
	for _, worker := range workers {
		shares[worker] = 0
	}
	for _, partition := range partitions {
		reader := l.history(partition).reader
		if !slices.Contains(workers, reader) {
			return time.Time{}, false
		}
		shares[reader]++
	}
	return l.moves[len(l.moves)-1].at, withinOne(slices.Collect(maps.Values(shares)))
}

func withinOne(shares []int) bool { return slices.Max(shares)-slices.Min(shares) <= 1 }
