package ownership

import (
	"context"
	"errors"
	"math"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

type phase int

const (
	claiming phase = iota
	owning
	ended
	failed // ended because the store failed
)

// keeper is the goroutine of one ownership, from claim to release. It runs one
// tenure after another if the application closes its clients.
type keeper struct {
	*loop
	partition string
	launched  time.Time
	log       *zap.Logger
	ctx       context.Context // ends with the reason to give the partition up
	stop      context.CancelCauseFunc
	done      chan struct{} // closed when its goroutine has returned
	troubled  retry.Signal  // the trouble to store has changed
	meter     *loadbalancer.Meter

	mu   sync.Mutex
	kept kept
}

// kept is what others may know of a keeper.
type kept struct {
	phase   phase
	tenure  *tenure.Tenure // the latest
	failure error          // of a claim, a new epoch or a release
	history tenure.History
	trouble records.Trouble
	// repeat is the unsaved work of the latest tenure that started. A claim alone changes nothing about it.
	repeat records.Repeat
	heir   string // whom it gives the partition to, by load
	// releasedLast says that the release began after the instance had stopped.
	releasedLast bool
}

func (k *keeper) get() kept {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.kept
}

func (k *keeper) set(change func(*kept)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.kept)
}

func (k *keeper) condition() (c tenure.Condition) {
	k.set(func(s *kept) { c = s.history.Judge(s.tenure, s.failure, k.timings) })
	return c
}

func (k *keeper) stopping() bool { return k.ctx.Err() != nil }

func (k *keeper) noteFailure(message string, err error) {
	k.set(func(s *kept) { s.failure = err })
	k.spacing.Warn(k.log, k.partition, message, zap.Error(err))
}

// keep claims the partition, serves it and releases it.
func (k *keeper) keep(p partitionView) {
	claim, epoch, err := k.member.claim(k.ctx, p)
	if claim == nil {
		// A claim that lands after all is a stray.
		broken := err != nil && !k.stopping()
		if broken {
			k.noteFailure("could not claim the partition; retrying", err)
		}
		k.finish(broken)
		return
	}
	k.set(func(s *kept) { s.phase, s.repeat = owning, p.record.Repeat })
	claim.annotate = func(o *records.Ownership) {
		s := k.get()
		o.Trouble, o.Repeat, o.Load, o.Heir = s.trouble, s.repeat, k.meter.Load(), s.heir
		o.Trouble.Since = claim.clock.at(s.trouble.Since)
	}
	var refresher sync.WaitGroup
	refreshing, stopRefreshing := context.WithCancel(context.Background())
	refresher.Go(func() { k.refresh(refreshing, claim) })

	// An application that keeps closing its clients gets the next ever more slowly.
	backoff := retry.Backoff{First: k.timings.Retry() / 10, Max: k.timings.Lease}
	var outcome tenure.Outcome
	for epoch != 0 && !k.stopping() {
		began := time.Now()
		if outcome = k.serve(claim, epoch, outcome); !errors.Is(outcome.Reason, tenure.ErrClosed) {
			break
		}
		if outcome.Unmarked == 0 || time.Since(began) > k.timings.Lease {
			backoff.Reset()
		}
		epoch = k.renew(claim, &backoff)
	}
	k.stop(outcome.Reason)
	stopRefreshing()
	refresher.Wait()
	k.release(claim)
	k.noteCutoff(outcome)
}

// renew waits out the backoff and returns the next tenure's epoch, or zero if
// there is to be none.
func (k *keeper) renew(claim *claim, backoff *retry.Backoff) int64 {
	for backoff.Wait(k.ctx) {
		epoch, err := claim.renew(k.ctx)
		if err == nil || k.stopping() {
			return epoch
		}
		k.noteFailure("could not begin a new tenure; retrying", err)
	}
	return 0
}

// serve runs one tenure to its end.
func (k *keeper) serve(claim *claim, epoch int64, previous tenure.Outcome) tenure.Outcome {
	config := tenure.Config{
		Partition: k.partition, Epoch: epoch, Lease: k.member, Confirm: claim.confirm, Previous: previous, Log: k.log.With(zap.Int64("epoch", epoch)),
		Until: k.cutoff(),
	}
	if k.config.Weight != nil {
		config.Delivered = k.weigh
	}
	t := k.tenures.Open(k.ctx, config)
	k.set(func(s *kept) { s.tenure, s.failure = t, nil })
	select {
	case <-t.Ready():
	case <-t.Done():
	}
	if retry.Closed(t.Ready()) {
		k.set(func(s *kept) { s.repeat = records.Repeat{} })
		k.config.Issue(t)
		repeat := t.Outcome().Repeat
		k.set(func(s *kept) { s.repeat = repeat })
	}
	outcome := t.Outcome()
	if outcome.Unsaved != nil && k.life.Err() != nil {
		k.update(func(s *state) { s.unsaved = append(s.unsaved, outcome.Unsaved) })
	}
	return outcome
}

func (k *keeper) weigh(events []*broker.Event) {
	for _, event := range events {
		func() {
			defer func() { _ = recover() }() // the application's function must not stop a partition
			k.meter.Weigh(k.config.Weight(event))
		}()
	}
}

// publish has the trouble stored, at once if it is news. A new error text is not: it may
// differ at each attempt, and goes with the next refresh. Nor is the next event of a partition
// that moves but cannot save.
func (k *keeper) publish(now records.Trouble) {
	k.set(func(s *kept) {
		was := s.trouble
		if s.trouble = now; was.State != now.State || now.State == records.Held && (was.Sequence != now.Sequence || was.Earlier != now.Earlier) {
			k.troubled.Raise()
		}
	})
}

// refresh rewrites the ownership for official processors to see, and when its trouble changes.
func (k *keeper) refresh(ctx context.Context, claim *claim) {
	interval, heeded := k.timings.OwnershipRefresh, k.meter.Load()
	next := stagger(k.partition, interval)
	for wait := interval; retry.SleepOrWake(ctx, wait, k.troubled); next = interval {
		load := k.meter.Load()
		// A refresh is not abandoned in flight, so that the release has its ETag.
		owned, err := claim.refresh(context.WithoutCancel(ctx))
		switch wait = next; {
		case err != nil:
			k.log.Debug("could not refresh the ownership", zap.Error(err))
			wait = min(interval, k.timings.Heartbeat)
		case !owned:
			if t := k.get().tenure; t != nil {
				t.Lose()
			}
			k.stop(tenure.ErrOwnershipLost)
			return
		case k.config.ByLoad && loadbalancer.Shifted(load, heeded):
			heeded = load
			k.wake.Raise() // the group may be at rest
		}
	}
}

// stagger is the time between an ownership's first two refreshes. It spreads those of
// partitions that were claimed together, so that a resting group soon meets one that an
// official processor has taken. Steps of the golden ratio spread any run of numbers evenly.
func stagger(partition string, interval time.Duration) time.Duration {
	n, _ := strconv.Atoi(partition) // a hub numbers its partitions
	_, phase := math.Modf(float64(n) * math.Phi)
	return time.Duration((1 - phase) * float64(interval))
}

// release gives the partition up, and ends the keeper. A stray has no claim.
func (k *keeper) release(claim *claim) {
	k.set(func(s *kept) { s.releasedLast = k.life.Err() != nil })
	ctx, cancel := releaseContext(k.timings)
	defer cancel()
	var err error
	switch {
	case k.member.alive.Err() != nil: // an expelled member's ownerships are void already
	case claim == nil:
		err = k.member.releaseStray(ctx, k.partition)
	default:
		err = claim.release(ctx)
	}
	if err != nil {
		k.noteFailure("could not release the partition; it is free once this member is gone, or at the next try", err)
	}
	k.finish(err != nil)
}

// releaseContext is independent of every caller's context. It is short, 3 s by default,
// since leaving the group frees a partition too.
func releaseContext(t timing.Timings) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), t.Lease/5)
}

// finish lets the loop forget the keeper. After a failure it first waits, so that
// the next attempt does not follow at once.
func (k *keeper) finish(broken bool) {
	final := ended
	if broken {
		final = failed
		retry.Sleep(k.life, k.timings.Retry())
	}
	k.stop(nil)
	k.set(func(s *kept) { s.phase = final })
	// The loop already polls during a handoff, and a listing for each release would
	// read a large group many times over.
	if !errors.Is(context.Cause(k.ctx), tenure.ErrHandedOver) {
		k.wake.Raise()
	}
}
