package processor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// addGauges creates the metrics that are read from the status when they are collected.
func (p *Processor) addGauges(meter metric.Meter) error {
	metrics := p.tenures.Metrics
	var errs []error
	var all []metric.Observable
	gauge := func(name, unit, description string) metric.Int64Observable {
		g, err := meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description))
		errs, all = append(errs, err), append(all, g)
		return g
	}
	var (
		member     = gauge("baton.member", "", "1, with the owner id and the state of the lease.")
		held       = gauge("baton.lease.held", "", "1 while the instance may deliver events.")
		impaired   = gauge("baton.impaired", "", "1 while a fault keeps the instance from taking a share.")
		owned      = gauge("baton.partitions.owned", "{partition}", "Partitions that the instance owns.")
		unowned    = gauge("baton.partitions.unowned", "{partition}", "Partitions that have long had no live owner.")
		suspended  = gauge("baton.partitions.suspended", "{partition}", "Partitions that an operator has suspended.")
		byLoad     = gauge("baton.balance.by_load", "", "1 while the group shares partitions by load.")
		memory     = gauge("baton.memory.used", "By", "Events in buffers and in the application's hands, which count against the memory budget.")
		state      = gauge("baton.partition.state", "", "1, with the partition's state.")
		healthy    = gauge("baton.partition.healthy", "", "0 while something keeps the partition from progressing.")
		epoch      = gauge("baton.partition.epoch", "", "The tenure's epoch.")
		delivered  = gauge("baton.partition.delivered", "", "Sequence number of the last event delivered.")
		checkpoint = gauge("baton.partition.checkpoint", "", "Sequence number of the stored checkpoint.")
		lag        = gauge("baton.partition.lag", "{event}", "Events not yet processed.")
		lastMissed = gauge("baton.partition.last_missed", "s", "Unix time at which events were last found to have expired unread, or 0.")
	)
	lagTime, err := meter.Float64ObservableGauge("baton.partition.lag_time", metric.WithUnit("s"), metric.WithDescription("Age of the oldest event not yet processed."))
	load, loadErr := meter.Float64ObservableGauge("baton.partition.load", metric.WithDescription("Events that arrive in a second, times their weight."))
	total, totalErr := meter.Float64ObservableGauge("baton.load", metric.WithDescription("The sum of the loads of the instance's partitions."))
	if err := errors.Join(append(errs, err, loadErr, totalErr)...); err != nil {
		return err
	}

	p.gauges, err = meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		metrics.Collecting()
		instance := p.instance.Status()
		s := p.describe(instance)
		o.ObserveInt64(member, 1, metrics.With(attribute.String("owner", s.OwnerID), attribute.String("lease", string(s.Lease))))
		o.ObserveInt64(held, bit(s.Lease == LeaseHeld), metrics.With())
		o.ObserveInt64(impaired, bit(s.Impaired), metrics.With())
		o.ObserveInt64(owned, int64(len(s.Partitions)), metrics.With())
		o.ObserveInt64(unowned, int64(len(s.Unowned)), metrics.With())
		o.ObserveInt64(suspended, int64(len(s.Suspended)), metrics.With())
		o.ObserveInt64(byLoad, bit(s.ByLoad), metrics.With())
		o.ObserveInt64(memory, p.tenures.Budget.Used(), metrics.With())
		sum := 0.0
		for _, partition := range s.Partitions {
			id := attribute.String("partition", partition.ID)
			of := metrics.With(id)
			o.ObserveInt64(state, 1, metrics.With(id, attribute.String("state", string(partition.State))))
			o.ObserveInt64(healthy, bit(partition.Healthy), of)
			o.ObserveInt64(epoch, partition.Epoch, of)
			o.ObserveInt64(delivered, partition.Delivered.SequenceNumber, of)
			o.ObserveInt64(checkpoint, partition.Checkpoint.SequenceNumber, of)
			o.ObserveInt64(lag, partition.Lag, of)
			o.ObserveFloat64(lagTime, partition.LagTime.Seconds(), of)
			o.ObserveFloat64(load, partition.Load, of)
			sum += partition.Load
		}
		for _, partition := range instance.Partitions {
			o.ObserveInt64(lastMissed, max(0, partition.Missed.Unix()), metrics.With(attribute.String("partition", partition.ID)))
		}
		for id, waiting := range instance.Backlogs {
			of := metrics.With(attribute.String("partition", id))
			o.ObserveInt64(lastMissed, max(0, waiting.Missed.Unix()), of)
			if o.ObserveInt64(lag, waiting.Events, of); waiting.Events == 0 {
				o.ObserveFloat64(lagTime, 0, of)
			} else if !waiting.Since.IsZero() {
				o.ObserveFloat64(lagTime, max(0, time.Since(waiting.Since).Seconds()), of)
			}
		}
		o.ObserveFloat64(total, sum, metrics.With())
		return nil
	}, append(all, lagTime, load, total)...)
	return err
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
