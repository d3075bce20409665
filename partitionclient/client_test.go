package partitionclient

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
	"github.com/ehbaton/baton/internal/tenure"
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

func (l *fakeLease) Held() bool             { return l.valid.Load() }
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

// testConfig is for a tenure of partition 0 with an empty store.
func testConfig(b broker.Broker, lease tenure.Lease) tenure.Config {
	metrics, _ := telemetry.New(noop.Meter{})
	return tenure.Config{
		Partition: "0", Epoch: 1, Lease: lease, Logger: zap.NewNop(),
		Confirm: func(context.Context) (bool, error) { return true, nil },
		Settings: tenure.Settings{
			Group:  records.NewGroup(checkpointstore.NewMemory(), "namespace/hub/group", time.Second),
			Broker: broker.NewMonitor(b), Prefetch: 300, Budget: budget.NewPool(1 << 20),
			Timings: timing.Default, Metrics: metrics, Spacing: &retry.Spacing{First: time.Second},
			Prepare: func(context.Context) error { return nil }, Proven: func() {}, Refused: func(error) {},
			Start: func(_ context.Context, id string) (records.Checkpoint, error) {
				return records.Checkpoint{Partition: id, Position: records.Beginning}, nil
			},
		},
	}
}

// rig is a client whose buffer has events 0 to 4.
type rig struct {
	*testing.T
	hub     *simulation.Hub
	lease   *fakeLease
	config  tenure.Config
	owned   chan bool // answers each question about the ownership
	client  *Client
	control tenure.Control
	stop    context.CancelCauseFunc
}

func withClient(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, hub: simulation.NewHub(1), lease: newLease(), owned: make(chan bool)}
		r.hub.Send(0, "a", "b", "c", "d", "e")
		r.config = testConfig(simulation.NewMachine("a", r.hub, nil).Broker, r.lease)
		r.config.Confirm = func(ctx context.Context) (bool, error) {
			select {
			case owned := <-r.owned:
				return owned, nil
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		r.open()
		test(r)
	})
}

func (r *rig) open() {
	ctx, stop := context.WithCancelCause(context.Background())
	client, control := Open(ctx, r.config)
	r.client, r.control, r.stop = client, control, stop
	r.Cleanup(func() {
		control.Lose()
		<-control.Done()
	})
	time.Sleep(time.Second)
}

// receive requires the events of one receive, or none within a second, and returns the last.
func (r *rig) receive(want ...int64) (last *broker.Event) {
	r.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	events, err := r.client.ReceiveEvents(ctx, max(1, len(want)))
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
	<-r.control.Done()
	stored, err := r.config.Group.Checkpoint(context.Background(), "0")
	if got := r.control.Outcome().Reason; err != nil || !errors.Is(got, reason) || stored.SequenceNumber != checkpoint {
		r.Fatalf("ended with %v at %d (%v); want %v at %d", got, stored.SequenceNumber, err, reason, checkpoint)
	}
}

func TestAHandoffStopsDeliveryAtOnceAndEndsWithTheLastMark(t *testing.T) {
	withClient(t, func(r *rig) {
		inHand := r.receive(0, 1)
		r.stop(ErrHandedOver)
		if events, err := r.client.ReceiveEvents(r.Context(), 1); !errors.Is(err, ErrHandedOver) {
			r.Fatalf("got %d events and %v after the stop", len(events), err)
		}
		time.Sleep(time.Second)
		marked := time.Now()
		r.client.MarkProcessed(inHand)
		if r.wantEnd(ErrHandedOver, 1); time.Since(marked) > 0 {
			r.Errorf("the tenure ended %s after the mark", time.Since(marked))
		}
	})
}

func TestAMarkIsRefusedOnceTheWaitForWorkIsOver(t *testing.T) {
	for reason, end := range map[error]func(*rig){
		ErrClosed:        func(r *rig) { _ = r.client.Close(r.Context()) },
		ErrOwnershipLost: func(r *rig) { r.control.Lose() },
		ErrShutdown: func(r *rig) {
			r.stop(ErrShutdown)
			<-r.client.Context().Done()
		},
	} {
		withClient(t, func(r *rig) {
			inHand := r.receive(0)
			end(r)
			if err := r.client.UpdateCheckpoint(r.Context(), inHand); !errors.Is(err, reason) {
				r.Errorf("got %v; want %v", err, reason)
			}
			r.wantEnd(reason, -1)
		})
	}
}

func TestALapsedLeasePausesDeliveryAndRepeatsNothing(t *testing.T) {
	withClient(t, func(r *rig) {
		r.receive(0)
		r.lease.lapse()
		r.receive()
		time.AfterFunc(time.Millisecond, r.lease.resume)
		r.receive(1, 2, 3, 4)
		r.receive()
	})
}

func TestADoubtKeepsBackEventsAndHandlersUntilTheStoreAnswers(t *testing.T) {
	for _, owned := range []bool{true, false} {
		withClient(t, func(r *rig) {
			r.client.MarkProcessed(r.receive(0))
			r.control.Doubt()
			mayWork := make(chan bool, 1)
			go func() { mayWork <- r.control.AwaitLease() }()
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
	withClient(t, func(r *rig) {
		if err := r.client.UpdateCheckpoint(r.Context(), r.receive(0, 1)); err != nil {
			r.Fatal(err)
		}
		earlier, inHand := r.client, r.receive(2, 3)
		r.config.Epoch++
		r.open()
		if err := earlier.UpdateCheckpoint(r.Context(), inHand); !errors.Is(err, ErrOwnershipLost) {
			r.Errorf("the earlier tenure's checkpoint: %v", err)
		}
		r.receive(2, 3, 4)
	})
}

func TestAHandlerThatDoesNotFlushInTimeLosesItsUnsavedMarks(t *testing.T) {
	withClient(t, func(r *rig) {
		r.control.Attend(tenure.Handler{Flushes: true})
		r.client.MarkProcessed(r.receive(0))
		r.stop(ErrShutdown)
		if r.wantEnd(ErrShutdown, -1); r.control.Outcome().Unsaved == nil {
			r.Error("the lost mark is not reported")
		}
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

func openHandFed(tb testing.TB) (*Client, tenure.Control, chan fedLink) {
	hub := simulation.NewHub(1)
	b := handFed{simulation.NewMachine("a", hub, nil).Broker, make(chan fedLink)}
	client, control := Open(context.Background(), testConfig(b, newLease()))
	tb.Cleanup(func() {
		control.Lose()
		<-control.Done()
	})
	return client, control, b.links
}

func numbered(sequences ...int64) (events []broker.Message) {
	for _, n := range sequences {
		events = append(events, messageAt(records.Position{SequenceNumber: n}))
	}
	return events
}

func TestADroppedLinkAddsNothingToTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, control, links := openHandFed(t)
		link := <-links
		link.sink(numbered(0))
		control.Doubt()
		if _, more := link.sink(numbered(0, 1)); more || control.Status().Buffered {
			t.Errorf("the link goes on: %t; status %+v", more, control.Status())
		}
	})
}

// BenchmarkOneEvent takes an event from the link to its mark, as a handler does.
func BenchmarkOneEvent(b *testing.B) {
	client, control, links := openHandFed(b)
	link, ctx := <-links, context.Background()
	events := make([]broker.Message, 0, b.N)
	for n := range int64(b.N) {
		events = append(events, numbered(n)...)
	}
	b.ResetTimer()
	for batch := range slices.Chunk(events, 1) {
		link.sink(batch)
		events, err := client.ReceiveEvents(ctx, 1)
		if err != nil || !control.AwaitLease() {
			b.Fatal(err)
		}
		client.MarkProcessed(events[0])
	}
}
