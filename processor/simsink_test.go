package processor_test

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

// bodySize is that of every simulated event.
const bodySize = 8

// simSink has nothing that is not flushed once it is closed, or its machine has crashed.
type simSink struct {
	*worker
	from   processor.Partition
	buffer *simulation.Sink
	broken bool
}

func (w *worker) buffer(p processor.Partition) *simulation.Sink {
	return w.tenure(p).Sink(cmp.Or(w.style.FlushInterval, 10*time.Minute))
}

func (w *worker) openSink(_ context.Context, p processor.Partition) (processor.Sink, error) {
	s := &simSink{worker: w, from: p, buffer: w.buffer(p)}
	if r := s.roll("open", 0); !s.call(r, w.style.Pace) || w.errs(r, 0.1) {
		w.fails(p)
		return nil, errSink
	}
	return s, nil
}

func (s *simSink) roll(operation string, sequence int64) roll {
	return s.scenario.rolls.next(callKind{operation: operation, subject: s.from.ID, sequence: sequence})
}

func (s *simSink) call(r roll, longest time.Duration) bool {
	defer s.buffer.Busy()()
	return s.spend(r, longest)
}

func (s *simSink) Write(_ context.Context, e *event) error {
	if s.Crashed() {
		return errSink
	}
	sequence := e.SequenceNumber
	s.buffer.Handed(sequence)
	switch r := s.roll("write", sequence); {
	case !s.call(r, s.style.Pace/10), s.isBad(s.from, sequence) && !s.style.RefusesInFlush, s.errs(r, 0.005):
		return s.breaks(errSink)
	case s.poisoned(sequence) && !s.style.RefusesInFlush:
		s.fails(s.from)
		return processor.Permanent(errSink)
	}
	s.buffer.Keeps(sequence)
	return nil
}

func (s *simSink) Flush(context.Context) error {
	events := s.buffer.Events()
	if len(events) == 0 {
		return nil
	}
	switch r := s.roll("flush", events[0]); {
	case !s.call(r, s.style.Pace), s.errs(r, 0.03), slices.ContainsFunc(events, func(n int64) bool { return s.isBad(s.from, n) }):
		return s.breaks(errSink)
	// Finding such an event costs several attaches, so a slow hub catches up only once there are no more.
	case !s.scenario.calm.Load() && slices.ContainsFunc(events, s.poisoned):
		return s.breaks(s.poison(r))
	}
	s.buffer.Flushed()
	return nil
}

func (s *simSink) breaks(err error) error {
	s.broken = true
	s.fails(s.from)
	return err
}

func (s *simSink) Close() error {
	s.buffer.Discard(s.broken)
	return nil
}
