package processor

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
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
	p         *Processor
	settings  tenure.Settings
	member    *ownership.Member
	partition string
	launched  time.Time
	log       *zap.Logger
	ctx       context.Context // ends with the reason to give the partition up
	stop      context.CancelCauseFunc
	done      chan struct{} // closed when its goroutine has returned
	troubled  retry.Signal  // the trouble to publish has changed

	weights scale

	shared[kept]
}

// kept is what others may know of a keeper.
type kept struct {
	phase    phase
	control  tenure.Control // of the latest tenure
	lastErr  error          // between tenures
	progress progress
	trouble  trouble
	meter    meter
	heir     string // whom it gives the partition to, by load
	// releasedLast says that the release began after the processor had stopped.
	releasedLast bool
}

func (l *loop) newKeeper(partition string) *keeper {
	k := &keeper{
		p: l.p, settings: l.settings, member: l.member, partition: partition, launched: time.Now(), done: make(chan struct{}), troubled: retry.NewSignal(),
		log: l.p.log.With(zap.String("owner", l.member.ID()), zap.String("partition", partition)),
	}
	k.value.progress = progress{marked: -1, delivered: -1, since: time.Now()}
	k.ctx, k.stop = context.WithCancelCause(l.p.life)
	k.settings.Prepare = func(ctx context.Context) error {
		// The look behind the claim may be older than a suspension.
		suspended, err := k.settings.Group.Suspended(ctx, partition)
		if suspended {
			k.stop(partitionclient.ErrSuspended)
			return partitionclient.ErrSuspended
		}
		if err != nil {
			return err
		}
		return l.settings.Prepare(ctx)
	}
	return k
}

func (k *keeper) stopping() bool { return k.ctx.Err() != nil }

// starting reports whether the first link is about to open. One that takes long may never.
func (k *keeper) starting() bool {
	control := k.read().control
	return time.Since(k.launched) < k.p.timings.Retry() && (control == nil || control.Status().State == tenure.Starting)
}

func (k *keeper) doubt() {
	if control := k.read().control; control != nil {
		control.Doubt()
	}
}

func (k *keeper) fail(message string, err error) {
	k.post(func(s *kept) { s.lastErr = err })
	k.p.spacing.Warn(k.log, k.partition, message, zap.Error(err))
}

// keep claims the partition, serves it and releases it.
func (k *keeper) keep(p ownership.Partition) {
	claim, epoch, err := k.member.Claim(k.ctx, p)
	if claim == nil {
		// A claim that lands after all is a stray.
		broken := err != nil && !k.stopping()
		if broken {
			k.fail("could not claim the partition; retrying", err)
		}
		k.finish(broken)
		return
	}
	k.post(func(s *kept) { s.phase, s.meter = owning, newMeter(p.Load) })
	var refresher sync.WaitGroup
	refreshing, stopRefreshing := context.WithCancel(context.Background())
	refresher.Go(func() { k.refresh(refreshing, claim) })

	backoff := retry.Backoff{First: k.p.timings.FirstRenewal(), Max: k.p.timings.Lease}
	var outcome tenure.Outcome
	for epoch != 0 && !k.stopping() {
		began := time.Now()
		if outcome = k.serve(claim, epoch, outcome); !errors.Is(outcome.Reason, partitionclient.ErrClosed) {
			break
		}
		if outcome.Progressed || time.Since(began) > k.p.timings.Lease {
			backoff.Reset()
		}
		epoch = k.renew(claim, &backoff)
	}
	k.stop(partitionclient.ErrClosed)
	stopRefreshing()
	refresher.Wait()
	k.annotate(claim)
	k.release(claim)
}

// renew waits out the backoff and returns the next tenure's epoch, or zero if
// there is to be none.
func (k *keeper) renew(claim *ownership.Claim, backoff *retry.Backoff) int64 {
	for backoff.Wait(k.ctx) {
		epoch, err := claim.Renew(k.ctx)
		if err == nil || k.stopping() {
			return epoch
		}
		k.fail("could not begin a new tenure; retrying", err)
	}
	return 0
}

// serve runs one tenure to its end.
func (k *keeper) serve(claim *ownership.Claim, epoch int64, previous tenure.Outcome) tenure.Outcome {
	p, log := k.p, k.log.With(zap.Int64("epoch", epoch))
	log.Info("claimed the partition")
	p.metrics.Claimed(k.partition)

	config := tenure.Config{
		Settings: k.settings, Partition: k.partition, Epoch: epoch,
		Lease: k.member, Confirm: claim.Confirm, Previous: previous, Logger: log,
	}
	if weight := p.options.Balance.Weight; weight != nil {
		config.Weigh = func(events []*broker.Event) { k.weights.weigh(events, weight) }
	}
	client, control := partitionclient.Open(k.ctx, config)
	k.post(func(s *kept) { s.control, s.lastErr, s.progress.began = control, nil, time.Now() })

	select {
	case <-control.Ready():
	case <-control.Done():
	}
	started := retry.Closed(control.Ready())
	if started {
		claim.SetRepeat(records.Repeat{})
		p.queue.push(issued{client, control})
	}
	<-control.Done()

	outcome := control.Outcome()
	p.known.note(outcome.Checkpoint)
	if started {
		claim.SetRepeat(outcome.Repeat)
	}
	k.post(func(s *kept) { s.progress.ended(outcome) })
	reason := endReason(outcome.Reason)
	p.metrics.TenureEnded(reason)
	log.Info("the tenure ended", zap.String("reason", reason), zap.Int64("checkpoint", outcome.Checkpoint.SequenceNumber))
	if outcome.Unsaved != nil && p.life.Err() != nil {
		p.board.post(func(n *notes) { n.unsaved = append(n.unsaved, outcome.Unsaved) })
	}
	return outcome
}

// refresh rewrites the ownership for official processors to see, and when its trouble changes.
func (k *keeper) refresh(ctx context.Context, claim *ownership.Claim) {
	interval, heeded := k.p.timings.OwnershipRefresh, k.read().meter.load
	next := k.p.timings.RefreshStagger(k.partition)
	for wait := interval; retry.SleepOrWake(ctx, wait, k.troubled); next = interval {
		load := k.annotate(claim)
		// A refresh is not abandoned in flight, so that the release has its ETag.
		owned, err := claim.Refresh(context.WithoutCancel(ctx))
		switch wait = next; {
		case err != nil:
			k.log.Debug("could not refresh the ownership", zap.Error(err))
			wait = min(interval, k.p.timings.Heartbeat)
		case !owned:
			if control := k.read().control; control != nil {
				control.Lose()
			}
			k.stop(partitionclient.ErrOwnershipLost)
			return
		case k.p.options.Balance.ByLoad && shifted(load, heeded):
			heeded = load
			k.p.wake.Raise() // the group may be at rest
		}
	}
}

// annotate returns the load that it gave.
func (k *keeper) annotate(claim *ownership.Claim) float64 {
	s := k.read()
	claim.Annotate(s.trouble.published, s.meter.load, s.heir)
	return s.meter.load
}

// release gives the partition up, and ends the keeper. A stray has no claim.
func (k *keeper) release(claim *ownership.Claim) {
	k.post(func(s *kept) { s.releasedLast = k.p.life.Err() != nil })
	ctx, cancel := releaseContext(k.p.timings)
	defer cancel()
	var err error
	switch {
	case k.member.Alive().Err() != nil: // an expelled member's ownerships are void already
	case claim == nil:
		err = k.member.ReleaseStray(ctx, k.partition)
	default:
		err = claim.Release(ctx)
	}
	if err != nil {
		k.fail("could not release the partition; it is free once this member is gone, or at the next try", err)
	}
	k.finish(err != nil)
}

// releaseContext is short, and independent of every caller's context.
func releaseContext(t timing.Timings) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), t.Release())
}

// finish lets the loop forget the keeper. After a failure it first waits, so that
// the next attempt does not follow at once.
func (k *keeper) finish(broken bool) {
	final := ended
	if broken {
		final = failed
		retry.Sleep(k.p.life, k.p.timings.Retry())
	}
	k.stop(partitionclient.ErrClosed)
	k.post(func(s *kept) { s.phase = final })
	// The loop already polls during a handoff, and a look for each release would
	// list a large group many times over.
	if !errors.Is(context.Cause(k.ctx), partitionclient.ErrHandedOver) {
		k.p.wake.Raise()
	}
}

func endReason(err error) string {
	switch {
	case errors.Is(err, partitionclient.ErrSuspended):
		return "suspended"
	case errors.Is(err, partitionclient.ErrHandedOver):
		return "handoff"
	case errors.Is(err, partitionclient.ErrShutdown):
		return "shutdown"
	case errors.Is(err, partitionclient.ErrOwnershipLost):
		return "lost"
	case isRefusal(err):
		return "failed"
	}
	return "closed"
}
