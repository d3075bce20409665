package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

var errSink = errors.New("the sink failed")

// fake is both sides of a tenure whose events have all arrived.
type fake struct {
	tenure.Control
	live   context.Context
	events []*broker.Event
	mark   atomic.Int64
	holds  sync.Map
}

func (*fake) PartitionID() string                 { return "0" }
func (*fake) Epoch() int64                        { return 1 }
func (*fake) Context() context.Context            { return context.Background() }
func (*fake) Close(context.Context) error         { return nil }
func (*fake) Attend(tenure.Handler) bool          { return true }
func (*fake) AwaitLease() bool                    { return true }
func (*fake) Report(error)                        {}
func (f *fake) Stopped() context.Context          { return f.live }
func (f *fake) Hold(sequence int64, why error)    { f.holds.Store(sequence, why) }
func (f *fake) Lift(sequence int64)               { f.holds.Delete(sequence) }
func (f *fake) MarkProcessed(event *broker.Event) { f.mark.Store(event.SequenceNumber) }
func (*fake) Again(sequence int64) *broker.Event  { return &broker.Event{SequenceNumber: sequence} }

func (f *fake) ReceiveEvents(_ context.Context, maxEvents int) ([]*broker.Event, error) {
	if len(f.events) == 0 || f.live.Err() != nil {
		<-f.live.Done()
		return nil, f.live.Err()
	}
	events := f.events[:min(maxEvents, len(f.events))]
	f.events = f.events[len(events):]
	return events, nil
}

// start handles a tenure of count events until the test ends.
func start(t *testing.T, count int64, options Options[string], handle func(events []*broker.Event) error) *fake {
	f := &fake{live: t.Context()}
	f.mark.Store(-1)
	for sequence := range count {
		f.events = append(f.events, &broker.Event{SequenceNumber: sequence})
	}
	options.MaxAttempts, options.RetryDelay, options.MaxRetryDelay = 2, time.Second, time.Second
	metrics, _ := telemetry.New(noop.Meter{})
	d := New(Config[string]{
		Options: options, Permanent: func(error) bool { return false }, Timings: timing.Default, Log: zap.NewNop(), Metrics: metrics,
		Handle: func(_ context.Context, _ string, events []*broker.Event) error { return handle(events) },
	})
	d.Start(t.Context(), "0", f, f)
	t.Cleanup(d.Wait)
	return f
}

// wantAfter lets virtual time pass, and checks the mark and the count of holds.
func (f *fake) wantAfter(t *testing.T, d time.Duration, mark, holds int64) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	var held int64
	for range f.holds.Range {
		held++
	}
	if f.mark.Load() != mark || held != holds {
		t.Errorf("the mark is %d with %d holds; want %d with %d", f.mark.Load(), held, mark, holds)
	}
}

func TestAFailingBatchIsHalvedUntilTheEventAtFaultIsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls []string
		options := Options[string]{MaxBatchSize: 8, Concurrency: 1}
		options.DeadLetterIf = func(error) bool { return true }
		options.DeadLetter = func(_ context.Context, _ string, event *broker.Event, _ error) error {
			calls = append(calls, fmt.Sprint("dead ", event.SequenceNumber))
			return nil
		}
		start(t, 8, options, func(events []*broker.Event) error {
			first, last := events[0].SequenceNumber, events[len(events)-1].SequenceNumber
			if calls = append(calls, fmt.Sprint(first, "-", last)); first <= 5 && 5 <= last {
				return errSink
			}
			return nil
		}).wantAfter(t, time.Minute, 7, 0)
		if want := []string{"0-7", "0-7", "0-3", "4-7", "4-5", "4-4", "5-5", "5-5", "dead 5", "6-7"}; !slices.Equal(calls, want) {
			t.Errorf("the calls were %q; want %q", calls, want)
		}
	})
}

func TestAnEventThatKeepsFailingHoldsTheMarkUntilItSucceeds(t *testing.T) {
	for _, concurrency := range []int{1, 4} {
		synctest.Test(t, func(t *testing.T) {
			var mended atomic.Bool
			options := Options[string]{MaxBatchSize: 1, Concurrency: concurrency, Window: 8, Key: keyOf}
			f := start(t, 20, options, func(events []*broker.Event) error {
				if events[0].SequenceNumber == 3 && !mended.Load() {
					return errSink
				}
				return nil
			})
			f.wantAfter(t, time.Minute, 2, 1)
			mended.Store(true)
			f.wantAfter(t, time.Second, 19, 0)
		})
	}
}

func TestKeysRunAtOnceAndEachStaysInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		finished := map[string][]int64{}
		options := Options[string]{MaxBatchSize: 1, Concurrency: 8, Window: 12, Key: keyOf}
		// Later events are quicker, so they would overtake. One key's calls take 165 ms.
		start(t, 30, options, func(events []*broker.Event) error {
			key, sequence := keyOf(events[0]), events[0].SequenceNumber
			time.Sleep(time.Duration(30-sequence) * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			finished[key] = append(finished[key], sequence)
			return nil
		}).wantAfter(t, 165*time.Millisecond, 29, 0)
		for key, order := range finished {
			if len(order) != 10 || !slices.IsSorted(order) {
				t.Errorf("key %s finished %v", key, order)
			}
		}
	})
}

func keyOf(event *broker.Event) string { return strconv.FormatInt(event.SequenceNumber%3, 10) }
