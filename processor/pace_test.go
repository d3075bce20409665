package processor_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/processor"
)

func TestAPartlyDoneBatchKeepsItsProgressAndAPauseHoldsUpNoShutdown(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 2} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 6)
			var handled journal
			a := w.create("a", processor.Options{}).process(processor.BatchHandler(func(ctx context.Context, _ processor.Partition, events []*event) error {
				if events[0].SequenceNumber == 3 {
					return dispatch.Pause(ctx, time.Now().Add(time.Hour), errSink)
				}
				if handled.addEvent(events[0]); len(events) > 1 {
					return dispatch.PartlyDone(1)
				}
				return nil
			}), &processor.ProcessOptions{MaxBatchWait: time.Second, Concurrency: concurrency})
			pass(lease)
			want(w, "state", string(a.partition(0).State), "held")
			w.takes(0, 0, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
			want(w, "handled", handled.String(), "0 1 2")
			want(w, "checkpoint", w.checkpoint(0), 2)
		})
	}
}

func TestAShutdownLeavesTheRestOfABatchThatNothingHasOvertaken(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 2} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 100)
			var calls atomic.Int64
			a := w.create("a", processor.Options{}).process(processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
				calls.Add(1)
				if time.Sleep(2 * time.Second); len(events) > 1 {
					return dispatch.PartlyDone(1)
				}
				return nil
			}), &processor.ProcessOptions{MaxBatchSize: 100, MaxBatchWait: time.Second, Concurrency: concurrency})
			pass(lease + 500*time.Millisecond)
			began := calls.Load()
			w.must(a.Shutdown(context.Background()))
			want(w, "calls", calls.Load(), began)
			want(w, "checkpoint", w.checkpoint(0), began-1)
		})
	}
}
