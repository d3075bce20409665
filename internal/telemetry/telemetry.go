// Package telemetry holds the instruments that count and time a processor's work.
package telemetry

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Instruments records to one meter. A nil *Instruments records nothing.
type Instruments struct {
	base        []attribute.KeyValue
	tenureEnds  metric.Int64Counter
	recoveries  metric.Int64Counter
	missed      metric.Int64Counter
	deadLetters metric.Int64Counter
	handler     metric.Float64Histogram
	store       metric.Float64Histogram
	// handled has the attributes of a handler call that succeeded and that
	// failed, built once because they are used for every event.
	handled map[bool][]metric.RecordOption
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
		tenureEnds:  counter("baton.tenure.ends", "{tenure}", "Tenures that ended, by reason: handoff, suspended, shutdown, lost, closed or failed."),
		recoveries:  counter("baton.link.recoveries", "{link}", "Links that were reopened, by reason."),
		missed:      counter("baton.events.missed", "{event}", "Events that expired before they were read."),
		deadLetters: counter("baton.events.dead_lettered", "{event}", "Events given to the dead-letter function."),
		handler:     seconds("baton.handler.duration", "Time of one handler call."),
		store:       seconds("baton.store.duration", "Time of one checkpoint store call."),
	}
	i.handled = map[bool][]metric.RecordOption{
		true:  {i.With(attribute.String("outcome", "ok"))},
		false: {i.With(attribute.String("outcome", "error"))},
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	// A series that first appears with a count has not increased, and no alert fires.
	for _, reason := range []string{"handoff", "suspended", "shutdown", "lost", "closed", "failed"} {
		i.tenureEnds.Add(context.Background(), 0, i.With(attribute.String("reason", reason)))
	}
	return i, nil
}

// Claimed starts a partition's counters at zero.
func (i *Instruments) Claimed(partition string) {
	if i != nil {
		i.Missed(partition, 0)
		i.deadLetters.Add(context.Background(), 0, i.With(attribute.String("partition", partition)))
	}
}

// With returns the base attributes and the given ones.
func (i *Instruments) With(more ...attribute.KeyValue) metric.MeasurementOption {
	return metric.WithAttributeSet(attribute.NewSet(append(more, i.base...)...))
}

// TenureEnded counts the end of a tenure.
func (i *Instruments) TenureEnded(reason string) {
	if i != nil {
		i.tenureEnds.Add(context.Background(), 1, i.With(attribute.String("reason", reason)))
	}
}

// LinkRecovered counts the reopening of a link.
func (i *Instruments) LinkRecovered(reason string) {
	if i != nil {
		i.recoveries.Add(context.Background(), 1, i.With(attribute.String("reason", reason)))
	}
}

// Missed counts events that expired unread.
func (i *Instruments) Missed(partition string, events int64) {
	if i != nil {
		i.missed.Add(context.Background(), events, i.With(attribute.String("partition", partition)))
	}
}

// DeadLettered counts one event.
func (i *Instruments) DeadLettered(partition string) {
	if i != nil {
		i.deadLetters.Add(context.Background(), 1, i.With(attribute.String("partition", partition)))
	}
}

// Now returns the time to pass to Handled, without reading the clock for nothing.
func (i *Instruments) Now() time.Time {
	if i == nil {
		return time.Time{}
	}
	return time.Now()
}

// Handled times one handler call.
func (i *Instruments) Handled(began time.Time, err error) {
	if i != nil {
		i.handler.Record(context.Background(), time.Since(began).Seconds(), i.handled[err == nil]...)
	}
}
