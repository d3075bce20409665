package ownership

import (
	"context"
	"time"
)

// lease says whether the member may deliver. It is guarded by member.mu.
type lease struct {
	ends   time.Time
	joined time.Time
	// streak counts the unbroken runs of heartbeats. A listing that began before the heartbeats
	// resumed may miss a takeover, so only one within the current streak can end a pause.
	streak int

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

// The exported methods make a member a tenure.Lease, which documents them.

// Valid reads the clock, so it is false for a process that has just woken from a freeze.
func (m *member) Valid() bool {
	return int64(time.Since(m.born)) < m.deliverUntil.Load()
}

func (m *member) Alive() context.Context { return m.alive }

func (m *member) Yields() bool { return m.yields.Load() }

func (m *member) Term() (context.Context, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauseIfLapsed()
	return m.lease.term, m.lease.resumed
}

// resume lets delivery go on after the caller has checked its ownerships against
// view. It does nothing if the lease has lapsed since the listing began.
func (m *member) resume(view groupView) {
	if m.beginTerm(view) {
		m.log.Info("the lease is back; delivery resumes")
	}
}

// beginTerm reports whether it ended a pause that followed an earlier term.
func (m *member) beginTerm(view groupView) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lease.term.Err() == nil || view.streak != m.currentStreak() || view.streak == 0 {
		return false
	}
	m.lease.term, m.lease.endTerm = context.WithCancel(context.Background())
	m.lease.timer = time.AfterFunc(time.Until(m.lease.ends), m.warnIfLapsed)
	m.deliverUntil.Store(int64(m.lease.ends.Sub(m.born)))
	close(m.lease.resumed)
	return m.joined.Swap(true)
}

// currentStreak is zero while the lease is not valid.
func (m *member) currentStreak() int {
	if !time.Now().Before(m.lease.ends) {
		return 0
	}
	return m.lease.streak
}

// renewed extends the lease for a heartbeat sent at the given time.
func (m *member) renewed(sent time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pauseIfLapsed()
	if m.currentStreak() == 0 {
		if m.lease.streak++; m.lease.streak == 1 {
			m.lease.joined = time.Now()
		} else {
			m.outage.note(m.lease.ends.Add(-m.timings.Lease), time.Now(), m.timings)
		}
		m.wake.Raise()
	}
	if m.beatErr != nil {
		m.beatErr = nil
		m.wake.Raise()
	}
	// Peers count a whole lease from when the heartbeat landed. Counting a tenth less from when it
	// was sent pauses this member before any of them takes over.
	m.lease.ends = sent.Add(m.timings.Lease - m.timings.Lease/10)
	if m.lease.term.Err() == nil {
		m.deliverUntil.Store(int64(m.lease.ends.Sub(m.born)))
		m.lease.timer.Reset(time.Until(m.lease.ends))
	}
}

// pauseIfLapsed leaves the warning to the timer. Its callers hold locks, and a logger that
// blocked under those would hang Status and the probes, which are there to report it.
func (m *member) pauseIfLapsed() {
	if m.lease.term.Err() == nil && !m.Valid() {
		m.pause()
		m.lease.unlogged = true
		m.lease.timer.Reset(0)
	}
}

// warnIfLapsed runs on the lease's timer.
func (m *member) warnIfLapsed() {
	m.mu.Lock()
	m.pauseIfLapsed()
	lapsed := m.lease.unlogged
	m.lease.unlogged = false
	m.mu.Unlock()
	if lapsed {
		m.log.Warn("the lease ran out; delivery is paused until the checkpoint store answers")
	}
}

func (m *member) pause() {
	if m.lease.term.Err() != nil {
		return
	}
	m.deliverUntil.Store(0)
	m.lease.timer.Stop()
	m.lease.endTerm()
	m.lease.resumed = make(chan struct{})
}

func (m *member) patience() patience {
	m.mu.Lock()
	defer m.mu.Unlock()
	return patience{until: m.outage.patientUntil(m.lease.joined, m.timings), sound: m.beatErr == nil && m.currentStreak() != 0}
}
