package processor_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/processor"
)

// handleBatches starts an instance whose batches fill for a second.
func (w *world) handleBatches(options processor.ProcessOptions, handler func([]*event) error) *instance {
	options.MaxBatchWait = time.Second
	return w.create("a", processor.Options{}).process(processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
		return handler(events)
	}), &options)
}

func hasEvent(events []*event, sequence int64) bool {
	return slices.ContainsFunc(events, func(e *event) bool { return e.SequenceNumber == sequence })
}

func (j *journal) deadLetter(_ context.Context, _ processor.Partition, e *event, _ error) error {
	j.addEvent(e)
	return nil
}

func (w *world) wantText(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestAFailingBatchHoldsAtTheEventAtFaultAndNamesIt(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 4} {
		for _, failure := range []error{errSink, processor.Permanent(errSink)} {
			inWorld(t, 1, func(w *world) {
				for i := range 50 {
					w.hub.Send(0, strconv.Itoa(i%3))
				}
				var handled atomic.Int64
				a := w.handleBatches(processor.ProcessOptions{Concurrency: concurrency}, func(events []*event) error {
					if hasEvent(events, 17) {
						return failure
					}
					handled.Add(int64(len(events)))
					return nil
				})
				pass(time.Minute)
				want(w, "events handled", handled.Load(), 17)
				want(w, "checkpoint", w.checkpoint(0), 16)
				want(w, "state", a.partition(0).State, processor.PartitionHeld)
				w.wantText(a.partition(0).LastError, "sequence number 17:")
			})
		}
	}
}

func TestOneBadEventInALargeBatchIsFoundByHalving(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 4} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2000)
			var calls, handled atomic.Int64
			var dead journal
			w.handleBatches(processor.ProcessOptions{MaxBatchSize: 2000, Concurrency: concurrency, DeadLetter: dead.deadLetter}, func(events []*event) error {
				if calls.Add(1); hasEvent(events, 1234) {
					return processor.Permanent(errSink)
				}
				handled.Add(int64(len(events)))
				return nil
			})
			pass(lease)
			want(w, "calls", calls.Load(), 23)
			want(w, "events handled", handled.Load(), 1999)
			want(w, "dead letters", dead.String(), "1234")
			want(w, "checkpoint", w.checkpoint(0), 1999)
		})
	}
}

func TestABatchHeldByAnOutageCostsFewCallsAndHealsWithTheSink(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1024)
		healed := time.Now().Add(time.Minute)
		var calls, handled atomic.Int64
		a := w.handleBatches(processor.ProcessOptions{MaxBatchSize: 1024}, func(events []*event) error {
			if calls.Add(1); time.Now().Before(healed) {
				return errSink
			}
			want(w, "first event of a batch", events[0].SequenceNumber, handled.Load())
			handled.Add(int64(len(events)))
			return nil
		})
		pass(5 * time.Second)
		want(w, "state", a.partition(0).State, processor.PartitionHeld)
		w.wantText(a.partition(0).LastError, "sequence number 0:")
		want(w, "calls for the batch, its halves and the event", calls.Load(), 5+9+5)
		pass(time.Until(healed) + 10*time.Second)
		want(w, "events handled", handled.Load(), 1024)
		want(w, "healthy", a.partition(0).Healthy, true)
		if calls.Load() > 40 {
			t.Errorf("the outage cost %d calls", calls.Load())
		}
	})
}

// mishaps are the ways to fail other than by returning a sound error.
var mishaps = map[string]func() error{
	"panic":               func() error { panic("oops") },
	"Goexit":              func() error { runtime.Goexit(); return nil },
	"nil pointer":         func() error { return (*os.PathError)(nil) },
	"wrapped nil pointer": func() error { return errors.Join(errSink, fmt.Errorf("open: %w", (*os.PathError)(nil))) },
}

func TestEveryMishapInEveryHookIsAnOrdinaryFailure(t *testing.T) {
	t.Parallel()
	for name, mishap := range mishaps {
		for _, concurrency := range []int{1, 2} {
			t.Run(fmt.Sprint(name, "/", concurrency), func(t *testing.T) {
				inWorld(t, 1, func(w *world) {
					w.send(0, 3)
					var steps journal
					step := func(name string, fails int) error {
						if steps.add(name); strings.Count(steps.String(), name) <= fails {
							return mishap()
						}
						return nil
					}
					a := w.handle(processor.ProcessOptions{
						Concurrency: concurrency, MaxAttempts: 2,
						OnStart:      func(context.Context, processor.Partition) error { return step("start", 1) },
						DeadLetterIf: anyFailure, DeadLetter: func(context.Context, processor.Partition, *event, error) error { return step("dead", 1) },
						OnStop: func(context.Context, processor.Partition, error) { _ = step("end", 1) },
					}, func(_ context.Context, _ processor.Partition, e *event) error {
						return step(fmt.Sprint(e.SequenceNumber), int(e.SequenceNumber+1)%3)
					})
					pass(lease)
					want(w, "checkpoint", w.checkpoint(0), 2)
					a.cancel()
					w.must(<-a.result)
					want(w, "steps", steps.String(), "start start 0 0 1 1 dead dead 2 end")
				})
			})
		}
	}
}

func TestAKeyThatFailsIsRetriedAndThenDeadLettered(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"panic", "Goexit"} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 5)
			var handled, dead journal
			calls := map[int64]int{}
			a := w.handle(processor.ProcessOptions{Concurrency: 2, DeadLetterIf: anyFailure, DeadLetter: dead.deadLetter, Key: func(e *event) string {
				if calls[e.SequenceNumber]++; e.SequenceNumber == 1 && calls[1] == 1 || e.SequenceNumber%2 == 0 && e.SequenceNumber > 0 {
					_ = mishaps[name]()
				}
				return ""
			}}, func(_ context.Context, _ processor.Partition, e *event) error {
				handled.addEvent(e)
				return nil
			})
			pass(lease)
			want(w, "handled", handled.String(), "0 1 3")
			want(w, "dead letters", dead.String(), "2 4")
			want(w, "checkpoint", w.checkpoint(0), 4)
			want(w, "healthy", a.partition(0).Healthy, true)
		})
	}
}

func TestADeadLetterErrorThatWrapsAPermanentCauseIsRetried(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var steps journal
		w.handle(processor.ProcessOptions{DeadLetter: func(_ context.Context, _ processor.Partition, _ *event, cause error) error {
			if steps.add("dead"); len(steps.all()) < 5 {
				return fmt.Errorf("could not record %w", cause)
			}
			return nil
		}}, func(context.Context, processor.Partition, *event) error {
			steps.add("handle")
			return processor.Permanent(errSink)
		})
		pass(lease)
		want(w, "steps", steps.String(), "handle dead dead dead dead")
		want(w, "checkpoint", w.checkpoint(0), 0)
	})
}

func TestAnEventThatDeadLetterRefusesIsHandledOnceTheSinkIsBack(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		healed := time.Now().Add(time.Minute)
		var handled, dead journal
		write := func(j *journal, e *event) error {
			if time.Now().Before(healed) {
				return errSink
			}
			j.addEvent(e)
			return nil
		}
		a := w.handle(processor.ProcessOptions{DeadLetter: func(_ context.Context, _ processor.Partition, e *event, _ error) error {
			return write(&dead, e)
		}}, func(_ context.Context, _ processor.Partition, e *event) error { return write(&handled, e) })
		pass(50 * time.Second)
		want(w, "state", a.partition(0).State, processor.PartitionHeld)
		pass(21 * time.Second)
		want(w, "handled", handled.String(), "0 1")
		want(w, "dead letters", dead.String(), "")
		want(w, "healthy", a.partition(0).Healthy, true)
	})
}

func TestTheLargestValueOfAnOptionMeansNoLimit(t *testing.T) {
	t.Parallel()
	const most, longest = math.MaxInt, time.Duration(math.MaxInt64)
	for name, options := range map[string]processor.ProcessOptions{
		"batch":       {MaxBatchSize: most},
		"both":        {MaxBatchSize: most, Concurrency: 4},
		"concurrency": {Concurrency: most},
		"window":      {MaxBatchSize: most / 4, Concurrency: 3},
		"wait":        {MaxBatchSize: 5, MaxBatchWait: longest},
		"retries":     {MaxAttempts: most, RetryDelay: longest, MaxRetryDelay: longest},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 10)
				a := w.create("a", processor.Options{}).process(processor.BatchHandler(func(context.Context, processor.Partition, []*event) error { return nil }), &options)
				pass(time.Minute)
				want(w, "checkpoint", w.checkpoint(0), 9)
				want(w, "warnings", a.logs.Len(), 0)
			})
		})
	}
}
