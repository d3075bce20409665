package processor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

func (w *world) createMeasured(name string) (*instance, sdkmetric.Reader) {
	reader := sdkmetric.NewManualReader()
	return w.create(name, processor.Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}), reader
}

func TestTheCountOfExpiredEventsIsSeenToIncreaseAfterARestart(t *testing.T) {
	t.Parallel()
	for _, stops := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 60)
			w.hub.Expire(0, 50)
			w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
			a, reader := w.createMeasured("a")
			a.consume()
			if pass(time.Minute); stops {
				w.must(a.Close(context.Background()))
			} else {
				want(w, "the first collection", measured(w, reader, "baton.events.missed", "partition", "0"), 0)
			}
			want(w, "the next, or the only one at exit", measured(w, reader, "baton.events.missed", "partition", "0"), 40)
		})
	}
}

func TestTheTimeOfALossOutlivesAProcessWhoseMetricsWereNeverCollected(t *testing.T) {
	t.Parallel()
	for _, expired := range []int64{50, 60} { // some of the unread events, and all
		inWorld(t, 2, func(w *world) {
			w.send(0, 60)
			w.hub.Expire(0, expired)
			w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
			began, a := float64(time.Now().Unix()), w.create("a", processor.Options{}).consume()
			pass(lease)
			w.must(a.Close(context.Background()))

			pass(time.Minute)
			b, reader := w.createMeasured("b")
			b.consume()
			w.send(0, 1)
			for _, when := range []string{"under the next owner", "in a suspension"} {
				pass(2 * time.Minute)
				after := measured(w, reader, "baton.partition.last_missed", "partition", "0") - began
				want(w, "the time of the loss "+when, after >= 0 && after < lease.Seconds(), true)
				want(w, "a partition with no loss", measured(w, reader, "baton.partition.last_missed", "partition", "1"), 0)
				w.plant("suspension/0", "reason", "test")
			}
		})
	}
}

func TestOneMemberReportsTheLagAndTheExpiryOfASuspendedPartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		var fleet []*instance
		var readers []sdkmetric.Reader
		for n := range 3 {
			i, reader := w.createMeasured(fmt.Sprint("w", n))
			fleet, readers = append(fleet, i.consume()), append(readers, reader)
		}
		total := func(name string) (sum float64) {
			for _, reader := range readers {
				measured(w, reader, name, "partition", "0")
				sum += measured(w, reader, name, "partition", "0")
			}
			return sum
		}
		w.send(0, 10)
		pass(heartbeat + time.Second)
		w.plant("suspension/0", "reason", "test")
		pass(time.Minute)
		w.send(0, 90)
		pass(time.Minute)
		want(w, "lag", total("baton.partition.lag"), 90)
		want(w, "lag in time, to a probe", total("baton.partition.lag_time") >= 60 && total("baton.partition.lag_time") <= 70, true)

		w.hub.Expire(0, 40)
		pass(lease)
		want(w, "missed", total("baton.events.missed"), 30)
		want(w, "the time of the loss is recent", total("baton.partition.last_missed") >= float64(time.Now().Add(-lease).Unix()), true)
		want(w, "logged", fleet[0].missed()+fleet[1].missed()+fleet[2].missed(), 30)

		w.must(fleet[0].Close(context.Background()))
		pass(time.Minute)
		want(w, "lag once another member watches", total("baton.partition.lag"), 60)
		w.hub.Expire(0, 50)
		w.erase("suspension/0")
		pass(time.Minute)
		want(w, "checkpoint", w.checkpoint(0), 99)
		want(w, "missed, each counted once", total("baton.events.missed"), 40)
	})
}

func TestEventsThatExpireJustAfterACommitMarkerAreReported(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		w.hub.SendMarker(0)
		w.send(0, 500)
		a := w.create("a", processor.Options{Prefetch: 1}).run()
		client := a.next()
		w.take(client, 2)
		w.hub.Expire(0, 400)
		w.take(client, 10)
		a.wantLog("events expired")
	})
}
