package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// Sink is processor.Sink.
type Sink interface {
	Write(ctx context.Context, event *broker.Event) error
	Flush(ctx context.Context) error
	Close() error
}

// writer feeds one tenure's events to a sink, and finishes them when it has flushed them. It
// keeps none of them. After a failure it throws the sink away, and has the hub give them again.
type writer[P any] struct {
	*worker[P]
	sink Sink // nil unless open

	// unflushed are the events since the last flush. due ends when they must be flushed.
	unflushed span
	due       context.Context
	endDue    context.CancelFunc
	// deadLetters are those after the last flush, which are passed over if they come again. Each
	// has its offset, since a failover can give its number to another event.
	deadLetters map[int64]string

	// failures counts those since the last flush. Once the attempts are used up, the sink is
	// flushed early, after the cuts, until the event at fault is known. That is the suspect.
	failures int
	pause    retry.Backoff
	cuts     []int64
	suspect  int64
	stacks   stacks
}

// span is a run of events.
type span struct {
	first, last  int64
	count, bytes int64
	written      bool // not all of them were dead-lettered
}

// sinkError is a failure that costs the unflushed events.
type sinkError struct {
	error
	task    task // has the event at fault, if that is known
	flushed span // is empty if a Write failed
}

// runSink returns when delivery has stopped and the sink is flushed, or when it can go no further.
func runSink[P any](w *worker[P]) {
	s := &writer[P]{worker: w, deadLetters: map[int64]string{}, pause: w.backoff(), suspect: -1, stacks: stacks{}}
	w.handler = func(ctx context.Context, _ P, events []*broker.Event) error { return s.sink.Write(ctx, events[0]) }
	s.reset()
	defer s.close()
	for s.open() {
		failure, failed := errors.AsType[sinkError](s.feed())
		if !failed || !s.discard(failure) {
			return
		}
	}
}

// open opens a sink unless there is one, and holds the partition while that fails.
func (s *writer[P]) open() bool {
	if s.sink != nil {
		return true
	}
	t := task{name: "the SinkHandler", stacks: s.stacks, call: func() error {
		sink, err := s.OpenSink(s.ctx, s.partition)
		if err == nil && sink == nil {
			return errors.New("it returned no sink and no error")
		} else if err == nil {
			s.sink = sink
		}
		return err
	}}
	return s.insist(t, s.backoff(), s.try(t))
}

// close discards what the sink has.
func (s *writer[P]) close() {
	if s.reset(); s.sink != nil {
		if err := Guard(s.sink.Close); err != nil {
			s.Spacing.Warn(s.log, s.tenure.Partition(), "the sink's Close failed", zap.Error(withoutStack(err)))
		}
	}
	s.sink = nil
}

func (s *writer[P]) reset() {
	if s.endDue != nil {
		s.endDue()
	}
	s.unflushed, s.due, s.endDue = span{}, context.Background(), nil
}

// feed writes and flushes until delivery stops, which gives nil, or until a failure.
func (s *writer[P]) feed() error {
	for s.tenure.Delivering().Err() == nil {
		// It returns no event if the flush is due, so a quiet partition is flushed on time.
		events, ended := s.tenure.Receive(s.due, receiveSize)
		if err := s.writeAll(events); err != nil {
			return err
		}
		if err := s.flushIf(s.due.Err() != nil || errors.Is(ended, tenure.ErrAtCutoff)); err != nil {
			return err
		}
	}
	return s.flush()
}

// writeAll leaves to the next owner what it has not written when delivery stops.
func (s *writer[P]) writeAll(events []*broker.Event) error {
	for len(events) > 0 && s.tenure.Delivering().Err() == nil {
		var sequence int64
		var offset string
		var stop error // a reason that is not the Write's own
		// A goroutine for each Write would cost too much, so one guards the whole loop.
		err := isolate(func() error {
			for ; len(events) > 0 && s.tenure.Delivering().Err() == nil && stop == nil; events = events[1:] {
				sequence, offset = events[0].SequenceNumber, events[0].Offset
				size := int64(len(events[0].Body))
				if size == 0 { // the body may be an AMQP value, or in several sections
					size = s.tenure.Size(sequence)
				}
				if stop = s.flushIf(s.passes(sequence-1) || sequence == s.suspect); stop != nil {
					break
				}
				switch was, dead := s.deadLetters[sequence]; {
				case dead && was == offset:
					stop = s.take(sequence, 0)
				case sequence == s.suspect:
					stop = s.settleAlone(sequence, nil)
				case !s.tenure.AwaitLease():
					stop = errAbandoned
				default:
					if err := catch(func() error { return s.handle(events[:1]) }); err != nil {
						return err
					}
					s.unflushed.written = true
					stop = s.take(sequence, size)
				}
			}
			return nil
		})
		if err != nil {
			events, stop = events[1:], s.writeFailed(sequence, offset, s.judge(err))
		}
		if stop != nil {
			return stop
		}
	}
	return nil
}

// passes reports whether the next cut is at or before a sequence number, and then drops it.
func (s *writer[P]) passes(sequence int64) bool {
	passed := len(s.cuts) > 0 && s.cuts[0] <= sequence
	if passed {
		s.cuts = s.cuts[1:]
	}
	return passed
}

// take adds an event to the unflushed, and flushes if that is due.
func (s *writer[P]) take(sequence, size int64) error {
	if s.unflushed.count == 0 {
		s.unflushed.first = sequence
		s.due, s.endDue = context.WithTimeout(context.Background(), s.Options.FlushInterval)
	}
	s.unflushed.last, s.unflushed.count, s.unflushed.bytes = sequence, s.unflushed.count+1, s.unflushed.bytes+size
	s.tenure.Written(sequence)
	return s.flushIf(s.passes(sequence) || s.unflushed.bytes >= s.Options.FlushBytes || s.due.Err() != nil)
}

// writeFailed returns nil if the sink can go on with the next event.
func (s *writer[P]) writeFailed(sequence int64, offset string, err error) error {
	t := task{name: "the sink's Write", events: []int64{sequence}, stacks: s.stacks}
	switch {
	case errors.Is(err, errAbandoned):
		return cmp.Or(s.flush(), err) // after ErrStop, as before any other shutdown
	case !s.Permanent(err):
		return sinkError{error: err, task: t}
	}
	// The sink has refused this event alone, and keeps the others.
	if s.Options.DeadLetter != nil && s.try(s.deadLettering(t, err)) == nil {
		s.deadLetters[sequence] = offset
		return s.take(sequence, 0)
	}
	// The partition is about to hold. An operator can skip the event only once all before it are saved.
	if err := s.flush(); err != nil {
		return err
	}
	return s.settleAlone(sequence, err)
}

// settleAlone writes and flushes one event, with nothing unflushed before it, so it has the attempts,
// the dead letter and the hold of any handler's event. It goes on from a failure, if there has been one.
func (s *writer[P]) settleAlone(sequence int64, err error) error {
	t := task{name: "the sink", events: []int64{sequence}, call: func() error {
		if !s.open() || !s.awaitSaved() {
			return errAbandoned
		}
		err := Guard(func() error { return s.handle(s.again([]int64{sequence})) })
		if err == nil {
			err = s.callFlush(span{first: sequence, count: 1})
		}
		if err != nil {
			s.close()
		}
		return err
	}}
	if err == nil {
		err = s.try(t)
	}
	if !s.settle(t, err) {
		return errAbandoned
	}
	if s.finish(sequence); !s.open() {
		return errAbandoned
	}
	return nil
}

func (s *writer[P]) flushIf(due bool) error {
	if !due {
		return nil
	}
	return s.flush()
}

func (s *writer[P]) flush() error {
	events := s.unflushed
	if events.count == 0 {
		return nil
	}
	if s.tenure.Flushing(); !s.awaitSaved() {
		return errAbandoned
	}
	var err error
	if events.written {
		err = s.judge(s.callFlush(events))
	}
	switch {
	case err == nil:
		s.finish(events.last)
		return nil
	case errors.Is(err, errAbandoned):
		return err
	case events.count == 1:
		return sinkError{err, task{name: "the sink's Flush", events: []int64{events.first}, stacks: s.stacks}, events}
	}
	return sinkError{err, task{name: fmt.Sprintf("the sink's Flush of events %d to %d", events.first, events.last), stacks: s.stacks}, events}
}

// awaitSaved waits until the last flush's checkpoint is stored, and reports whether the sink may be
// flushed again. So a crash repeats one flush at most, and that begins with the same event.
func (s *writer[P]) awaitSaved() bool {
	// A handoff may be waiting, so the pauses stay short.
	for backoff := (retry.Backoff{First: s.Timings.Retry() / 10, Max: s.Timings.Retry()}); s.tenure.AwaitLease(); backoff.Wait(s.tenure.Working()) {
		if s.tenure.SaveMark() == nil {
			return s.tenure.AwaitLease()
		}
	}
	return false
}

func (s *writer[P]) callFlush(events span) error {
	ctx, began := s.ctx, s.Metrics.Now()
	end := func(error) {}
	if s.Tracer != nil {
		ctx, end = s.Tracer.Flush(ctx, s.tenure.Partition(), events.first, events.count)
	}
	err := Guard(func() error { return s.limit(ctx, "the sink's Flush", events.first, s.sink.Flush) })
	s.Metrics.Handled(began, err)
	end(err)
	return err
}

func (s *writer[P]) finish(through int64) {
	s.tenure.FinishThrough(through)
	s.tenure.SaveSoon()
	s.reset()
	for sequence := range s.deadLetters {
		if sequence <= through {
			delete(s.deadLetters, sequence)
		}
	}
	if len(s.cuts) == 0 {
		s.failures = 0
		s.pause.Reset()
		clear(s.stacks)
	}
}

// discard throws the sink away after a failure, and reports whether to read its events again.
func (s *writer[P]) discard(failure sinkError) bool {
	t, err := failure.task, failure.error
	s.report(t, err)
	s.close()
	if s.tenure.Delivering().Err() != nil {
		s.log.Warn(t.name+" failed; the next owner gets the events since the last flush", zap.Error(withoutStack(err)))
		return false
	}
	flushed := failure.flushed
	if flushed.count > 0 {
		s.cuts = []int64{flushed.last} // or the next attempt would wait for a whole interval
	}
	switch s.failures++; {
	case s.failures < s.Options.MaxAttempts && !s.Permanent(err):
		s.log.Warn(t.name+" failed; reading again from the last flush", zap.Int("attempt", s.failures), zap.Error(s.failure(t, err)))
		retry.Sleep(s.tenure.Delivering(), s.pause.Next())
	case len(t.events) == 1:
		s.cuts, s.suspect = nil, t.events[0]
	default:
		s.cuts = []int64{flushed.first + (flushed.last-flushed.first)/2, flushed.last}
	}
	s.tenure.Rewind()
	return s.tenure.Delivering().Err() == nil
}
