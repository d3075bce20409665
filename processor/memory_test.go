package processor_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/processor"
)

// smallBudget has room for 40 large events.
const smallBudget, largeEvent = 4_100_000, 100_000

// sendSized puts the size in the key, since the simulated hub's events have no body.
func (w *world) sendSized(partition, count, size int) {
	w.hub.Send(partition, slices.Repeat([]string{strings.Repeat("x", size)}, count)...)
}

// budgeted returns a processor with the small budget, and a reading of its gauge.
func (w *world) budgeted() (_ *instance, used func() int) {
	reader := sdkmetric.NewManualReader()
	a := w.create("a", processor.Options{MemoryBudget: smallBudget, MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))})
	return a, func() int { return int(measured(w, reader, "baton.memory.used", "hub", "Events")) }
}

func TestAStuckPartitionKeepsOnlyItsShareAndTheOthersMoveEvenly(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 4} {
		inWorld(t, 4, func(w *world) {
			for partition := range 4 {
				w.sendSized(partition, 1000, largeEvent)
			}
			a, used := w.budgeted()
			a.process(processor.EventHandler(func(ctx context.Context, p processor.Partition, _ *event) error {
				if p.ID == "0" {
					<-ctx.Done()
				}
				retry.Sleep(ctx, time.Second)
				return ctx.Err()
			}), &processor.ProcessOptions{Concurrency: concurrency})
			for range 120 {
				if pass(time.Second); used() > smallBudget {
					t.Fatalf("%d bytes are used", used())
				}
			}
			want(w, "events fetched of the stuck partition", w.hub.Fetched(0), 10)
			for partition := 1; partition < 4; partition++ {
				if p := a.partition(partition); !p.Healthy || p.Checkpoint.SequenceNumber < 110 {
					t.Errorf("a partition that waits for room is at %+v", p)
				}
			}
			attaches := w.attaches()
			want(w, "attaches, where no link that waits is taken for mute", attaches, 4)
		})
	}
}

func TestEventsBeyondTheWholeBudgetReachAnApplicationThatNeverMarks(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.sendSized(0, 20, 2*smallBudget)
		a, _ := w.budgeted()
		client := a.run().next()
		w.receive(client, 0, 9)
		pass(time.Minute)
		want(w, "events fetched", w.hub.Fetched(0), 11)
		want(w, "state", a.partition(0).State, "unread")
		w.receive(client, 10, 19)
	})
}

func TestTheBudgetFollowsTenuresAsTheyEndAndBegin(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		for partition := range 4 {
			w.sendSized(partition, 1000, largeEvent)
		}
		a, used := w.budgeted()
		clients := a.run().clients(4)
		wantFull := func(when string) {
			t.Helper()
			if pass(lease); used() > smallBudget || used() < smallBudget/2 {
				t.Errorf("%s, %d bytes are used", when, used())
			}
		}
		wantFull("at first")

		b := w.start("b")
		w.settled(2*heartbeat, a, b)
		for partition, client := range clients {
			if client.Context().Err() == nil {
				client.MarkProcessed(w.receive(client, 0, 9))
				pass(time.Second)
				if fetched := w.hub.Fetched(partition); fetched <= 20 {
					t.Errorf("with twice the share, partition %d has fetched %d events", partition, fetched)
				}
			}
		}
		wantFull("after a handoff")

		w.must(b.Shutdown(context.Background()))
		w.settled(2*heartbeat, a)
		wantFull("after a takeover")
	})
}

func TestALinkIsReopenedWhenItsEventsTurnLargeAndNoneIsLost(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 50)
		w.sendSized(0, 500, largeEvent)
		a, used := w.budgeted()
		client := a.run().next()
		if pass(time.Minute); used() > smallBudget*3/2+3*largeEvent {
			t.Errorf("%d bytes are used", used())
		}
		w.receive(client, 0, 549)
		attaches := w.attaches()
		want(w, "attaches", attaches, 2)
	})
}

func TestABatchThatHasReachedTheShareDoesNotWaitToFill(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.sendSized(0, 400, largeEvent)
		a, _ := w.budgeted()
		var handled atomic.Int64
		a.process(processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
			want(w, "batch size", len(events), 40)
			handled.Add(int64(len(events)))
			return nil
		}), &processor.ProcessOptions{MaxBatchSize: 100, MaxBatchWait: time.Minute})
		w.within(5*time.Second, "all are handled", func() bool { return handled.Load() == 400 })
	})
}

func TestAHandlerThatChangesItsEventsPositionGoesOnAndIsCheckpointed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*event){
		"zeroed":          func(e *event) { *e = event{} },
		"offset":          func(e *event) { e.Offset = "0/" + e.Offset },
		"sequence number": func(e *event) { e.SequenceNumber, e.Offset = e.SequenceNumber+1, "" },
	} {
		for _, concurrency := range []int{1, 4} {
			inWorld(t, 1, func(w *world) {
				w.sendSized(0, 100, largeEvent)
				a, used := w.budgeted()
				a.process(processor.EventHandler(func(_ context.Context, _ processor.Partition, e *event) error {
					change(e)
					return nil
				}), &processor.ProcessOptions{Concurrency: concurrency})
				pass(time.Minute)
				want(w, name+": checkpoint", a.partition(0).Checkpoint.SequenceNumber, 99)
				want(w, name+": bytes used", used(), 0)
			})
		}
	}
}

func TestOneSmallEventEarnsLittleCredit(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		w.sendSized(0, 300, smallBudget)
		a, _ := w.budgeted()
		a.run().next()
		if pass(time.Minute); w.hub.Fetched(0) > 7 {
			t.Errorf("%d events were fetched", w.hub.Fetched(0))
		}
	})
}
