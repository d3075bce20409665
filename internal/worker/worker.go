// Package worker gives processors a log, probes, metrics and a stop by signal. It is what package
// service and `baton consume` share: one takes its settings from variables, the other from flags too.
package worker

import (
	"cmp"
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/monitoring"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

// Config says how a worker reports.
type Config struct {
	Log          *zap.Logger
	DroppedLines func() int64
	// Listen is the address of the probes and the metrics, if any.
	Listen string
	// Monitor keeps metrics although there is no address, for a server of the program's own.
	Monitor bool
}

// Worker is safe for concurrent use.
type Worker struct {
	// Server is nil, and Meters discards everything, if nobody could read the metrics.
	Server *monitoring.Server
	Meters metric.MeterProvider

	log        *zap.Logger
	probes     monitoring.Probes
	onPostgres bool
}

// Start takes the address at once, so that a wrong one fails before a group is joined.
// Unless it fails, the caller closes the worker. The endpoints stay the caller's.
func Start(e preflight.Endpoints, c Config) (_ *Worker, err error) {
	w := &Worker{Meters: noop.NewMeterProvider(), log: c.Log, onPostgres: e.OnPostgres()}
	if c.Listen == "" && !c.Monitor {
		return w, nil
	}
	if w.Server, err = monitoring.New(&w.probes, c.DroppedLines); err != nil {
		return nil, err
	}
	w.Meters = w.Server.Meters
	if c.Listen != "" {
		if err := w.Server.Listen(c.Listen, c.Log); err != nil {
			w.Close()
			return nil, err
		}
	}
	return w, nil
}

// Close stops serving.
func (w *Worker) Close() {
	if w.Server != nil {
		w.Server.Close()
	}
}

// Timings fills in the defaults that depend on the store.
func (w *Worker) Timings(t processor.Timings) processor.Timings {
	if quick := postgres.Timings(); w.onPostgres {
		t.Heartbeat, t.Lease = cmp.Or(t.Heartbeat, quick.Heartbeat), cmp.Or(t.Lease, quick.Lease)
	}
	return t
}

// NewProcessor returns a processor that the probes cover. It has the worker's log and
// metrics, unless the options have others.
func (w *Worker) NewProcessor(hub processor.Hub, store checkpointstore.Store, o processor.Options) (*processor.Processor, error) {
	target, err := broker.Target(hub).Resolve()
	if err != nil {
		return nil, err
	}
	if o.Logger == nil && o.Slog == nil {
		o.Logger = w.log
	}
	if o.MeterProvider == nil {
		o.MeterProvider = w.Meters
	}
	o.Timings = w.Timings(o.Timings)
	p, err := processor.New(hub, store, &o)
	if err != nil {
		return nil, err
	}
	w.probes.Add(target.Name+"/"+target.ConsumerGroup, p)
	return p, nil
}

// Process gives p's events to handler until stop ends. It then hands the partitions to peers
// and waits for work in hand, unless hurry ends too, and closes p.
func (w *Worker) Process(stop, hurry context.Context, p *processor.Processor, handler processor.Handler, options *processor.ProcessOptions) error {
	defer context.AfterFunc(hurry, func() { _ = p.Shutdown(hurry) })() // Process reports what this would
	err := p.Process(stop, handler, options)
	if unsaved := p.Close(hurry); !errors.Is(err, unsaved) {
		err = errors.Join(err, unsaved)
	}
	// One that has failed stays, so that liveness fails if the program carries on without it.
	if err == nil {
		w.probes.Remove(p)
		w.log.Info("stopped", zap.String("owner", p.OwnerID()))
	}
	return err
}
