package processor

import (
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

// aside decides when an instance that can read none of its partitions asks peers to
// take them. It is pure but for its backoff's jitter.
type aside struct {
	// cutOff says that none of its partitions could lately be read.
	cutOff bool
	until  time.Time

	since, last    time.Time // of being cut off
	patience, wait time.Duration
	backoff        retry.Backoff
}

// sighting is one observation of all an instance's partitions.
type sighting struct {
	// cutOff says that one has trouble that may be this instance's own, and working
	// that one has a working link.
	cutOff, working bool
	// An outage of a whole service is no reason to stand aside.
	hubFails, storeFails bool
	looped               time.Time
}

func newAside(t timing.Timings) aside {
	return aside{patience: t.UnprovenPatience(), backoff: retry.Backoff{First: t.FirstWait(), Max: t.LongestWait()}}
}

func (a aside) stands(now time.Time) bool { return now.Before(a.until) }

func (a aside) observe(s sighting, t timing.Timings, now time.Time) aside {
	cutOff := s.cutOff && !s.working && !s.hubFails
	if !cutOff || s.storeFails || a.since.IsZero() {
		a.since = now
	}
	if s.working {
		a.backoff.Reset()
		a.patience, a.until = t.Lease, time.Time{}
	} else if now.Sub(a.since) >= a.patience && s.looped.After(a.since) {
		if !a.stands(now) {
			a.wait, a.patience = a.backoff.Next(), t.RelapsePatience()
		}
		a.until = now.Add(a.wait)
	}
	if cutOff {
		a.last = now
	}
	a.cutOff = now.Sub(a.last) < t.Calm()
	return a
}
