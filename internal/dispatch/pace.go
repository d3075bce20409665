package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

// This file is for the batch handlers of this module, whose sinks limit the size and the rate of calls.

// PartlyDone is the result of a batch handler that has finished only so many events, from the
// first: at least one, and not all. It is no failure. The rest come in later calls, so nothing
// that goes wrong with them can repeat these.
type PartlyDone int

func (n PartlyDone) Error() string { return fmt.Sprintf("only the first %d events are done", int(n)) }

func partlyDone(err error) bool {
	_, partly := errors.AsType[PartlyDone](err)
	return partly
}

// handleRest finishes the first done events, and reports whether the others get finished too.
// Each call decodes its events anew, so a long rest is split, or the work would grow with its square.
func (w *worker[P]) handleRest(from source, events []int64, done int) bool {
	from.finish(done)
	for next := range slices.Chunk(events[done:], max(done, (len(events)-done+1)/2)) {
		if !w.handlePart(from, next, w.Options.MaxAttempts, stacks{}) {
			return false
		}
	}
	return true
}

type pauseKey struct{}

// pauser is a worker, in its handler's context.
type pauser interface {
	pause(until time.Time, why error) error
}

// Pause returns nil at until, if the handler may then go on with its events. Otherwise it returns
// the error that the handler must. ctx is the handler's, and why is the failure that asked for the pause.
//
// While more than MaxRetryDelay is left it fails at once, so that the partition shows as held and
// says why. It also ends as soon as delivery stops, so it holds up no handoff.
func Pause(ctx context.Context, until time.Time, why error) error {
	if w, ok := ctx.Value(pauseKey{}).(pauser); ok {
		return w.pause(until, why)
	}
	retry.Sleep(ctx, time.Until(until))
	return ctx.Err()
}

func (w *worker[P]) pause(until time.Time, why error) error {
	delivering := w.tenure.Delivering()
	switch left := time.Until(until); {
	case left <= w.Options.MaxRetryDelay && retry.Sleep(delivering, left) && w.tenure.AwaitLease():
		return nil
	case delivering.Err() != nil && time.Until(until) > w.finishWithin():
		return errAbandoned // the last attempts, which spare later events a repeat, would all come too soon
	}
	return why
}
