package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// errAbandoned is the result of work that goes no further in this tenure.
var errAbandoned = errors.New("left to the partition's next owner")

// lastAttempts bounds the attempts at a held event once delivery has stopped.
const lastAttempts = 15

// task is a call of the application's code that is repeated if it fails.
type task struct {
	name   string
	call   func() error
	events []int64 // their sequence numbers; none for OnStart
	// overtaken, if set, reports whether leaving an event to the next owner would repeat later ones.
	overtaken func(sequence int64) bool
	// speaks, if set, decides logged, where many tasks fail for one fault.
	speaks func(last bool) bool
	// relentless is tried again even after a permanent error.
	relentless bool
	stacks     stacks
}

// logged reports whether to log the task's failure, which is its last if it gets no more attempts.
func (t task) logged(last bool) bool { return t.speaks == nil || t.speaks(last) }

// advice says what to do about the task's hold.
func (t task) advice(last bool) string {
	switch {
	case len(t.events) == 0:
		return "no event is at fault, so mend the cause"
	case last:
		return "the error is permanent: pass the event with `baton skip` or set it aside (DeadLetter, or --dead-letter-hub), or mend the cause and then suspend and resume"
	}
	return "it is tried again, so mend the cause; only if the event itself is at fault, pass it with `baton skip`"
}

// blame returns the task under the name of the code that err came from.
func (t task) blame(err error) task {
	if declined, ok := errors.AsType[declinedError](err); ok {
		t.name = declined.culprit
	}
	return t
}

// declinedError is a failure that stays with its event instead of going to DeadLetter.
type declinedError struct {
	error
	culprit string
}

func (e declinedError) Unwrap() error { return e.error }

// failure names the code and the events that err is about.
func (w *worker[P]) failure(t task, err error) error {
	what := t.blame(err).name
	if count := len(t.events); count == 1 {
		what += fmt.Sprintf(" failed for sequence number %d", t.events[0])
	} else if count > 1 {
		what += fmt.Sprintf(" failed for a batch of %d events, from %d to %d", count, t.events[0], t.events[count-1])
	}
	return w.Describe.Blame(what, err, t.events...)
}

// worthFinishing reports whether the task should go on after delivery has stopped.
func (t task) worthFinishing() bool { return t.overtaken != nil && t.overtaken(t.events[0]) }

func (w *worker[P]) handling(from source, events []int64) task {
	return task{name: "the handler", events: events, overtaken: from.overtaken, stacks: stacks{}, call: func() error { return w.handle(w.again(events)) }}
}

// again returns events as they arrived, whatever a call that failed has done to them.
func (w *worker[P]) again(sequences []int64) []*broker.Event {
	events := make([]*broker.Event, len(sequences))
	for i, sequence := range sequences {
		events[i] = w.tenure.Again(sequence)
	}
	return events
}

// try makes one attempt.
func (w *worker[P]) try(t task) error {
	if !w.tenure.AwaitLease() {
		return errAbandoned
	}
	return w.judge(Guard(t.call))
}

// judge returns errAbandoned for a failure that ends the work instead of counting
// as an attempt. One that comes after the context has ended says nothing about the
// event.
func (w *worker[P]) judge(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrStop):
		w.dispatcher.stopFor(err)
		return errAbandoned
	case w.tenure.Working().Err() != nil:
		return errAbandoned
	}
	return err
}

// overcome goes on from a handler call whose result was err, and reports whether
// the events are finished.
//
// A batch that keeps failing is halved. Each part gets one attempt, until an event
// is alone and gets them all. So an outage of the sink, in which every part fails,
// costs one call and no delay for each halving, and ends at the first event.
func (w *worker[P]) overcome(from source, t task, attempts int, err error) bool {
	events := t.events
	if len(events) == 1 {
		if !w.settle(t, err) {
			return false
		}
		if err != nil {
			clear(t.stacks) // a later panic in the batch is another event's
		}
		from.finish(1)
		if w.Commits {
			// A dead letter is in no transaction. Until it is saved, a crash would bring the
			// event back, and it might then be applied as well. The next batch tries again.
			_ = w.tenure.SaveMark()
		}
		return true
	}
	if err = w.repeat(t, attempts, err); err == nil {
		from.finish(len(events))
		return true
	}
	if errors.Is(err, errAbandoned) {
		return false
	}
	if done, ok := errors.AsType[PartlyDone](err); ok {
		return w.handleRest(from, events, int(done))
	}
	w.report(t, err)
	middle := len(events) / 2
	return w.handlePart(from, events[:middle], 1, t.stacks) && w.handlePart(from, events[middle:], 1, t.stacks)
}

// handlePart gives part of a batch to the handler in a call of its own, and reports whether those
// events get finished. Once delivery has stopped, it leaves them to the next owner unless that
// would repeat later events.
func (w *worker[P]) handlePart(from source, events []int64, attempts int, logged stacks) bool {
	part := w.handling(from, events)
	part.stacks = logged
	if w.tenure.Delivering().Err() != nil && !part.worthFinishing() {
		return false
	}
	return w.overcome(from, part, attempts, w.try(part))
}

// repeat goes on from a first attempt whose result was err, and returns the result
// of the last.
func (w *worker[P]) repeat(t task, attempts int, err error) error {
	backoff := w.backoff()
	for attempt := 1; attempt < attempts && err != nil && !errors.Is(err, errAbandoned) && !w.Permanent(err) && !partlyDone(err); attempt++ {
		w.report(t, err)
		if t.logged(false) {
			w.log.Warn(t.name+" failed; retrying", zap.Int64("sequence", t.events[0]), zap.Int("attempt", attempt), zap.Error(withoutStack(err)))
		}
		due := time.Now().Add(backoff.Next())
		if !retry.Sleep(w.tenure.Delivering(), time.Until(due)) && (!t.worthFinishing() || !retry.Sleep(w.tenure.Working(), time.Until(due))) {
			return errAbandoned
		}
		err = w.try(t)
	}
	return err
}

// settle goes on from a first attempt for one event, and reports whether the task
// succeeded in the end or the event was dead-lettered.
func (w *worker[P]) settle(t task, err error) bool {
	if t.stacks == nil {
		t.stacks = stacks{}
	}
	err = w.repeat(t, w.Options.MaxAttempts, err)
	if err == nil || errors.Is(err, errAbandoned) || w.Options.DeadLetter == nil {
		return w.insist(t, retry.Backoff{First: w.Options.MaxRetryDelay, Max: w.Options.MaxRetryDelay}, err)
	}
	deadLetter := w.deadLettering(t, err)
	return w.insist(deadLetter, w.backoff(), w.try(deadLetter))
}

// deadLettering is relentless because DeadLetter's errors often wrap their cause.
// One refusal may be a passing fault of its own. After a second, the failed task
// goes first each time, so that an event which can be handled by now is. It also
// goes first after a failure that DeadLetterIf declined.
func (w *worker[P]) deadLettering(failed task, cause error) task {
	sequence, calls, declined := failed.events[0], 0, error(nil)
	return task{name: "DeadLetter", events: failed.events, overtaken: failed.overtaken, speaks: failed.speaks, stacks: failed.stacks, relentless: true, call: func() error {
		if (declined != nil || calls >= 2) && !w.Permanent(cause) {
			if cause = w.try(failed); cause == nil || errors.Is(cause, errAbandoned) {
				return cause
			}
			if !w.tenure.AwaitLease() {
				return errAbandoned
			}
		}
		event := w.tenure.Again(sequence)
		if event == nil {
			return nil // an attempt that had timed out has succeeded after all
		}
		w.logStack(failed, cause)
		if declined = w.decline(failed, cause); declined != nil {
			return declined
		}
		calls++
		err := w.limit(w.ctx, "DeadLetter", sequence, func(ctx context.Context) error { return w.Options.DeadLetter(ctx, w.partition, event, cause) })
		if wraps(err, cause) {
			return withoutStack(err)
		} else if err != nil {
			return err
		}
		w.Metrics.DeadLettered(w.tenure.Partition())
		w.tenure.Report(w.failure(failed, cause))
		w.log.Warn("an event was dead-lettered", zap.Int64("sequence", sequence), zap.Error(withoutStack(cause)))
		return nil
	}}
}

// decline returns why an event that failed with cause must not go to DeadLetter, or nil.
func (w *worker[P]) decline(failed task, cause error) error {
	chosen := false
	if err := Guard(func() error { chosen = w.Options.DeadLetterIf(cause); return nil }); err != nil {
		return declinedError{fmt.Errorf("asked about %q: %w", withoutStack(cause).Error(), err), "DeadLetterIf"}
	}
	if chosen {
		return nil
	}
	return declinedError{fmt.Errorf("not a dead letter: %w", cause), failed.name}
}

// insist goes on from an attempt whose result was err. It keeps the partition held
// until the task succeeds, and reports false if it never does.
func (w *worker[P]) insist(t task, backoff retry.Backoff, err error) bool {
	if err == nil || errors.Is(err, errAbandoned) {
		return err == nil
	}
	sequence := int64(records.NoEvent)
	if len(t.events) > 0 {
		sequence = t.events[0]
	}
	began, stopping, told := time.Now(), false, false
	for ; err != nil; err = w.try(t) {
		if errors.Is(err, errAbandoned) {
			return false
		}
		last := w.Permanent(err) && !t.relentless
		failure := w.failure(t, err) // built once, since it calls the application's DescribeError
		if !told && t.logged(last) {
			told = true
			w.log.Error("the partition is held: "+t.blame(err).name+" keeps failing, and nothing is skipped; "+t.advice(last), zap.Error(failure))
		}
		w.tenure.Report(failure)
		w.logStack(t.blame(err), err)
		w.tenure.Hold(sequence, failure)
		if last {
			return false
		}
		if backoff.Wait(w.tenure.Delivering()) {
			continue
		}
		// To spare later events a repeat, a fresh failure gets a few quick attempts
		// more. One that has lasted gets one, and does not hold up the stop.
		if !t.worthFinishing() || stopping && (time.Since(began) > w.finishWithin() || !retry.Sleep(w.tenure.Working(), w.finishWithin()/lastAttempts)) {
			return false
		}
		stopping = true
	}
	if w.tenure.Lift(sequence); told {
		w.log.Info("the partition got past its failure")
	}
	return true
}

func (w *worker[P]) backoff() retry.Backoff {
	return retry.Backoff{First: w.Options.RetryDelay, Max: w.Options.MaxRetryDelay}
}
