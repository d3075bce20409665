package processor_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func TestStatusShowsPositionsAndLag(t *testing.T) {
	t.Parallel()
	inWorld(t, 11, func(w *world) {
		w.send(10, 1000)
		a := w.start("a")
		client := a.clients(11)[10]
		w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 0, 9)))
		w.receive(client, 10, 19)
		pass(20 * time.Second)

		status := a.Status()
		want(w, "instance", fmt.Sprint(status.OwnerID, status.Lease, status.LastError), fmt.Sprint(a.OwnerID(), processor.LeaseHeld, nil))
		want(w, "last in numeric order", status.Partitions[10].ID, "10")
		got := a.partition(10)
		want(w, "lag in time", got.LagTime.Truncate(time.Second), 20*time.Second)
		want(w, "partition", got, processor.PartitionStatus{
			ID: "10", State: processor.PartitionReceiving, Healthy: true, Epoch: client.Epoch(), Lag: 990, LagTime: got.LagTime,
			Delivered:  partitionclient.Position{Offset: simulation.Offset(10, 19), SequenceNumber: 19},
			Checkpoint: partitionclient.Position{Offset: simulation.Offset(10, 9), SequenceNumber: 9},
		})
		want(w, "lag of an empty partition", status.Partitions[0].Lag, 0)

		w.must(a.Close(cancelled()))
		want(w, "after Close", fmt.Sprint(a.Status().Lease, a.Status().Partitions), "ended[]")
	})
}

// probes returns the status codes of liveness and readiness.
func (i *instance) probes() (codes [2]int) {
	for n, handler := range []http.Handler{i.Liveness(), i.Readiness()} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		codes[n] = reply.Code
	}
	return codes
}

func TestProbesTellAStandbyAnOutageAndAStuckLoopApart(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		fleet := w.fleet(2)
		standby := fleet[1]
		pass(time.Hour)
		want(w, "the standby's partitions", len(standby.Status().Partitions), 0)
		want(w, "standby", standby.probes(), [2]int{200, 200})

		standby.Store.Intercept(failing(anyCall, simulation.Fault{Hang: true}))
		pass(time.Hour)
		want(w, "store outage", standby.probes(), [2]int{200, 503})
		standby.Store.Intercept(nil)
		pass(time.Minute)
		want(w, "after the outage", standby.probes(), [2]int{200, 200})

		standby.Freeze() // its store calls now ignore their deadlines
		pass(2 * time.Minute)
		want(w, "stuck loop", standby.probes(), [2]int{503, 503})

		fleet[0].Broker.FailAttaches(simulation.ErrUnreachable)
		w.hub.Detach(0)
		pass(time.Second)
		want(w, "unhealthy partition", fleet[0].probes(), [2]int{200, 503})
	})
}

// measured adds up the points of a metric that have an attribute.
func measured(w *world, reader sdkmetric.Reader, name, key, value string) (total float64) {
	var data metricdata.ResourceMetrics
	w.must(reader.Collect(context.Background(), &data))
	add := func(attributes attribute.Set, amount float64) {
		if got, _ := attributes.Value(attribute.Key(key)); got.AsString() == value {
			total += amount
		}
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name != name {
			continue
		}
		switch points := m.Data.(type) {
		case metricdata.Gauge[int64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, float64(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, p.Value)
			}
		case metricdata.Sum[int64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, float64(p.Value))
			}
		case metricdata.Histogram[float64]:
			for _, p := range points.DataPoints {
				add(p.Attributes, float64(p.Count))
			}
		}
	}
	return total
}

func TestMetricsFollowTheWork(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		reader := sdkmetric.NewManualReader()
		a := w.create("a", processor.Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}).consume()
		w.sendToAll(5)
		pass(time.Second)
		w.hub.Detach(0)
		w.settled(2*heartbeat, a, w.start("b"))
		pass(lease)

		for _, m := range []struct {
			name, key, value string
			want             float64
		}{
			{"baton.member", "owner", a.OwnerID(), 1},
			{"baton.lease.held", "hub", "Events", 1},
			{"baton.partitions.owned", "consumer_group", "$Default", 1},
			{"baton.partition.state", "state", "receiving", 1},
			{"baton.partition.healthy", "partition", "0", 1},
			{"baton.partition.epoch", "partition", "0", float64(a.partition(0).Epoch)},
			{"baton.partition.delivered", "partition", "0", 4},
			{"baton.partition.checkpoint", "partition", "0", 4},
			{"baton.tenure.ends", "reason", "handoff", 1},
			{"baton.link.recoveries", "reason", "lost", 1},
			{"baton.handler.duration", "outcome", "ok", 10},
		} {
			want(w, m.name, measured(w, reader, m.name, m.key, m.value), m.want)
		}
		want(w, "listings are timed", measured(w, reader, "baton.store.duration", "operation", "list") > 3, true)
		w.must(a.Close(context.Background()))
		want(w, "gauges after Close", measured(w, reader, "baton.member", "owner", a.OwnerID()), 0)
	})
}

func TestTheCountersThatAlertsWatchStartAtZero(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		reader := sdkmetric.NewManualReader()
		w.create("a", processor.Options{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}).consume()
		pass(time.Second)
		var data metricdata.ResourceMetrics
		w.must(reader.Collect(context.Background(), &data))
		series := map[string]int{}
		for _, m := range data.ScopeMetrics[0].Metrics {
			if sum, counter := m.Data.(metricdata.Sum[int64]); counter {
				series[m.Name] = len(sum.DataPoints)
			}
		}
		want(w, "series", fmt.Sprint(series), "map[baton.events.dead_lettered:1 baton.events.missed:1 baton.tenure.ends:7]")
	})
}
