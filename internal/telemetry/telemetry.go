// Package telemetry holds the instruments that count and time a processor's work.
package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/ehbaton/baton/checkpointstore"
)

// Instruments records to one meter.
type Instruments struct {
	base        []attribute.KeyValue
	tenureEnds  metric.Int64Counter
	recoveries  metric.Int64Counter
	missed      metric.Int64Counter
	unshown     heldCounts // of missed
	deadLetters metric.Int64Counter
	handler     metric.Float64Histogram
	store       metric.Float64Histogram
	// handled has the attributes of a handler call that succeeded and that
	// failed, built once because they are used for every event.
	handled map[bool][]metric.RecordOption
	// off says that the meter is a no-op, so calls are not worth timing.
	off bool
}

// New creates the instruments. Every measurement carries the base attributes.
func New(meter metric.Meter, base ...attribute.KeyValue) (*Instruments, error) {
	var errs []error
	counter := func(name, unit, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithUnit("s"), metric.WithDescription(description),
			metric.WithExplicitBucketBoundaries(.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60))
		errs = append(errs, err)
		return h
	}
	i := &Instruments{
		base:        base,
		unshown:     heldCounts{held: map[string]int64{}, shown: map[string]bool{}},
		tenureEnds:  counter("baton.tenure.ends", "{tenure}", "Tenures that ended, by reason."),
		recoveries:  counter("baton.link.recoveries", "{link}", "Links that were reopened, by reason."),
		missed:      counter("baton.events.missed", "{event}", "Events that expired before they were read."),
		deadLetters: counter("baton.events.dead_lettered", "{event}", "Events given to the dead-letter function."),
		handler:     seconds("baton.handler.duration", "Time of one handler call."),
		store:       seconds("baton.store.duration", "Time of one checkpoint store call."),
	}
	_, i.off = meter.(noop.Meter)
	i.handled = map[bool][]metric.RecordOption{
		true:  {i.With(attribute.String("outcome", "ok"))},
		false: {i.With(attribute.String("outcome", "error"))},
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	// A series that first appears with a count has not increased, and no alert fires.
	for _, reason := range []string{"handoff", "suspended", "finished", "shutdown", "lost", "closed", "failed"} {
		i.add(i.tenureEnds, 0, "reason", reason)
	}
	return i, nil
}

// Claimed starts a partition's counters at zero.
func (i *Instruments) Claimed(partition string) {
	i.Missed(partition, 0)
	i.add(i.deadLetters, 0, "partition", partition)
}

// With returns the base attributes and the given ones.
func (i *Instruments) With(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, i.base...)...))
}

func (i *Instruments) add(counter metric.Int64Counter, n int64, key, value string) {
	counter.Add(context.Background(), n, i.With(attribute.String(key, value)))
}

// TenureEnded counts the end of a tenure.
func (i *Instruments) TenureEnded(reason string) { i.add(i.tenureEnds, 1, "reason", reason) }

// LinkRecovered counts the reopening of a link.
func (i *Instruments) LinkRecovered(reason string) { i.add(i.recoveries, 1, "reason", reason) }

// DeadLettered counts one event.
func (i *Instruments) DeadLettered(partition string) { i.add(i.deadLetters, 1, "partition", partition) }

// Now returns the time to pass to Handled, without reading the clock for nothing.
func (i *Instruments) Now() time.Time {
	if i.off {
		return time.Time{}
	}
	return time.Now()
}

// Handled times one handler call.
func (i *Instruments) Handled(began time.Time, err error) {
	if !i.off {
		i.handler.Record(context.Background(), time.Since(began).Seconds(), i.handled[err == nil]...)
	}
}

// Store returns a store that times the calls to inner.
func (i *Instruments) Store(inner checkpointstore.Store) checkpointstore.Store {
	if i.off {
		return inner
	}
	return timedStore{inner, i}
}

type timedStore struct {
	inner       checkpointstore.Store
	instruments *Instruments
}

// record is deferred, so it takes pointers to the results. A read has no applied.
func (s timedStore) record(operation string, began time.Time, applied *bool, err *error) {
	outcome := "ok"
	switch {
	case errors.Is(*err, context.Canceled):
		outcome = "cancelled" // as a timed checkpoint is by the final one
	case *err != nil:
		outcome = "error"
	case applied != nil && !*applied:
		outcome = "conflict"
	}
	s.instruments.store.Record(context.Background(), time.Since(began).Seconds(),
		s.instruments.With(attribute.String("operation", operation), attribute.String("outcome", outcome)))
}

func (s timedStore) List(ctx context.Context, prefix string) (_ checkpointstore.Listing, err error) {
	defer s.record("list", time.Now(), nil, &err)
	return s.inner.List(ctx, prefix)
}

func (s timedStore) Folders(ctx context.Context, prefix string) (_ []string, err error) {
	defer s.record("list", time.Now(), nil, &err)
	return s.inner.Folders(ctx, prefix)
}

func (s timedStore) Get(ctx context.Context, name string) (_ checkpointstore.Record, _ bool, err error) {
	defer s.record("get", time.Now(), nil, &err)
	return s.inner.Get(ctx, name)
}

func (s timedStore) Put(ctx context.Context, name string, metadata map[string]string, etag string) (_ checkpointstore.Record, written bool, err error) {
	defer s.record("put", time.Now(), &written, &err)
	return s.inner.Put(ctx, name, metadata, etag)
}

func (s timedStore) Delete(ctx context.Context, name, etag string) (deleted bool, err error) {
	defer s.record("delete", time.Now(), &deleted, &err)
	return s.inner.Delete(ctx, name, etag)
}
