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

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/budget"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

var errSink = errors.New("the sink failed")

// testLease lapses for good when its term ends.
type testLease struct{ term context.Context }

func (l testLease) Valid() bool                              { return l.term.Err() == nil }
func (l testLease) Term() (context.Context, <-chan struct{}) { return l.term, nil }
func (testLease) Alive() context.Context                     { return context.Background() }
func (testLease) Yields() bool                               { return false }

// reading is a tenure of a simulated partition.
type reading struct {
	*tenure.Tenure
	lapse, stop func()
}

// open returns a tenure that has count events, and lasts until the test ends.
func open(tb testing.TB, count int) reading {
	hub := simulation.NewHub(1)
	hub.Send(0, make([]string, count)...)
	metrics, _ := telemetry.New(noop.Meter{})
	source := tenure.NewSource(tenure.Settings{
		Broker: broker.NewMonitor(simulation.NewMachine("a", hub, nil).Broker), Prefetch: 300, Budget: budget.NewPool(1 << 20),
		Timings: timing.Default, Logger: zap.NewNop(), Metrics: metrics, Spacing: &retry.Spacing{},
	}, records.NewGroup(checkpointstore.NewMemory(), "n/h/g", time.Second), nil)
	term, lapse := context.WithCancel(context.Background())
	ctx, stop := context.WithCancel(tb.Context())
	t := source.Open(ctx, tenure.Config{Partition: "0", Epoch: 1, Lease: testLease{term}, Log: zap.NewNop()})
	tb.Cleanup(func() { <-t.Done() })
	<-t.Ready()
	return reading{t, lapse, stop}
}

// start handles such a tenure, once its events have all arrived.
func start(t *testing.T, count int, options Options[string], handle func(events []*broker.Event) error) reading {
	r := open(t, count)
	time.Sleep(time.Second)
	dispatcher(t, options, handle).Start(t.Context(), "0", r.Tenure)
	return r
}

func dispatcher(t *testing.T, options Options[string], handle func(events []*broker.Event) error, changes ...func(*Config[string])) *Dispatcher[string] {
	options.MaxAttempts, options.RetryDelay, options.MaxRetryDelay = 2, time.Second, time.Second
	metrics, _ := telemetry.New(noop.Meter{})
	d := New(Config[string]{
		Options: options, Permanent: func(error) bool { return false }, Timings: timing.Default, Log: zap.NewNop(), Metrics: metrics,
		Handle:   func(_ context.Context, _ string, events []*broker.Event) error { return handle(events) },
		Overruns: &Overruns{},
	})
	for _, change := range changes {
		change(&d.config)
	}
	t.Cleanup(d.Wait)
	return d
}

// wantAfter lets virtual time pass, and checks the last finished event and the state.
func (r reading) wantAfter(t *testing.T, d time.Duration, mark int64, state records.PartitionState) {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if c := new(tenure.History).Judge(r.Tenure, nil, timing.Default); c.Next-1 != mark || c.State != state {
		t.Errorf("the mark is %d, and the partition %s; want %d and %s", c.Next-1, c.State, mark, state)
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
		}).wantAfter(t, time.Minute, 7, records.Receiving)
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
			f.wantAfter(t, time.Minute, 2, records.Held)
			mended.Store(true)
			f.wantAfter(t, time.Second, 19, records.Receiving)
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
		}).wantAfter(t, 165*time.Millisecond, 29, records.Receiving)
		for key, order := range finished {
			if len(order) != 10 || !slices.IsSorted(order) {
				t.Errorf("key %s finished %v", key, order)
			}
		}
	})
}

func keyOf(event *broker.Event) string { return strconv.FormatInt(event.SequenceNumber%3, 10) }
