package processor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

// shelf is where sinks put their files.
type shelf struct {
	// fails, if set, is asked about each "open", "write" and "flush", with the events that it concerns.
	fails func(call string, sequences ...int64) error
	files journal // as "first-last"
	open  atomic.Int32
}

func (s *shelf) try(call string, sequences ...int64) error {
	if s.fails == nil {
		return nil
	}
	return s.fails(call, sequences...)
}

func (s *shelf) handler() processor.SinkHandler {
	return func(context.Context, processor.Partition) (processor.Sink, error) {
		if err := s.try("open"); err != nil {
			return nil, err
		}
		s.open.Add(1)
		return &shelfSink{shelf: s}, nil
	}
}

type shelfSink struct {
	*shelf
	buffer []int64
}

func (s *shelfSink) Write(_ context.Context, e *event) error {
	if err := s.try("write", e.SequenceNumber); err != nil {
		return err
	}
	s.buffer = append(s.buffer, e.SequenceNumber)
	return nil
}

func (s *shelfSink) Flush(context.Context) error {
	if err := s.try("flush", s.buffer...); err != nil {
		return err
	}
	first, last := s.buffer[0], s.buffer[len(s.buffer)-1]
	file := fmt.Sprint(first, "-", last)
	if int(last-first+1) != len(s.buffer) {
		file = fmt.Sprint(s.buffer)
	}
	s.files.add(file)
	s.buffer = nil
	return nil
}

func (s *shelfSink) Close() error {
	s.open.Add(-1)
	return nil
}

func (w *world) sink(options processor.ProcessOptions, s *shelf) *instance {
	return w.create("a", processor.Options{}).process(s.handler(), &options)
}

// failsAt fails one kind of call where it concerns an event, so many times, or for ever if that is zero.
func failsAt(call string, sequence int64, times int, fail func() error) func(string, ...int64) error {
	failures := 0
	return func(made string, sequences ...int64) error {
		if made != call || !slices.Contains(sequences, sequence) || times > 0 && failures == times {
			return nil
		}
		failures++
		return fail()
	}
}

func failsPlainly() error     { return errSink }
func failsPermanently() error { return processor.Permanent(errSink) }

func TestAQuietSinkIsFlushedOnTimeAndSavedStraightAfter(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		var s shelf
		a := w.sink(processor.ProcessOptions{FlushInterval: 121 * time.Second}, &s)
		pass(120 * time.Second)
		want(w, "checkpoint before the flush", w.checkpoint(0), -1)
		want(w, "lag", a.partition(0).Lag, 3)
		pass(2 * time.Second) // the timer saves at 125 s
		want(w, "checkpoint", w.checkpoint(0), 2)
		pass(time.Hour)
		want(w, "files", s.files.String(), "0-2")
		a.wantNoWarnings()
	})
}

func TestAFileMayBeLargerThanTheMemoryBudgetAndAShutdownFlushesTheRest(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.SendSized(0, 250, 40_000)
		var s shelf
		a := w.create("a", processor.Options{MemoryBudget: 1 << 20}).process(s.handler(), &processor.ProcessOptions{FlushBytes: 4_000_000})
		w.wantSaved(199)
		w.must(a.Shutdown(context.Background()))
		want(w, "files", s.files.String(), "0-99 100-199 200-249")
		want(w, "checkpoint", w.checkpoint(0), 249)
		want(w, "sinks left open", s.open.Load(), 0)
	})
}

func TestAfterAFailureASinksEventsAreReadAgainIntoOneFile(t *testing.T) {
	t.Parallel()
	failures := map[string]func() error{"error": failsPlainly}
	for name, mishap := range mishaps {
		failures[name] = mishap
	}
	for name, fail := range failures {
		for _, call := range []string{"write", "flush"} {
			t.Run(name+"/"+call, func(t *testing.T) {
				inWorld(t, 1, func(w *world) {
					w.send(0, 10)
					s := shelf{fails: failsAt(call, 6, 3, fail)}
					w.sink(processor.ProcessOptions{}, &s)
					w.wantSaved(9)
					want(w, "files", s.files.String(), "0-9")
					want(w, "open sinks", s.open.Load(), 1)
				})
			})
		}
	}
}

func TestASinkThatKeepsFailingOnAnEventSavesAllBeforeItAndHoldsOrDeadLettersThatAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		call       string
		fail       func() error
		held, dead string // the files
	}{
		{"write", failsPlainly, "0-5", "0-5 7-9"},
		{"write", failsPermanently, "0-5", "[0 1 2 3 4 5 7 8 9]"},
		{"flush", failsPlainly, "0-4 5-5", "0-4 5-5 7-9"},
		{"flush", failsPermanently, "0-4 5-5", "0-4 5-5 7-9"},
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 10)
			s := shelf{fails: failsAt(c.call, 6, 0, c.fail)}
			w.sink(processor.ProcessOptions{}, &s)
			pass(time.Minute)
			held := w.record("ownership/0").Metadata
			want(w, "trouble", fmt.Sprint(held["trouble"], " ", held["troubleevent"], held["troubleearlier"]), "held 6")
			want(w, "checkpoint", w.checkpoint(0), 5)
			want(w, "files", s.files.String(), c.held)
		})
		inWorld(t, 1, func(w *world) {
			w.send(0, 10)
			s, dead := shelf{fails: failsAt(c.call, 6, 0, c.fail)}, journal{}
			w.sink(processor.ProcessOptions{DeadLetter: dead.deadLetter, DeadLetterIf: anyFailure}, &s)
			pass(time.Minute)
			want(w, "checkpoint", w.checkpoint(0), 9)
			want(w, "files", s.files.String(), c.dead)
			want(w, "dead letters", len(dead.all()), 1)
		})
	}
}

func TestAnEventIsDeadLetteredOnceThoughItsFileIsReadAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 4)
		refuses, flaky := failsAt("write", 1, 0, failsPermanently), failsAt("flush", 3, 2, failsPlainly)
		s, dead := shelf{}, journal{}
		s.fails = func(call string, sequences ...int64) error {
			if call == "write" {
				return refuses(call, sequences...)
			}
			return flaky(call, sequences...)
		}
		w.sink(processor.ProcessOptions{DeadLetter: dead.deadLetter}, &s)
		w.wantSaved(3)
		want(w, "files", s.files.String(), "[0 2 3]")
		want(w, "dead letters", len(dead.all()), 1)
	})
}

func TestAnOutageOfASinkHoldsAndHealsWithOneSmallFile(t *testing.T) {
	t.Parallel()
	for call, files := range map[string]string{"open": "0-999", "write": "0-0 1-999", "flush": "0-0 1-999"} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 1000)
			var mended atomic.Bool
			s, dead := shelf{}, journal{}
			s.fails = func(made string, _ ...int64) error {
				return map[bool]error{true: errSink}[made == call && !mended.Load()]
			}
			a := w.sink(processor.ProcessOptions{DeadLetter: dead.deadLetter}, &s)
			pass(time.Minute)
			want(w, "state", a.partition(0).State, processor.PartitionHeld)
			want(w, "checkpoint", w.checkpoint(0), -1)
			mended.Store(true)
			pass(time.Minute)
			want(w, call+": files", s.files.String(), files)
			want(w, "dead letters", len(dead.all()), 0)
			want(w, "probes", a.probes(), passing)
		})
	}
}

func TestAFlushThatFailsInAHandoffLeavesItsEventsToTheNextOwner(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		s := shelf{fails: failsAt("flush", 0, 1, failsPlainly)}
		a := w.sink(processor.ProcessOptions{FlushInterval: time.Hour}, &s)
		pass(time.Second)
		w.create("b", processor.Options{}).process(s.handler(), nil)
		a.cancel()
		w.must(<-a.result)
		want(w, "checkpoint", w.checkpoint(0), -1)
		w.wantSaved(2)
		want(w, "files", s.files.String(), "0-2")
	})
}

func TestASinkIsNotFlushedAgainUntilItsLastFlushIsSaved(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		var s shelf
		a := w.sink(processor.ProcessOptions{FlushBytes: 200}, &s)
		pass(time.Second)
		a.Store.Intercept(failing(isCheckpointWrite, unavailable))
		w.hub.SendSized(0, 6, 100)
		pass(20 * time.Second)
		want(w, "files", s.files.String(), "0-1")
		want(w, "state", a.partition(0).State, processor.PartitionUnsaved)
		a.Store.Intercept(nil)
		pass(10 * time.Second)
		w.wantSaved(5)
		want(w, "files", s.files.String(), "0-1 2-3 4-5")
	})
}

func TestASinkThatHangsIsReportedWhateverItsInterval(t *testing.T) {
	t.Parallel()
	for _, call := range []string{"write", "flush"} {
		inWorld(t, 1, func(w *world) {
			w.hub.SendSized(0, 2, 100)
			s := shelf{fails: failsAt(call, 1, 1, func() error { time.Sleep(time.Minute); return nil })}
			a := w.sink(processor.ProcessOptions{FlushBytes: 200, FlushInterval: time.Hour}, &s)
			pass(33 * time.Second)
			want(w, "state", a.partition(0).State, processor.PartitionUnread)
			pass(time.Minute)
			want(w, "probes", a.probes(), passing)
		})
	}
}

func TestABatchThatTheBudgetCutsShortSaysSoOnceAndNamesSinkHandler(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.SendSized(0, 300, 40_000)
		a := w.create("a", processor.Options{MemoryBudget: 1 << 20}).process(processor.BatchHandler(func(context.Context, processor.Partition, []*event) error { return nil }),
			&processor.ProcessOptions{MaxBatchSize: 100, MaxBatchWait: time.Second})
		w.wantSaved(299)
		want(w, "warnings", a.logs.Len(), 1)
		want(w, "it names the remedy", strings.Contains(a.logs.All()[0].Message, "SinkHandler"), true)
	})
}

func TestAStopFromWriteFlushesWhatCameBefore(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		s := shelf{fails: failsAt("write", 8, 0, func() error { return processor.ErrStop })}
		w.must(<-w.sink(processor.ProcessOptions{}, &s).result)
		want(w, "files", s.files.String(), "0-7")
		want(w, "checkpoint", w.checkpoint(0), 7)
	})
}

func TestAnEventThatAFailoverGivesADeadLettersNumberIsWritten(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.GeoReplicate()
		w.send(0, 400)
		var flushFailed, failedOver bool
		s := shelf{fails: func(call string, sequences ...int64) error {
			switch {
			case call == "write" && sequences[0] == 390 && !failedOver:
				return failsPermanently()
			case call == "flush" && !flushFailed:
				flushFailed = true
				return errSink
			case call == "write" && flushFailed && !failedOver: // while the events are read again
				failedOver = true
				w.hub.FailOver(380)
				w.send(0, 20)
			}
			return nil
		}}
		w.create("a", processor.Options{Prefetch: 10}).process(s.handler(), &processor.ProcessOptions{DeadLetter: new(journal).deadLetter})
		pass(time.Minute)
		want(w, "files", s.files.String(), "0-399")
	})
}

func TestALongSecondReadingIsNoStall(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.SendSized(0, 60, 10)
		once := failsAt("flush", 0, 1, failsPlainly)
		a := w.sink(processor.ProcessOptions{FlushBytes: 600}, &shelf{fails: func(call string, sequences ...int64) error {
			time.Sleep(time.Second)
			return once(call, sequences...)
		}})
		pass(110 * time.Second)
		want(w, "probes", a.probes(), passing)
		pass(30 * time.Second)
		want(w, "checkpoint", w.checkpoint(0), 59)
	})
}

func TestFlushBytesCountsABodyOfSeveralSections(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for range 4 {
			w.hub.SendSections(0, make([]byte, 5000), make([]byte, 5000))
		}
		var s shelf
		w.sink(processor.ProcessOptions{FlushBytes: 20_000}, &s)
		pass(time.Minute)
		want(w, "files", s.files.String(), "0-1 2-3")
	})
}

func TestExpiredEventsAreCountedOnceThoughASinkReadsPastThemAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 60)
		w.hub.Expire(0, 50)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
		a, reader := w.createMeasured("a")
		s := shelf{fails: failsAt("flush", 55, 3, failsPlainly)}
		a.process(s.handler(), nil)
		pass(time.Minute)
		measured(w, reader, "baton.events.missed", "partition", "0") // a new counter first shows zero
		want(w, "missed", measured(w, reader, "baton.events.missed", "partition", "0"), 40)
	})
}
