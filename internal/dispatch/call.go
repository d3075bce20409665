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
	sequences := make([]int64, len(events))
	for i, event := range events {
		sequences[i] = event.SequenceNumber
	}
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
	late := overrunError{name, w.tenure.Partition(), first.SequenceNumber}
	alarm := time.AfterFunc(timeout+w.Timings.DrainTimeout, func() { // the grace that any work in hand gets
		w.Overruns.add(late, 1)
		w.tenure.Report(late)
		w.log.Error("liveness fails until a call returns", zap.Error(late))
	})
	defer func() {
		if !alarm.Stop() {
			w.Overruns.add(late, -1)
		}
	}()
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

// overrunError is a call that goes on long after its timeout.
type overrunError struct {
	name, partition string
	sequence        int64
}

func (o overrunError) Error() string {
	return fmt.Sprintf("%s ignores its context and has not returned since HandlerTimeout passed, at sequence number %d of partition %s", o.name, o.sequence, o.partition)
}

// Overruns are the calls that ignore their timeout. The zero value has none.
type Overruns struct {
	mu sync.Mutex
	// counts lets a call's alarm and its return come in either order.
	counts map[overrunError]int
}

func (o *Overruns) add(call overrunError, delta int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.counts == nil {
		o.counts = map[overrunError]int{}
	}
	if o.counts[call] += delta; o.counts[call] == 0 {
		delete(o.counts, call)
	}
}

// Err names each such call that is still running.
func (o *Overruns) Err() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var errs []error
	for call, count := range o.counts {
		if count > 0 {
			errs = append(errs, call)
		}
	}
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}
