package ownership

import (
	"context"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/timing"
)

// lease says whether the member may deliver. It is guarded by Member.mu.
type lease struct {
	ends   time.Time
	joined time.Time
	// run counts unbroken runs of heartbeats. Only a look that lies within the
	// current run can end a pause.
	run int

	term    context.Context // ends at the next pause
	endTerm context.CancelFunc
	timer   *time.Timer
	resumed chan struct{} // closed while delivering
	// unlogged says that the lease has lapsed, and the timer is yet to warn of that.
	unlogged bool
}

func pausedLease() lease {
	term, endTerm := context.WithCancel(context.Background())
	endTerm()
	return lease{term: term, endTerm: endTerm, resumed: make(chan struct{})}
}

// Held reports whether events may be handed out at this instant. It reads the
// clock, so it is false for a process that has just woken from a freeze.
func (m *Member) Held() bool {
	return int64(time.Since(m.born)) < m.deliverUntil.Load()
}

// Joined reports whether delivery has ever been allowed.
func (m *Member) Joined() bool { return m.joined.Load() }

// Term returns a context that ends when delivery pauses, and a channel that is
// closed once delivery may go on. While the member is paused the context has
// already ended; otherwise the channel is already closed.
func (m *Member) Term() (context.Context, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauseIfLapsed()
	return m.lease.term, m.lease.resumed
}

// Resume lets delivery go on after the caller has checked its ownerships against
// view. It does nothing if the lease has lapsed since the look began.
func (m *Member) Resume(view View) {
	if m.beginTerm(view) {
		m.log.Info("the lease is back; delivery resumes")
	}
}

// beginTerm reports whether it ended a pause that followed an earlier term.
func (m *Member) beginTerm(view View) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lease.term.Err() == nil || view.run != m.currentRun() || view.run == 0 {
		return false
	}
	m.lease.term, m.lease.endTerm = context.WithCancel(context.Background())
	m.lease.timer = time.AfterFunc(time.Until(m.lease.ends), m.warnIfLapsed)
	m.deliverUntil.Store(int64(m.lease.ends.Sub(m.born)))
	close(m.lease.resumed)
	return m.joined.Swap(true)
}

// currentRun is zero while the lease is not valid.
func (m *Member) currentRun() int {
	if !time.Now().Before(m.lease.ends) {
		return 0
	}
	return m.lease.run
}

// renewed extends the lease for a heartbeat sent at the given time.
func (m *Member) renewed(sent time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauseIfLapsed()
	if m.currentRun() == 0 {
		if m.lease.run++; m.lease.run == 1 {
			m.lease.joined = time.Now()
		} else {
			m.outage.note(m.lease.ends.Add(-m.timings.Lease), time.Now(), m.timings)
		}
		m.config.Changed.Raise()
	}
	if m.beatErr != nil {
		m.beatErr = nil
		m.config.Changed.Raise()
	}
	m.lease.ends = sent.Add(m.timings.Delivery())
	if m.lease.term.Err() == nil {
		m.deliverUntil.Store(int64(m.lease.ends.Sub(m.born)))
		m.lease.timer.Reset(time.Until(m.lease.ends))
	}
}

// pauseIfLapsed leaves the warning to the timer. Its callers hold locks, and a logger that
// blocked under those would hang Status and the probes, which are there to report it.
func (m *Member) pauseIfLapsed() {
	if m.lease.term.Err() == nil && !m.Held() {
		m.pause()
		m.lease.unlogged = true
		m.lease.timer.Reset(0)
	}
}

// warnIfLapsed runs on the lease's timer.
func (m *Member) warnIfLapsed() {
	m.mu.Lock()
	m.pauseIfLapsed()
	lapsed := m.lease.unlogged
	m.lease.unlogged = false
	m.mu.Unlock()
	if lapsed {
		m.log.Warn("the lease ran out; delivery is paused until the checkpoint store answers")
	}
}

func (m *Member) pause() {
	if m.lease.term.Err() != nil {
		return
	}
	m.deliverUntil.Store(0)
	m.lease.timer.Stop()
	m.lease.endTerm()
	m.lease.resumed = make(chan struct{})
}

// outage is the latest stretch in which this member's own store calls failed.
type outage struct{ from, to time.Time }

func (o *outage) note(from, now time.Time, t timing.Timings) {
	if now.Sub(o.to) > t.Lease || from.Before(o.from) {
		o.from = from
	}
	o.to = now
}

// patientUntil returns the time before which a member expels nobody.
func (o outage) patientUntil(joined time.Time, t timing.Timings) time.Time {
	graces := []time.Time{joined.Add(t.NewcomerGrace()), o.to.Add(t.OutageGrace(o.to.Sub(o.from)))}
	return slices.MaxFunc(graces, time.Time.Compare)
}

func (m *Member) patience() patience {
	m.mu.Lock()
	defer m.mu.Unlock()
	return patience{until: m.outage.patientUntil(m.lease.joined, m.timings), sound: m.beatErr == nil && m.currentRun() != 0}
}
