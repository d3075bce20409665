package processor_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/ehbaton/baton/processor"
)

// async runs a handler that is told each event's number, and how often it has had that before.
func (w *world) async(options processor.ProcessOptions, calls *journal, handle func(sequence int64, before int, done func(error))) *instance {
	return w.create("a", processor.Options{}).process(asyncHandler(calls, handle), &options)
}

func asyncHandler(calls *journal, handle func(sequence int64, before int, done func(error))) processor.AsyncHandler {
	counts := map[int64]int{} // the race detector shows that calls never overlap
	return func(_ context.Context, _ processor.Partition, e *event, done func(error)) {
		calls.addEvent(e)
		counts[e.SequenceNumber]++
		handle(e.SequenceNumber, counts[e.SequenceNumber]-1, done)
	}
}

func later(d time.Duration, done func(error), err error) { time.AfterFunc(d, func() { done(err) }) }

func TestAFailedEventComesAgainAfterLaterOnesAndOnlyTheFirstResultCounts(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 4)
		var calls journal
		w.async(processor.ProcessOptions{RetryDelay: 20 * time.Second}, &calls, func(sequence int64, before int, done func(error)) {
			if sequence == 1 && before == 0 {
				later(time.Second, done, errSink)
				later(2*time.Second, done, nil)
			} else {
				done(nil)
				done(errSink)
			}
		})
		w.wantSaved(0)
		pass(20 * time.Second)
		want(w, "calls", calls.String(), "0 1 2 3 1")
		want(w, "checkpoint", w.checkpoint(0), 3)
	})
}

func TestEveryMishapOfAnAsyncHandlerIsAnOrdinaryFailure(t *testing.T) {
	t.Parallel()
	for name, mishap := range mishaps {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 3)
				var calls, dead journal
				w.async(processor.ProcessOptions{MaxAttempts: 2, DeadLetterIf: anyFailure, DeadLetter: dead.deadLetter}, &calls, func(sequence int64, _ int, done func(error)) {
					if sequence == 1 {
						done(mishap())
					}
					done(nil)
				})
				w.wantSaved(2)
				want(w, "calls", calls.String(), "0 1 2 1")
				want(w, "dead letters", len(dead.all()), 1)
			})
		})
	}
}

func TestAnOutageOfAnAsyncSinkHoldsAtItsFirstEventLogsLittleAndHeals(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 300)
		var mended atomic.Bool
		a := w.async(processor.ProcessOptions{Window: 100}, &journal{}, func(sequence int64, _ int, done func(error)) {
			later(time.Millisecond, done, map[bool]error{true: errSink}[sequence >= 5 && !mended.Load()])
		})
		w.wantSaved(4)
		held := w.record("ownership/0").Metadata
		want(w, "trouble", held["trouble"]+" "+held["troubleevent"], "held 5")
		want(w, "delivered", a.partition(0).Delivered.SequenceNumber, 104)
		if a.logs.Len() > 10 {
			t.Errorf("%d lines of log", a.logs.Len())
		}
		mended.Store(true)
		pass(10 * time.Second)
		w.wantSaved(299)
		want(w, "probes", a.probes(), passing)
	})
}

func TestAHoldIsLoggedAlthoughAnEarlierEventFailedFirst(t *testing.T) {
	t.Parallel()
	for _, err := range []error{errSink, processor.Permanent(errSink)} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2)
			a := w.async(processor.ProcessOptions{}, &journal{}, func(sequence int64, before int, done func(error)) {
				switch {
				case sequence == 1:
					done(err)
				case before == 0:
					done(errSink)
				default:
					done(nil)
				}
			})
			pass(time.Minute)
			want(w, "lines about the hold", a.logged("the partition is held"), 1)
		})
	}
}

func TestAnEventThatIsNeverDoneIsNamedWithTheLimitThatKeepsOthersBack(t *testing.T) {
	t.Parallel()
	for limit, c := range map[string]struct {
		window int
		budget int64
	}{"Window of 10 events": {10, 0}, "MemoryBudget": {5000, 1 << 20}} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 3000)
			a := w.create("a", processor.Options{MemoryBudget: c.budget}).process(asyncHandler(&journal{}, func(sequence int64, _ int, done func(error)) {
				if sequence < 2 {
					done(nil)
				}
			}), &processor.ProcessOptions{Window: c.window})
			pass(35 * time.Second)
			want(w, "state", a.partition(0).State, processor.PartitionUnread)
			w.wantText(a.partition(0).LastError, "sequence number 2")
			a.wantLog(limit)
			w.takes(drainTimeout, drainTimeout, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
			want(w, "checkpoint", w.checkpoint(0), 1)
		})
	}
}

func TestTheTimeoutRunsUntilDoneAndALateSuccessStillCounts(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		var calls journal
		a := w.async(processor.ProcessOptions{HandlerTimeout: time.Second, RetryDelay: time.Second}, &calls, func(sequence int64, before int, done func(error)) {
			if sequence == 1 {
				later(1200*time.Millisecond, done, nil)
			} else if before > 0 { // the first acknowledgement is lost
				done(nil)
			}
		})
		w.wantSaved(1)
		want(w, "calls", calls.String(), "0 1 0")
		w.wantError(a.partition(0).LastError, context.DeadlineExceeded)
	})
}

func TestAHandoffWaitsForLateResultsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		stop := w.traffic()
		var finished journal
		handler := func() processor.Handler {
			return asyncHandler(&journal{}, func(sequence int64, before int, done func(error)) {
				time.AfterFunc(time.Duration(sequence%7)*400*time.Millisecond, func() {
					if sequence%10 == 3 && before == 0 {
						done(errSink)
						return
					}
					finished.add(strconv.FormatInt(sequence, 10))
					done(nil)
				})
			})
		}
		old := w.create("w", processor.Options{}).process(handler(), nil)
		for i := range 3 {
			pass(7 * time.Second)
			next := w.create(fmt.Sprint("w", i), processor.Options{}).process(handler(), nil)
			old.cancel()
			w.must(<-old.result)
			old = next
		}
		stop()
		pass(lease)
		sent := int(w.hub.Sent()[0])
		want(w, "events finished", len(finished.all()), sent)
		want(w, "different ones", len(slices.Compact(slices.Sorted(slices.Values(finished.all())))), sent)
	})
}

func TestDoneCanStopTheProcessor(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.async(processor.ProcessOptions{}, &journal{}, func(sequence int64, _ int, done func(error)) {
			later(time.Second, done, map[int64]error{1: processor.ErrStop}[sequence])
		})
		w.must(<-a.result)
		want(w, "checkpoint", w.checkpoint(0), 0)
	})
}

func TestMetricsAndSpansCoverTheTimeUntilDoneAndEachFlush(t *testing.T) {
	t.Parallel()
	for wanted, handler := range map[string]processor.Handler{
		"process Events 2s,process Events 2s":                 asyncHandler(&journal{}, func(_ int64, _ int, done func(error)) { later(2*time.Second, done, nil) }),
		"process Events 0s,process Events 0s,flush Events 0s": (&shelf{}).handler(),
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2)
			reader, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
			w.create("a", processor.Options{
				MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
			}).process(handler, nil)
			w.wantSaved(1)
			var got []string
			for _, span := range spans.Ended() {
				got = append(got, fmt.Sprint(span.Name(), " ", span.EndTime().Sub(span.StartTime())))
			}
			want(w, "spans", strings.Join(got, ","), wanted)
			want(w, "calls timed", measured(w, reader, "baton.handler.duration", "outcome", "ok"), float64(len(got)))
		})
	}
}

func TestAnOptionThatCannotApplyIsRefusedByName(t *testing.T) {
	t.Parallel()
	async, sink := asyncHandler(nil, nil), (&shelf{}).handler()
	plain := processor.EventHandler(func(context.Context, processor.Partition, *event) error { return nil })
	key := func(*event) string { return "" }
	for _, c := range []struct {
		handler processor.Handler
		options processor.ProcessOptions
		name    string
	}{
		{async, processor.ProcessOptions{Concurrency: 2}, "Concurrency"},
		{async, processor.ProcessOptions{Key: key}, "Key"},
		{async, processor.ProcessOptions{MaxBatchSize: 2}, "MaxBatchSize"},
		{async, processor.ProcessOptions{FlushBytes: 1}, "FlushBytes"},
		{sink, processor.ProcessOptions{Concurrency: 2}, "Concurrency"},
		{sink, processor.ProcessOptions{Window: 2}, "Window"},
		{sink, processor.ProcessOptions{MaxBatchWait: 1}, "MaxBatchWait"},
		{sink, processor.ProcessOptions{FlushBytes: -1}, "negative"},
		{sink, processor.ProcessOptions{FlushInterval: -1}, "negative"},
		{plain, processor.ProcessOptions{FlushInterval: 1}, "FlushInterval"},
		{processor.AsyncHandler(nil), processor.ProcessOptions{}, "missing"},
		{processor.SinkHandler(nil), processor.ProcessOptions{}, "missing"},
	} {
		inWorld(t, 1, func(w *world) {
			w.wantText(w.create("a", processor.Options{}).Process(t.Context(), c.handler, &c.options), c.name)
		})
	}
}

func TestALateSuccessEndsTheAttemptsAtADeadLetter(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var calls atomic.Int32
		options := processor.ProcessOptions{HandlerTimeout: time.Second, MaxAttempts: 1, RetryDelay: 4 * time.Second, DeadLetterIf: anyFailure}
		options.DeadLetter = func(context.Context, processor.Partition, *event, error) error {
			calls.Add(1)
			return errSink
		}
		w.async(options, &journal{}, func(_ int64, _ int, done func(error)) { later(1100*time.Millisecond, done, nil) })
		pass(time.Minute)
		want(w, "checkpoint", w.checkpoint(0), 0)
		want(w, "calls of DeadLetter", calls.Load(), 1)
	})
}

func TestAnEventThatIsNeverDoneIsNotBlamedOnAnothersFailure(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.async(processor.ProcessOptions{}, &journal{}, func(sequence int64, before int, done func(error)) {
			if sequence > 0 {
				done(map[int]error{0: errSink}[before])
			}
		})
		pass(time.Minute)
		stored := w.record("ownership/0").Metadata["troubleerror"]
		want(w, stored, strings.HasSuffix(stored, "sequence+number+0"), true)
	})
}
