package processor

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// deliver gets events handled or dead-lettered, and returns how many of them,
// from the first, are finished. It is fewer than all only if the partition can go
// no further in this tenure.
func (w *worker) deliver(events []*broker.Event) int {
	if len(events) == 0 {
		return 0
	}
	backoff := w.backoff()
	for attempt := 1; ; attempt++ {
		// The events may have waited in a batch, a window or a backoff since the
		// client checked the lease.
		if !w.control.AwaitLease() {
			return 0
		}
		err := w.call(events)
		if err == nil {
			return len(events)
		}
		if w.givesUp(err) {
			return 0
		}
		_, permanent := errors.AsType[permanentError](err)
		if permanent || attempt >= w.handling.MaxAttempts {
			return w.exhausted(events, err)
		}
		w.control.Report(failure(events, err))
		w.log.Warn("the handler failed; retrying", zap.Int64("sequence", events[0].SequenceNumber), zap.Int("attempt", attempt), zap.Error(err))
		if !backoff.Wait(w.retrying) {
			return 0
		}
	}
}

func (w *worker) call(events []*broker.Event) error {
	began := w.metrics.Now()
	err := guard(func() error { return w.handler.handle(w.ctx, w.partition, events) })
	w.metrics.Handled(began, err)
	return err
}

// givesUp reports whether err ends the work instead of counting as an attempt. A
// failure after the context has ended says nothing about the event.
func (w *worker) givesUp(err error) bool {
	if errors.Is(err, ErrStop) {
		w.stopFor(err)
		return true
	}
	return w.client.Context().Err() != nil
}

// exhausted deals with events that the handler has failed for good.
func (w *worker) exhausted(events []*broker.Event, cause error) int {
	deadLetter := w.handling.DeadLetter
	switch {
	case deadLetter == nil:
		slow := retry.Backoff{First: w.handling.MaxRetryDelay, Max: w.handling.MaxRetryDelay}
		if !w.hold("the handler", failure(events, cause), slow, func() error { return w.call(events) }) {
			return 0
		}
	case len(events) > 1:
		for i := range events {
			if w.deliver(events[i:i+1]) == 0 {
				return i
			}
		}
	default:
		if !w.insist("DeadLetter", func() error { return deadLetter(w.ctx, w.partition, events[0], cause) }) {
			return 0
		}
		w.metrics.DeadLettered(w.partition.ID)
		w.control.Report(failure(events, cause))
		w.log.Warn("an event was dead-lettered", zap.Int64("sequence", events[0].SequenceNumber), zap.Error(cause))
	}
	return len(events)
}

// insist calls one of the application's hooks until it succeeds or delivery stops.
func (w *worker) insist(name string, call func() error) bool {
	if !w.control.AwaitLease() {
		return false
	}
	err := guard(call)
	return err == nil || !w.givesUp(err) && w.hold(name, err, w.backoff(), call)
}

// hold keeps the partition unhealthy until call succeeds or delivery stops.
func (w *worker) hold(name string, err error, backoff retry.Backoff, call func() error) bool {
	w.log.Error("the partition is held: "+name+" keeps failing, and nothing is skipped", zap.Error(err))
	w.control.Hold(1)
	for {
		w.control.Report(err)
		if _, permanent := errors.AsType[permanentError](err); permanent {
			return false
		}
		if !backoff.Wait(w.control.Stopped()) || !w.control.AwaitLease() {
			return false
		}
		if err = guard(call); err == nil {
			w.control.Hold(-1)
			w.log.Info("the partition got past its failure")
			return true
		}
		if w.givesUp(err) {
			return false
		}
	}
}

func (w *worker) backoff() retry.Backoff {
	return retry.Backoff{First: w.handling.RetryDelay, Max: w.handling.MaxRetryDelay}
}

func failure(events []*broker.Event, err error) error {
	return fmt.Errorf("handling sequence number %d: %w", events[0].SequenceNumber, err)
}
