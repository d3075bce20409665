package processor

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
)

// progress judges one held partition by the outcome alone: events wait, and it does
// not move. It spans tenures, and knows nothing of why.
type progress struct {
	// unmarked counts the latest tenures that ended without a mark, and began is when
	// the current one began.
	unmarked int
	began    time.Time

	marked, delivered int64
	since             time.Time // when it last moved, or had no reason to
	stalled           bool
}

func (p *progress) relapsed() bool { return p.unmarked > 1 }

// judge says whether the partition has moved since it was last observed, and
// whether it has reason to.
//
// A handler's marks follow its work. Other applications may mark as seldom as they
// like, so delivery counts too, unless short tenures keep delivering the same events.
func (p *progress) judge(s tenure.Status, limit time.Duration) (moved, waiting bool) {
	if p.relapsed() && (time.Since(p.began) < limit || s.State == tenure.Stopping) {
		return s.Marked > p.marked, !s.Taken || !s.Probed || s.Undelivered || s.InHand
	}
	moved, waiting = s.Marked != p.marked, !s.Taken || s.Undelivered
	if s.Handler != nil {
		return moved, waiting || s.InHand
	}
	return moved || s.Delivered.SequenceNumber != p.delivered, waiting
}

// observe takes the partition's status, and reports whether it is stalled. A start
// may have to wait for a round of requests, one for each of the hub's partitions.
func (p *progress) observe(s tenure.Status, limit, round time.Duration) bool {
	moved, waiting := p.judge(s, limit)
	if moved {
		p.marked, p.delivered = s.Marked, s.Delivered.SequenceNumber
	}
	// A pause is the whole instance's, and is reported as that.
	if moved || !waiting || s.State == tenure.Paused {
		p.since = time.Now()
	}
	if s.Handler != nil {
		limit += s.Handler.BatchWait
	} else if s.State == tenure.Starting && s.Healthy {
		limit += round
	}
	p.stalled = time.Since(p.since) >= limit
	return p.stalled
}

// explain returns the state of a stalled partition, and what to tell the operator.
func (p *progress) explain(s tenure.Status) (tenure.State, string) {
	receiving := s.State == tenure.Receiving
	switch {
	case !s.Healthy:
		return s.State, "events are waiting, but the partition is not moving"
	case receiving && !s.Taken:
		return tenure.Unread, "the partition is claimed, but the application has not called NextPartitionClient for it"
	case s.Handler != nil && s.InHand:
		return tenure.Unread, "the handler has not finished an event for a long time"
	case p.relapsed() && s.Handler == nil:
		return tenure.Stalled, "the application keeps closing its client without marking an event"
	case receiving && s.Buffered:
		return tenure.Unread, "events are waiting, but the application has stopped receiving them"
	}
	return tenure.Stalled, "events are waiting, but the partition is not moving"
}

// watchProgress observes every holding until the processor stops. It is apart from
// the loop and the tenures, so that it goes on whichever of them is stuck.
func (p *Processor) watchProgress() {
	timings := p.timings
	aside := retry.Backoff{First: timings.FirstWait(), Max: timings.LongestWait()}
	spacing := &retry.Spacing{First: timings.Stall()}
	var cutOffSince, lastCutOff time.Time
	var wait time.Duration
	// Until a partition has been read, there is patience only for one more call,
	// and after standing aside only for a retry.
	patience := timings.Call() + 2*timings.Retry()
	for retry.Sleep(p.life, min(timings.Probe/2, timings.Retry())) {
		cutOff, working := p.observeHoldings(spacing)
		_, health := p.broker.Known()
		p.mu.Lock()
		looked, trouble := p.looped, p.lastErr
		p.mu.Unlock()
		// An outage of a whole service is no reason to stand aside.
		if cutOff = cutOff && !working && health.Err == nil; !cutOff || trouble != nil || cutOffSince.IsZero() {
			cutOffSince = time.Now()
		}
		was := p.standsAside()
		if working {
			aside.Reset()
			patience = timings.Lease
			p.asideUntil.Store(nil)
		} else if time.Since(cutOffSince) >= patience && looked.After(cutOffSince) {
			if !was {
				wait, patience = aside.Next(), 2*timings.Retry()
				p.log.Error("none of this instance's partitions can be read; peers that can will take them", zap.Duration("for", wait))
			}
			p.asideUntil.Store(new(time.Now().Add(wait)))
		}
		if cutOff {
			lastCutOff = time.Now()
		}
		// Peers that had the same trouble get their turn to reattach.
		if p.cutOff.Store(time.Since(lastCutOff) < 2*timings.Call()); was != p.standsAside() {
			p.wake.Raise()
		}
	}
}

// observeHoldings reports the stalled partitions. It returns whether any has
// trouble that may be this instance's own, and whether any has a working link.
func (p *Processor) observeHoldings(spacing *retry.Spacing) (cutOff, working bool) {
	p.mu.Lock()
	holdings := slices.Collect(maps.Values(p.holdings))
	p.mu.Unlock()
	hub, _ := p.broker.Known()
	round := hub.ProbeRound()
	for _, h := range holdings {
		s := h.tenureStatus()
		cutOff, working = cutOff || s.CutOff, working || s.State == tenure.Receiving || s.State == tenure.Held
		h.mu.Lock()
		stalled, since := h.progress.observe(s, p.timings.Stall(), round), h.progress.since
		state, message := h.progress.explain(s)
		h.mu.Unlock()
		if stalled && spacing.Due(h.partition) {
			h.log.Warn(message, zap.String("state", string(state)), zap.Int64("sequence", s.Marked+1),
				zap.Duration("for", time.Since(since).Round(time.Second)), zap.Error(s.LastError))
		}
	}
	return cutOff, working
}

// standsAside reports whether this instance has lately failed to read any partition.
func (p *Processor) standsAside() bool {
	until := p.asideUntil.Load()
	return until != nil && time.Now().Before(*until)
}

// watchUnowned reports the partitions that nobody has read for too long.
func (l *loop) watchUnowned(view ownership.View) {
	since := map[string]time.Time{}
	var overdue []string
	for _, p := range view.Partitions {
		if !p.Neglected {
			continue
		}
		first, seen := l.unownedSince[p.ID]
		if !seen {
			first = time.Now()
		}
		if since[p.ID] = first; time.Since(first) >= l.timings.Lease+l.timings.Heartbeat {
			overdue = append(overdue, p.ID)
		}
	}
	l.unownedSince = since
	l.mu.Lock()
	l.unowned = overdue
	l.mu.Unlock()
	if len(overdue) > 0 && l.spacing.Due("unowned") {
		l.log.Warn("partitions have no live owner", zap.Int("count", len(overdue)), zap.Strings("partitions", overdue[:min(len(overdue), 32)]))
	}
}
