package tenure

import (
	"context"
	"errors"
	"slices"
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
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

// fakeLease is valid between resume and lapse.
type fakeLease struct {
	valid atomic.Bool

	mu      sync.Mutex
	term    context.Context
	end     context.CancelFunc
	resumed chan struct{}
}

func newLease() *fakeLease {
	l := &fakeLease{resumed: make(chan struct{})}
	l.resume()
	return l
}

func (l *fakeLease) Valid() bool            { return l.valid.Load() }
func (l *fakeLease) Alive() context.Context { return context.Background() }
func (l *fakeLease) Yields() bool           { return false }

func (l *fakeLease) Term() (context.Context, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term, l.resumed
}

func (l *fakeLease) lapse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.valid.Store(false)
	l.end()
	l.resumed = make(chan struct{})
}

func (l *fakeLease) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term, l.end = context.WithCancel(context.Background())
	l.valid.Store(true)
	close(l.resumed)
}

// testSource has an empty store.
func testSource(b broker.Broker) *Source {
	metrics, _ := telemetry.New(noop.Meter{})
	return NewSource(Settings{
		Broker: broker.NewMonitor(b), Prefetch: 300, Budget: budget.NewPool(1 << 20),
		Timings: timing.Default, Logger: zap.NewNop(), Metrics: metrics, Spacing: &retry.Spacing{First: time.Second},
	}, records.NewGroup(checkpointstore.NewMemory(), "namespace/hub/group", time.Second), func(error) {})
}

// testConfig is for a tenure of partition 0.
func testConfig(lease Lease) Config {
	return Config{Partition: "0", Epoch: 1, Lease: lease, Log: zap.NewNop(), Confirm: func(context.Context) (bool, error) { return true, nil }}
}

// rig is a tenure whose buffer has events 0 to 4.
type rig struct {
	*testing.T
	hub     *simulation.Hub
	machine *simulation.Machine
	store   *simulation.Store
	lease   *fakeLease
	config  Config
	owned   chan bool // answers each question about the ownership
	source  *Source
	tenure  *Tenure
	stop    context.CancelCauseFunc
}

func withTenure(t *testing.T, test func(r *rig)) {
	beforeTenure(t, func(r *rig) {
		r.open()
		test(r)
	})
}

// beforeTenure leaves it to the test to open one.
func beforeTenure(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, hub: simulation.NewHub(1), store: simulation.NewStore(), lease: newLease(), owned: make(chan bool)}
		r.hub.Send(0, "a", "b", "c", "d", "e")
		r.machine, r.config = simulation.NewMachine("a", r.hub, r.store), testConfig(r.lease)
		r.restart(r.machine.Broker)
		r.config.Confirm = func(ctx context.Context) (bool, error) {
			select {
			case owned := <-r.owned:
				return owned, nil
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		test(r)
	})
}

// restart gives the rig a source that remembers nothing, as a new process has.
func (r *rig) restart(b broker.Broker) {
	r.source = testSource(b)
	r.source.group = records.NewGroup(r.machine.Store, "namespace/hub/group", time.Second)
	_, _ = r.source.Broker.Hub(r.Context())
}

func (r *rig) open() {
	ctx, stop := context.WithCancelCause(context.Background())
	tenure := r.source.Open(ctx, r.config)
	r.tenure, r.stop = tenure, stop
	r.Cleanup(func() {
		tenure.Lose()
		<-tenure.Done()
	})
	time.Sleep(time.Second)
}

// receive requires the events of one receive, or none within a second, and returns the last.
func (r *rig) receive(want ...int64) (last *broker.Event) {
	r.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	events, err := r.tenure.Receive(ctx, max(1, len(want)))
	var got []int64
	for _, last = range events {
		got = append(got, last.SequenceNumber)
	}
	if !slices.Equal(got, want) || len(want) == 0 && !errors.Is(err, context.DeadlineExceeded) {
		r.Fatalf("received %v, %v; want %v", got, err, want)
	}
	return last
}

func (r *rig) wantEnd(reason error, checkpoint int64) {
	r.Helper()
	<-r.tenure.Done()
	stored, err := r.source.group.Checkpoint(context.Background(), "0")
	if got := r.tenure.Outcome().Reason; err != nil || !errors.Is(got, reason) || stored.SequenceNumber != checkpoint {
		r.Fatalf("ended with %v at %d (%v); want %v at %d", got, stored.SequenceNumber, err, reason, checkpoint)
	}
}

func TestAHandoffStopsDeliveryAtOnceAndEndsWithTheLastMark(t *testing.T) {
	withTenure(t, func(r *rig) {
		inHand := r.receive(0, 1)
		r.stop(ErrHandedOver)
		if events, err := r.tenure.Receive(r.Context(), 1); !errors.Is(err, ErrHandedOver) {
			r.Fatalf("got %d events and %v after the stop", len(events), err)
		}
		time.Sleep(time.Second)
		marked := time.Now()
		r.tenure.Mark(inHand)
		if r.wantEnd(ErrHandedOver, 1); time.Since(marked) > 0 {
			r.Errorf("the tenure ended %s after the mark", time.Since(marked))
		}
	})
}

func TestAMarkIsRefusedOnceTheWaitForWorkIsOver(t *testing.T) {
	for reason, end := range map[error]func(*rig){
		ErrClosed:        func(r *rig) { _ = r.tenure.Close(r.Context()) },
		ErrOwnershipLost: func(r *rig) { r.tenure.Lose() },
		ErrShutdown: func(r *rig) {
			r.stop(ErrShutdown)
			<-r.tenure.Working().Done()
		},
	} {
		withTenure(t, func(r *rig) {
			inHand := r.receive(0)
			end(r)
			if err := r.tenure.Save(r.Context(), inHand); !errors.Is(err, reason) {
				r.Errorf("got %v; want %v", err, reason)
			}
			r.wantEnd(reason, -1)
		})
	}
}

func TestALapsedLeasePausesDeliveryAndRepeatsNothing(t *testing.T) {
	withTenure(t, func(r *rig) {
		r.receive(0)
		r.lease.lapse()
		r.receive()
		time.AfterFunc(time.Millisecond, r.lease.resume)
		r.receive(1, 2, 3, 4)
		r.receive()
	})
}

func TestACheckOfTheOwnershipKeepsBackEventsAndHandlersUntilTheStoreAnswers(t *testing.T) {
	for _, owned := range []bool{true, false} {
		withTenure(t, func(r *rig) {
			r.tenure.Mark(r.receive(0))
			r.tenure.Recheck()
			mayWork := make(chan bool, 1)
			go func() { mayWork <- r.tenure.AwaitLease() }()
			if r.receive(); len(mayWork) > 0 {
				r.Fatal("a handler did not wait for the store")
			}
			if r.owned <- owned; <-mayWork != owned {
				r.Fatalf("the handler was not told %t", owned)
			}
			if owned {
				r.receive(1)
			} else {
				r.wantEnd(ErrOwnershipLost, -1)
			}
		})
	}
}

func TestALaterTenureStartsAfterTheCheckpointAndFencesTheEarlier(t *testing.T) {
	withTenure(t, func(r *rig) {
		if err := r.tenure.Save(r.Context(), r.receive(0, 1)); err != nil {
			r.Fatal(err)
		}
		earlier, inHand := r.tenure, r.receive(2, 3)
		r.config.Epoch++
		r.open()
		if err := earlier.Save(r.Context(), inHand); !errors.Is(err, ErrOwnershipLost) {
			r.Errorf("the earlier tenure's checkpoint: %v", err)
		}
		r.receive(2, 3, 4)
	})
}

// handFed is a broker whose link gives its sink away.
type handFed struct {
	broker.Broker
	links chan fedLink
}

type fedLink struct {
	broker.Link
	sink broker.Sink
}

func (b handFed) Stream(ctx context.Context, link broker.Link, sink broker.Sink) error {
	select {
	case b.links <- fedLink{link, sink}:
	case <-ctx.Done():
	}
	<-ctx.Done()
	return ctx.Err()
}

func openHandFed(tb testing.TB) (*Tenure, chan fedLink) {
	hub := simulation.NewHub(1)
	b := handFed{simulation.NewMachine("a", hub, nil).Broker, make(chan fedLink)}
	tenure := testSource(b).Open(context.Background(), testConfig(newLease()))
	tb.Cleanup(func() {
		tenure.Lose()
		<-tenure.Done()
	})
	return tenure, b.links
}

func numbered(sequences ...int64) (events []broker.Message) {
	for _, n := range sequences {
		events = append(events, messageAt(records.Position{SequenceNumber: n}))
	}
	return events
}

func TestADroppedLinkAddsNothingToTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenure, links := openHandFed(t)
		link := <-links
		link.sink(numbered(0))
		tenure.Recheck()
		if _, more := link.sink(numbered(0, 1)); more || tenure.facts(time.Now()).buffered {
			t.Errorf("the link goes on: %t; facts %+v", more, tenure.facts(time.Now()))
		}
	})
}

// BenchmarkOneEvent takes an event from the link to its mark, as a handler does.
func BenchmarkOneEvent(b *testing.B) {
	tenure, links := openHandFed(b)
	link, ctx := <-links, context.Background()
	events := make([]broker.Message, 0, b.N)
	for n := range int64(b.N) {
		events = append(events, numbered(n)...)
	}
	b.ResetTimer()
	for batch := range slices.Chunk(events, 1) {
		link.sink(batch)
		events, err := tenure.Receive(ctx, 1)
		if err != nil || !tenure.AwaitLease() {
			b.Fatal(err)
		}
		tenure.Mark(events[0])
	}
}
