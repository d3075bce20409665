package processor

import (
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/tenure"
)

// progress judges one partition by the outcome alone: events wait, and it does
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

func (p *progress) ended(outcome tenure.Outcome) {
	if p.unmarked++; outcome.Progressed {
		p.unmarked = 0
	}
}

func (p *progress) relapsed() bool { return p.unmarked > 1 }

// judge says whether the partition has moved since it was last observed, and
// whether it has reason to.
//
// A handler's marks follow its work. Other applications may mark as seldom as they
// like, so delivery counts too, unless short tenures keep delivering the same events.
func (p *progress) judge(s tenure.Status, limit time.Duration, now time.Time) (moved, waiting bool) {
	if p.relapsed() && (now.Sub(p.began) < limit || s.State == tenure.Stopping) {
		return s.Marked > p.marked, !s.Taken || s.End.At.IsZero() || s.Undelivered || s.InHand
	}
	moved, waiting = s.Marked != p.marked, !s.Taken || s.Undelivered
	if s.Handler != nil {
		return moved, waiting || s.InHand
	}
	return moved || s.Delivered.SequenceNumber != p.delivered, waiting
}

// observe takes the partition's status, and notes whether it is stalled. A start
// may have to wait for a round of requests, one for each of the hub's partitions.
func (p *progress) observe(s tenure.Status, limit, round time.Duration, now time.Time) {
	moved, waiting := p.judge(s, limit, now)
	if moved {
		p.marked, p.delivered = s.Marked, s.Delivered.SequenceNumber
	}
	// A pause is the whole instance's, and is reported as that.
	if moved || !waiting || s.State == tenure.Paused {
		p.since = now
	}
	if s.Handler != nil {
		limit += s.Handler.BatchWait
	} else if s.State == tenure.Starting && s.Healthy {
		limit += round
	}
	p.stalled = now.Sub(p.since) >= limit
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

// judged returns the status with a stall in it, unless the partition has just moved.
func (p *progress) judged(s tenure.Status, limit time.Duration, now time.Time) tenure.Status {
	if moved, waiting := p.judge(s, limit, now); p.stalled && !moved && waiting {
		state, why := p.explain(s)
		if s.State, s.Healthy = state, false; s.LastError == nil {
			s.LastError = errors.New(why)
		}
	}
	return s
}
