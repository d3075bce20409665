package processor

import (
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

// trouble decides what a keeper tells operators about its partition.
type trouble struct {
	published records.Trouble
	since     time.Time // when it was first seen unhealthy; zero while it is not
}

// observe takes a status, and when the partition last moved or had no reason to. It
// reports whether the change is worth a write of its own. A new error text is not: it
// may differ at each attempt, and goes with the next refresh.
func (t *trouble) observe(s tenure.Status, moved time.Time, timings timing.Timings, now time.Time) bool {
	was := t.published
	switch {
	case s.State == tenure.Stopping || s.State == tenure.Paused:
		return false // neither says anything about the partition
	case s.Healthy:
		*t = trouble{}
		return was.State != ""
	case t.since.IsZero():
		t.since = now
	}
	state, since := s.State, t.since
	switch {
	case state == tenure.Starting && was.State == string(tenure.Failed):
		state = tenure.Failed // each tenure meets the same refusal
	case state == tenure.Stalled || state == tenure.Unread:
		since = moved
	case state != tenure.Held && state != tenure.Failed && now.Sub(t.since) < timings.Call():
		return false // a blip
	}
	sequence, err := s.Next, s.LastError
	if state == tenure.Failed {
		sequence = tenure.NoEvent
	} else if state == tenure.Held && s.Hold != nil {
		sequence, err = s.Hold.Sequence, s.Hold.Err
	}
	if state == tenure.Held && was.State == string(state) && was.Sequence != sequence {
		t.since, since = now, now
	}
	t.published = records.Trouble{State: string(state), Sequence: sequence, Since: since, Earlier: s.Next < sequence}
	if s.InHand || s.Buffered {
		t.published.Enqueued = now.Add(-s.LagTime)
	}
	if err != nil {
		t.published.Error = publicLine(err)
	}
	// A partition that moves but cannot save would otherwise write at each observation.
	return was.State != t.published.State || state == tenure.Held && (was.Sequence != sequence || was.Earlier != t.published.Earlier)
}

// publicLine is what the store and the probes' replies may have of an error.
func publicLine(err error) string {
	line, _, _ := strings.Cut(tenure.Public(err), "\n")
	return line
}
