package tenure

import (
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

const (
	// maxUnused is the most sequence numbers at a partition's end that are believed
	// to have no event, as with the commit markers of Kafka transactions.
	maxUnused = 64
	// maxDoublings bounds the patience with a silent link.
	maxDoublings = 5
	// failedProbes is how many probes may fail in a row before that is reported.
	failedProbes = 3
)

// linkSettle is how long a link must last to count as sound when no event shows it: 1 s by default.
func linkSettle(t timing.Timings) time.Duration { return t.Retry() }

// linkQuiet is how long a working link may take over an event that a probe has found: 5 s.
// Links are checked as often, so that the verdict comes before the next probe.
func linkQuiet(t timing.Timings) time.Duration { return t.Probe / 2 }

// firstEventWait is how long a new link may take over its first event, as a throttled one does: 20 s.
func firstEventWait(t timing.Timings) time.Duration { return 2 * t.Probe }

// health is what a tenure knows of its link. Its methods take no lock and do no I/O.
type health struct {
	// Of the current link. Each time is zero until it has happened.
	opened, firstEvent time.Time
	level              int64

	everOpened bool
	// fenceUntil keeps the epoch as the owner level although the group yields.
	fenceUntil time.Time

	silence silence
	// replay asks the next link to start one event early.
	replay bool

	failedProbes    int // failures in a row
	unprobedAt      int64
	unprobedSince   time.Time // since when unprobedAt has been the last event received
	unprobedReopens int

	trouble error // with the start or the link
	// cutOff says that another instance might not have that trouble.
	cutOff bool
}

// silence is a stretch in which the partition's end lies beyond what was received.
// The link may be mute or slow, or there may be no event to bring. So it is
// reopened one event earlier: a link that replays that event and then brings
// nothing has shown that it works, and that nothing waits.
type silence struct {
	since    time.Time // zero if there is none
	received int64     // when it began
	awaited  int64     // the partition's end then
	reopens  int
}

func (h *health) noteOpen(now time.Time) { h.opened, h.everOpened = now, true }

// noteClosed reports whether the link had stayed attached for a while.
func (h *health) noteClosed(t timing.Timings, now time.Time) (lasted bool) {
	lasted = h.openFor(linkSettle(t), now)
	h.opened, h.firstEvent = time.Time{}, time.Time{}
	return lasted
}

func (h *health) openFor(d time.Duration, now time.Time) bool {
	return !h.opened.IsZero() && now.Sub(h.opened) >= d
}

// noteProbe begins or ends a silence.
func (h *health) noteProbe(p positions, now time.Time) {
	h.failedProbes = 0
	if received := p.received.SequenceNumber; p.backlog() == 0 || p.backedUp {
		h.silence = silence{}
		if errors.Is(h.trouble, errMute) {
			h.trouble = nil
		}
	} else if h.silence.since.IsZero() || h.silence.received != received {
		h.silence = silence{since: now, received: received, awaited: p.end.Last}
	}
}

// checkSilence judges a silence that has lasted: numbers are unused, or there is a
// reason to drop the link. Time spent waiting to attach does not count, and the
// patience doubles each time that reopening does not help. While links take turns at a
// busy hub, the silence must also outlast two of those.
func (h *health) checkSilence(p *positions, t timing.Timings, turn time.Duration, now time.Time) (drop error) {
	s := &h.silence
	if s.received != p.received.SequenceNumber || p.backedUp {
		*s = silence{}
	}
	doublings := min(s.reopens, maxDoublings)
	from, patience := h.opened, firstEventWait(t)<<doublings
	if !h.firstEvent.IsZero() {
		from, patience = h.firstEvent, linkQuiet(t)<<max(0, doublings-1)
	}
	least := linkQuiet(t) + 2*turn
	if s.since.IsZero() || h.opened.IsZero() || now.Sub(s.since) < least || now.Sub(from) < patience+2*turn {
		return nil
	}
	missing := s.awaited - max(s.received, p.end.First-1)
	noReplay := s.received < p.end.First
	if s.received < 0 && p.received.Offset != "" {
		missing, noReplay = 1, false // unknown, until a replay shows the sequence number
	}
	if s.reopens > 0 && (!h.firstEvent.IsZero() && missing <= maxUnused || noReplay && missing == 1) {
		p.unused = records.Unused{After: s.received, Through: s.awaited}
		h.trouble, *s = nil, silence{}
		return nil
	}
	s.reopens++
	if h.replay = !noReplay; s.reopens > 1 || missing > maxUnused {
		return errMute
	}
	return errReopen
}

// noteFailedProbe takes a failed probe, and reports whether they keep failing. A mute link
// then looks like an idle one, so one that has brought nothing meanwhile is reopened.
func (h *health) noteFailedProbe(p positions, t timing.Timings, now time.Time) (persistent bool, drop error) {
	if h.failedProbes++; h.failedProbes == 1 || p.received.SequenceNumber != h.unprobedAt {
		h.unprobedAt, h.unprobedSince, h.unprobedReopens = p.received.SequenceNumber, now, 0
	}
	persistent = h.failedProbes >= failedProbes
	patience := firstEventWait(t) << min(h.unprobedReopens, maxDoublings)
	if persistent && !p.backedUp && h.openFor(patience, now) && now.Sub(h.unprobedSince) >= patience {
		h.unprobedReopens++
		drop = errReopen
	}
	return persistent, drop
}
