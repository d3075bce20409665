package processor

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

type phase int

const (
	claiming phase = iota
	holdingClaim
	ended
	failed // ended because the store failed
)

// holding is one partition from claim to release, run by one goroutine. It has
// one tenure after another if the application closes its clients.
type holding struct {
	loop      *loop
	partition string
	log       *zap.Logger
	ctx       context.Context // ends with the reason to give the partition up
	stop      context.CancelCauseFunc
	done      chan struct{} // closed when the goroutine has returned
	// releasedLast says that a release began after the processor stopped. Others
	// read it only after done.
	releasedLast bool

	mu       sync.Mutex
	current  phase
	control  tenure.Control // of the latest tenure
	lastErr  error          // between tenures
	progress progress
}

func newHolding(l *loop, partition string) *holding {
	h := &holding{
		loop: l, partition: partition, done: make(chan struct{}),
		progress: progress{marked: -1, delivered: -1, since: time.Now()},
		log:      l.log.With(zap.String("owner", l.member.ID()), zap.String("partition", partition)),
	}
	h.ctx, h.stop = context.WithCancelCause(l.life)
	return h
}

func (h *holding) stopping() bool { return h.ctx.Err() != nil }

func (h *holding) phase() phase {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current
}

func (h *holding) doubt() {
	h.mu.Lock()
	control := h.control
	h.mu.Unlock()
	if control != nil {
		control.Doubt()
	}
}

// finish lets the loop forget the holding. After a failure it first waits, so that
// the next attempt does not follow at once.
func (h *holding) finish(err error) {
	final := ended
	if err != nil {
		final = failed
		h.setErr(err)
		retry.Sleep(h.loop.life, h.loop.timings.Retry())
	}
	h.stop(partitionclient.ErrClosed)
	h.mu.Lock()
	h.current = final
	h.mu.Unlock()
	// The loop already polls during a handoff, and a look for each release would
	// list a large group many times over.
	if !errors.Is(context.Cause(h.ctx), partitionclient.ErrHandedOver) {
		h.loop.wake.Raise()
	}
}

func (h *holding) setErr(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastErr = err
}

// hold claims the partition, serves it and releases it.
func (h *holding) hold(p ownership.Partition) {
	claim, epoch, err := h.loop.member.Claim(h.ctx, p)
	if claim == nil {
		if h.stopping() {
			h.releaseStray() // the claim may have landed
			return
		}
		if err != nil {
			h.loop.spacing.Warn(h.log, h.partition, "could not claim the partition; retrying", zap.Error(err))
		}
		h.finish(err)
		return
	}
	h.mu.Lock()
	h.current = holdingClaim
	h.mu.Unlock()

	timings := h.loop.timings
	backoff := retry.Backoff{First: timings.Retry() / 10, Max: timings.Lease}
	var outcome tenure.Outcome
	for epoch != 0 && !h.stopping() {
		began := time.Now()
		if outcome = h.serve(claim, epoch, outcome); !errors.Is(outcome.Reason, partitionclient.ErrClosed) {
			break
		}
		if outcome.Progressed || time.Since(began) > timings.Lease {
			backoff.Reset()
		}
		epoch = h.renew(claim, &backoff)
	}
	h.stop(partitionclient.ErrClosed)
	h.release(claim.Release)
}

// renew waits out the backoff and returns the next tenure's epoch, or zero if
// there is to be none.
func (h *holding) renew(claim *ownership.Claim, backoff *retry.Backoff) int64 {
	for backoff.Wait(h.ctx) {
		epoch, err := claim.Renew(h.ctx)
		if err == nil || h.stopping() {
			return epoch
		}
		h.setErr(err)
		h.loop.spacing.Warn(h.log, h.partition, "could not begin a new tenure; retrying", zap.Error(err))
	}
	return 0
}

// serve runs one tenure to its end, and keeps the ownership fresh meanwhile.
func (h *holding) serve(claim *ownership.Claim, epoch int64, previous tenure.Outcome) tenure.Outcome {
	p := h.loop.Processor
	log := h.log.With(zap.Int64("epoch", epoch))
	log.Info("claimed the partition")
	p.metrics.Claimed(h.partition)

	client, control := partitionclient.Open(h.ctx, tenure.Config{
		Settings: h.loop.settings, Partition: h.partition, Epoch: epoch,
		Lease: h.loop.member, Confirm: claim.Confirm, Previous: previous, Logger: log,
	})
	h.mu.Lock()
	h.control, h.lastErr, h.progress.began = control, nil, time.Now()
	h.mu.Unlock()

	var refresher sync.WaitGroup
	refreshing, stopRefreshing := context.WithCancel(context.Background())
	refresher.Go(func() { h.refresh(refreshing, claim, control) })
	select {
	case <-control.Ready():
	case <-control.Done():
	}
	if retry.Closed(control.Ready()) {
		p.queue.push(issued{client, control})
	}
	<-control.Done()
	stopRefreshing()
	refresher.Wait()

	outcome := control.Outcome()
	h.mu.Lock()
	if h.progress.unmarked++; outcome.Progressed {
		h.progress.unmarked = 0
	}
	h.mu.Unlock()
	reason := endReason(outcome.Reason)
	p.metrics.TenureEnded(reason)
	log.Info("the tenure ended", zap.String("reason", reason), zap.Int64("checkpoint", outcome.Checkpoint.SequenceNumber))
	if outcome.Unsaved != nil && p.life.Err() != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unsaved = append(p.unsaved, outcome.Unsaved)
	}
	return outcome
}

func (h *holding) refresh(ctx context.Context, claim *ownership.Claim, control tenure.Control) {
	interval := h.loop.timings.OwnershipRefresh
	for wait := interval; retry.Sleep(ctx, wait); {
		// A refresh is not abandoned in flight, so that the release has its ETag.
		owned, err := claim.Refresh(context.WithoutCancel(ctx))
		wait = interval
		if err != nil {
			h.log.Debug("could not refresh the ownership", zap.Error(err))
			wait = min(interval, h.loop.timings.Heartbeat)
		} else if !owned {
			control.Lose()
			return
		}
	}
}

func (h *holding) releaseStray() {
	h.release(func(ctx context.Context) error { return h.loop.member.ReleaseStray(ctx, h.partition) })
}

func (h *holding) release(release func(context.Context) error) {
	h.releasedLast = h.loop.life.Err() != nil
	var err error
	// An expelled member's ownerships are void already.
	if h.loop.member.Alive().Err() == nil {
		ctx, cancel := h.loop.releaseContext()
		defer cancel()
		if err = release(ctx); err != nil {
			h.loop.spacing.Warn(h.log, h.partition, "could not release the partition; it is free once this member is gone, or at the next try", zap.Error(err))
		}
	}
	h.finish(err)
}

func endReason(err error) string {
	switch {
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
