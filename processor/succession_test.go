package processor_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/processor"
)

func TestATenureWaitsForTheHandlerOfThePreviousOneAndSaysSo(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var steps journal
		returns := make(chan struct{})
		a := w.handle(processor.ProcessOptions{
			OnStart: func(context.Context, processor.Partition) error { steps.add("start"); return nil },
			OnStop:  func(context.Context, processor.Partition, error) { steps.add("end") },
		}, func(_ context.Context, _ processor.Partition, e *event) error {
			steps.addEvent(e)
			<-returns
			return nil
		})
		// The second loss ends a tenure that is itself still waiting.
		for range 2 {
			pass(time.Second)
			epoch := a.partition(0).Epoch
			w.plant("ownership/0", "ownerid", "official")
			w.within(lease, "the loss", func() bool { return a.partition(0).Epoch == 0 })
			w.plant("ownership/0", "ownerid", "")
			w.within(time.Minute, "a new tenure", func() bool { return a.partition(0).Epoch > epoch })
		}
		pass(time.Second)
		want(w, "steps", steps.String(), "start 0")
		want(w, "state", a.partition(0).State, processor.PartitionHeld)
		w.wantText(a.partition(0).LastError, "previous tenure")
		a.wantLog("previous tenure")

		close(returns)
		pass(lease)
		want(w, "steps", steps.String(), "start 0 end start 0")
		want(w, "healthy", a.partition(0).Healthy, true)
		want(w, "checkpoint", w.checkpoint(0), 0)
	})
}

func TestProcessHandlesEventsUntilAPeerIsWaiting(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		fleet := w.fleet(2)
		owner := fleet[0]
		want(w, "the first instance's partitions", len(owner.Status().Partitions), 1)
		w.traffic()
		// The peer cannot learn of the drain for this long.
		fleet[1].Freeze()
		owner.cancel()
		pass(time.Second)
		before := owner.partition(0).Delivered.SequenceNumber
		pass(2 * time.Second)
		want(w, "events handled during the drain", owner.partition(0).Delivered.SequenceNumber > before, true)
		fleet[1].Thaw()
		w.must(<-owner.result)
		w.settled(time.Second, fleet[1])
	})
}

func TestADeadLetterFailureDuringAStopRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		before, after time.Duration // how long DeadLetter fails on each side of the stop
		checkpoint    int64
		most          time.Duration
	}{
		{time.Millisecond, 0, 4, 0},
		{time.Second, 3 * time.Second, 4, 4 * time.Second},
		{time.Hour, 0, 4, 0},
		{time.Hour, time.Hour, -1, 0},
	} {
		inWorld(t, 1, func(w *world) {
			stop := time.Now().Add(time.Second + c.before)
			a := w.handle(processor.ProcessOptions{Concurrency: 2, DeadLetterIf: anyFailure, DeadLetter: func(context.Context, processor.Partition, *event, error) error {
				if time.Now().Before(stop.Add(c.after)) {
					return errSink
				}
				return nil
			}}, func(_ context.Context, _ processor.Partition, e *event) error {
				if e.SequenceNumber == 0 {
					return processor.Permanent(errSink)
				}
				return nil
			})
			pass(time.Second)
			w.hub.Send(0, "a", "b", "c", "d", "e")
			pass(c.before)
			w.takes(0, c.most, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
			want(w, "checkpoint", w.checkpoint(0), c.checkpoint)
		})
	}
}

func TestAStopRepeatsNothingBehindAHotKey(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		concurrency, batch int
		perEvent           time.Duration
	}{{32, 1, 100 * time.Millisecond}, {4, 1, time.Second}, {8, 20, 100 * time.Millisecond}} {
		for _, running := range []time.Duration{50 * time.Millisecond, 20 * time.Second} {
			inWorld(t, 1, func(w *world) {
				for i := range 2000 {
					if i%10 == 9 {
						w.hub.Send(0, strconv.Itoa(i))
					} else {
						w.hub.Send(0, "hot")
					}
				}
				var handled atomic.Int64
				batches := processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
					for _, e := range events {
						if *e.PartitionKey == "hot" {
							time.Sleep(c.perEvent)
						}
					}
					handled.Add(int64(len(events)))
					return nil
				})
				var handler processor.Handler = batches
				if c.batch == 1 {
					handler = processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error { return batches(ctx, p, []*event{e}) })
				}
				a := w.create("a", processor.Options{}).process(handler, &processor.ProcessOptions{Concurrency: c.concurrency, MaxBatchSize: c.batch})
				w.within(time.Second, "the first delivery", func() bool { return a.partition(0).Delivered.SequenceNumber > 0 })
				pass(running)
				if least := int64(running/c.perEvent) - int64(c.batch); handled.Load() < least {
					t.Errorf("%+v: %d events were handled, want the hot key's %d", c, handled.Load(), least)
				}
				w.takes(0, drainTimeout*2/3, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
				pass(time.Minute)
				want(w, fmt.Sprintf("%+v: events handled past the checkpoint", c), handled.Load()-(w.checkpoint(0)+1), 0)
			})
		}
	}
}

func TestRunsOfOneKeyAreStillHandledSideBySide(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for i := range 2000 {
			w.hub.Send(0, strconv.Itoa(i/20))
		}
		var handled atomic.Int64
		w.handle(processor.ProcessOptions{Concurrency: 32}, func(context.Context, processor.Partition, *event) error {
			time.Sleep(100 * time.Millisecond)
			handled.Add(1)
			return nil
		})
		w.within(200*time.Second/8, "eight times the pace of one lane", func() bool { return handled.Load() == 2000 })
	})
}
