package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/tenure"
)

// conflictRounds bounds the calls in one attempt whose commits conflict.
const conflictRounds = 10

var errTimeout = fmt.Errorf("the call outlasted HandlerTimeout: %w", context.DeadlineExceeded)

// traced calls the handler in a span, which also sees a panic and a timeout.
func (w *worker[P]) traced(events []*broker.Event) (err error) {
	ctx, end := w.Tracer.Process(w.ctx, w.tenure.Partition(), events)
	err = errGoexit
	defer func() { end(err) }()
	return catch(func() error { return w.timed(ctx, events) })
}

func (w *worker[P]) timed(ctx context.Context, events []*broker.Event) error {
	limit := func(call func(context.Context) error) error { return w.limit(ctx, "the handler", events[0], call) }
	if w.Commits {
		return w.transact(tenure.WithLimit(ctx, limit), events)
	}
	return limit(func(ctx context.Context) error { return w.Handle(ctx, w.partition, events) })
}

// transact calls a tenure.Committer until its commit meets no conflict. It leaves one
// that lasts to the next tenure, since the events are not to blame.
func (w *worker[P]) transact(ctx context.Context, events []*broker.Event) error {
	sequences := appendSequences(nil, events)
	for round := 1; ; round, events = round+1, w.again(sequences) {
		err := w.Handle(ctx, w.partition, events)
		if !errors.Is(err, tenure.ErrConflict) {
			return err
		}
		if round == conflictRounds || !w.tenure.AwaitLease() {
			return w.tenure.Abandon(err)
		}
	}
}

// limit makes a call under the HandlerTimeout. It waits for the call however long
// that takes: a retry or a later event beside it would break the order.
func (w *worker[P]) limit(ctx context.Context, name string, first *broker.Event, call func(context.Context) error) error {
	timeout := w.Options.HandlerTimeout
	if timeout == 0 {
		return call(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	sequence, returned := first.SequenceNumber, make(chan struct{})
	defer close(returned)
	defer time.AfterFunc(timeout+w.Timings.DrainTimeout, func() { // the grace that any work in hand gets
		late := fmt.Errorf("%s ignores its context and has not returned since HandlerTimeout passed, at sequence number %d of partition %s", name, sequence, w.tenure.Partition())
		w.Overruns.calls.Store(late, nil)
		defer w.Overruns.calls.Delete(late)
		w.tenure.Report(late)
		w.log.Error("liveness fails until a call returns", zap.Error(late))
		<-returned
	}).Stop()
	err := call(ctx)
	// A driver that copies the deadline to its socket can fail before the context does.
	if deadline, _ := ctx.Deadline(); err == nil || time.Now().Before(deadline) || errors.Is(err, ErrStop) {
		return err
	}
	return timeoutError{err, timeout}
}

// timeoutError is the failure of a call whose time had run out.
type timeoutError struct {
	returned error
	after    time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("the call outlasted HandlerTimeout (%s): %v", e.after, e.returned)
}

func (e timeoutError) Unwrap() []error { return []error{e.returned, context.DeadlineExceeded} }

// Overruns are the calls that ignore their timeout. The zero value has none.
type Overruns struct{ calls sync.Map } // its keys are errors

// Err names each such call that is still running.
func (o *Overruns) Err() error {
	var errs []error
	for call := range o.calls.Range {
		errs = append(errs, call.(error))
	}
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}
