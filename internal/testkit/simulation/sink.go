package simulation

import (
	"fmt"
	"slices"
	"time"
)

// Sink is the buffer of a tenure's sinks. Only a flush finishes its events.
type Sink struct {
	tenure   *Tenure
	interval time.Duration

	events  []int64
	due     time.Time // of the flush of events
	flushed int64     // the last event of the last flush
	// forfeited has the dead letters that were behind a flush which never came.
	forfeited map[int64]bool
}

// Sink returns the tenure's buffer, which must be flushed within interval of its first event.
func (t *Tenure) Sink(interval time.Duration) *Sink {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if t.sink == nil {
		t.sink = &Sink{tenure: t, interval: interval, flushed: -1, forfeited: map[int64]bool{}}
	}
	return t.sink
}

func (s *Sink) lock() (unlock func()) {
	s.tenure.ledger.mu.Lock()
	return s.tenure.ledger.mu.Unlock
}

// Handed records the start of a Write. Its event must be the first that is neither finished nor buffered.
func (s *Sink) Handed(sequence int64) {
	defer s.lock()()
	t := s.tenure
	t.checkRight(sequence)
	next := t.low
	if len(s.events) > 0 {
		next = s.events[len(s.events)-1] + 1
	}
	for t.finished[next] {
		next++
	}
	if t.high >= 0 && sequence != next {
		t.ledger.violate(Disorder, fmt.Sprintf("the sink of %s was handed event %d instead of %d", t, sequence, next))
	}
	t.take(sequence)
}

// Keeps records a Write that succeeded.
func (s *Sink) Keeps(sequence int64) {
	defer s.lock()()
	if len(s.events) == 0 {
		s.due = time.Now().Add(s.interval)
	}
	if s.events = append(s.events, sequence); sequence == s.tenure.high {
		s.tenure.ledger.history(s.tenure.partition).advanced = time.Now()
	}
}

// Events returns what is buffered.
func (s *Sink) Events() []int64 {
	defer s.lock()()
	return slices.Clone(s.events)
}

// Busy records a call of the application, until it returns. Only such a call can hold up
// a sink's handoff: an event that waits in the buffer does not.
func (s *Sink) Busy() (returned func()) {
	defer s.lock()()
	t := s.tenure
	t.busySince = time.Now()
	return func() {
		defer s.lock()()
		t.noteStall(t.busySince)
		t.busySince = time.Time{}
	}
}

// Flushed finishes what is buffered. The last flush must be saved, so that a crash repeats one at most.
func (s *Sink) Flushed() {
	defer s.lock()()
	if t := s.tenure; t.ledger.history(t.partition).furthest < s.flushed {
		t.ledger.violate(Unsaved, fmt.Sprintf("%s flushed again before event %d was saved", t, s.flushed))
	}
	for _, s.flushed = range s.events {
		s.tenure.finish(s.flushed)
	}
	s.events = nil
}

// Discard loses what is buffered. Failed says that a call of this sink has failed.
func (s *Sink) Discard(failed bool) {
	defer s.lock()()
	t := s.tenure
	if failed {
		t.ledger.history(t.partition).setback = time.Now()
	}
	for sequence := s.flushed + 1; sequence <= t.high && (failed || len(s.events) > 0); sequence++ {
		s.forfeited[sequence] = t.finished[sequence]
	}
	s.events = nil
}

// forfeits reports a dead letter that no checkpoint could pass.
func (s *Sink) forfeits(sequence int64) bool {
	return s != nil && sequence > s.flushed && s.forfeited[sequence]
}

// holds returns the event after those that may rightly wait for a flush, or zero.
func (s *Sink) holds() int64 {
	if s == nil || len(s.events) == 0 || time.Now().After(s.due) {
		return 0
	}
	next := s.events[len(s.events)-1] + 1
	for s.tenure.finished[next] {
		next++
	}
	return next
}
