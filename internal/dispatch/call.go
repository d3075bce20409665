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
	limit := func(call func(context.Context) error) error {
		return w.limit(ctx, "the handler", events[0].SequenceNumber, call)
	}
	if w.Commits {
		return w.transact(tenure.WithLimit(ctx, limit), events)
	}
	return limit(func(ctx context.Context) error { return w.handler(ctx, w.partition, events) })
}

// transact calls a tenure.Committer until its commit meets no conflict. It leaves one
// that lasts to the next tenure, since the events are not to blame.
func (w *worker[P]) transact(ctx context.Context, events []*broker.Event) error {
	sequences := appendSequences(nil, events)
	for round := 1; ; round, events = round+1, w.again(sequences) {
		err := w.handler(ctx, w.partition, events)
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
func (w *worker[P]) limit(ctx context.Context, name string, sequence int64, call func(context.Context) error) error {
	if w.Options.HandlerTimeout == 0 {
		return call(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.Options.HandlerTimeout, errTimeout)
	defer cancel()
	defer w.watchOverrun(name, sequence)()
	return w.orTimeout(ctx, call(ctx))
}

// orTimeout marks a failure that came after the deadline of ctx. It goes by the clock, since a
// driver that copies the deadline to its socket can fail before the context does.
func (w *worker[P]) orTimeout(ctx context.Context, err error) error {
	if deadline, _ := ctx.Deadline(); err == nil || time.Now().Before(deadline) || errors.Is(err, ErrStop) {
		return err
	}
	return timeoutError{err, w.Options.HandlerTimeout}
}

// watchOverrun fails liveness once a call has outlasted its timeout by the grace that any work
// in hand gets, until it is told that the call has returned.
func (w *worker[P]) watchOverrun(name string, sequence int64) (returned func()) {
	over := make(chan struct{})
	alarm := time.AfterFunc(w.Options.HandlerTimeout+w.Timings.DrainTimeout, func() {
		late := fmt.Errorf("%s ignores its context and has not returned since HandlerTimeout passed, at sequence number %d of partition %s", name, sequence, w.tenure.Partition())
		w.Overruns.calls.Store(late, nil)
		defer w.Overruns.calls.Delete(late)
		w.tenure.Report(late)
		w.log.Error("liveness fails until a call returns", zap.Error(late))
		<-over
	})
	return func() {
		alarm.Stop()
		close(over)
	}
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
