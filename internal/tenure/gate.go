package tenure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
)

// stage is where a tenure is in its life.
type stage int

const (
	starting stage = iota // it fences the checkpoint and finds its start
	reading               // a link feeds the buffer
	draining              // delivery has stopped, and work in hand is waited for
	saving                // the work is done or given up, and the final checkpoint is written
	lost                  // another member may own the partition, or only the store knows the position
	over                  // the ownership may be released
)

// stages says what a tenure may do at each stage, and where it may go from there.
// [gate.step] refuses any other step, and no step gives back a right.
var stages = [...]struct {
	deliver, mark, write bool
	next                 []stage
}{
	starting: {deliver: true, mark: true, write: true, next: []stage{reading, draining, lost}},
	reading:  {deliver: true, mark: true, write: true, next: []stage{draining, lost}},
	draining: {mark: true, write: true, next: []stage{saving, lost}},
	saving:   {write: true, next: []stage{over, lost}},
	lost:     {next: []stage{over}},
	over:     {},
}

// verdict is the gate's answer.
type verdict int

const (
	open        verdict = iota
	shut                // for good
	paused              // until the lease is valid
	unconfirmed         // until the store confirms the ownership
)

// gate answers "may this deliver?" from the stage, the lease and whether the ownership
// must be checked. Asking takes no lock.
type gate struct {
	*env
	// These end with the rights to deliver, mark and write, with the reason as their cause.
	live, work, owned     context.Context
	stop, endWork, disown context.CancelCauseFunc

	// Checks of the ownership are counted as they are asked for and as the store answers.
	asked, answered atomic.Int64
	confirming      *semaphore.Weighted // one at a time

	mu    sync.Mutex
	stage stage
}

func newGate(ctx context.Context, e *env) *gate {
	g := &gate{env: e, confirming: semaphore.NewWeighted(1)}
	g.live, g.stop = context.WithCancelCause(ctx)
	g.owned, g.disown = context.WithCancelCause(context.Background())
	g.work, g.endWork = context.WithCancelCause(g.owned)
	return g
}

// step moves to a stage if the table allows it, and ends the rights that it lacks.
func (g *gate) step(to stage, reason error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if stages[g.stage].deliver && g.live.Err() != nil {
		g.stage = draining // Open's context has ended, which stops delivery with no goroutine in between
	}
	if !slices.Contains(stages[g.stage].next, to) {
		return false
	}
	if g.stage = to; !stages[to].deliver {
		g.stop(reason)
	}
	if !stages[to].write {
		g.disown(reason)
	}
	if !stages[to].mark {
		g.endWork(reason)
	}
	return true
}

// ask says whether a right, live or work, may be used at this instant. The lease is
// read from the clock and not left to a timer, so a process that wakes from a freeze delivers
// nothing. It is read first, since the checks that a pause calls for are asked for before it ends.
func (g *gate) ask(right context.Context) verdict {
	switch {
	case right.Err() != nil:
		return shut
	case !g.Lease.Valid():
		return paused
	case g.needsCheck():
		return unconfirmed
	}
	return open
}

// await blocks until the gate is open or shut for a right, and reports which.
func (g *gate) await(right context.Context) bool {
	for backoff := g.backoff(); ; {
		switch verdict := g.ask(right); {
		case verdict == open, verdict == shut:
			return verdict == open
		case verdict == paused:
			g.awaitTerm(right)
		case g.checkOwnership(right) != nil:
			backoff.Wait(right)
		}
	}
}

// awaitTerm waits out a pause, and returns a context that ends at the next one.
func (g *gate) awaitTerm(ctx context.Context) (context.Context, bool) {
	for ctx.Err() == nil {
		term, resumed := g.Lease.Term()
		if term.Err() == nil {
			return term, true
		}
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return nil, false
}

func (g *gate) requireCheck()    { g.asked.Add(1) }
func (g *gate) needsCheck() bool { return g.answered.Load() != g.asked.Load() }

// checkOwnership asks the store, if a check is needed. The answer does not cover a check that is
// asked for meanwhile, since the ownership may have moved after the store replied.
func (g *gate) checkOwnership(ctx context.Context) error {
	if !g.needsCheck() {
		return nil
	}
	if err := g.confirming.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.confirming.Release(1)
	if asked := g.asked.Load(); asked != g.answered.Load() {
		if err := g.confirm(ctx); err != nil {
			return err
		}
		g.answered.Store(asked)
	}
	return nil
}

// confirm asks the store about the ownership, and ends the tenure if it has moved.
func (g *gate) confirm(ctx context.Context) error {
	owned, err := g.Confirm(ctx)
	if err == nil && !owned {
		return g.lose("its record names another owner")
	}
	return err
}

// lose ends the tenure without a further write, and returns the reason.
func (g *gate) lose(why string) error {
	err := fmt.Errorf("%w: %s", ErrOwnershipLost, why)
	if g.step(lost, err) {
		g.Log.Warn("the partition is lost", zap.String("cause", why))
	}
	return err
}

// endFor stops delivery for a reason of the tenure's own.
func (g *gate) endFor(reason error) {
	if refusal, refused := errors.AsType[*CheckpointError](reason); refused {
		if reason = refusal; g.Spacing.Due(g.Partition + refusal.Cause.Error()) {
			g.Log.Error("the partition cannot be resumed", zap.Error(reason))
		}
		g.report(reason)
	} else {
		g.Log.Warn("starting a new tenure", zap.Error(reason))
	}
	g.step(draining, reason)
}
