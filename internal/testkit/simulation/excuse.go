package simulation

import (
	"slices"
	"time"
)

// savePatience is how long a handoff tries to save its checkpoint at the default
// timings, less a second for the first attempt's way to the store.
const savePatience = 44 * time.Second

// claim is one epoch of a partition's ownership, as the store saw it.
type claim struct {
	owner string
	// released is when its own machine ended it, if it did.
	released time.Time
	// stolen says that an official processor ended it.
	stolen bool
	// refusedSince is when its checkpoints began to fail. That ends when one lands
	// and is answered in time, which served says of the latest.
	refusedSince time.Time
	served       bool
}

// rewind is an official processor's write that moved a checkpoint back.
type rewind struct{ from, to int64 }

func (h *history) rewoundPast(sequence int64) bool {
	return slices.ContainsFunc(h.rewinds, func(r rewind) bool { return r.to < sequence && sequence <= r.from })
}

// Excuse allows repeats from the tenures that a machine has not released, because
// it has crashed.
func (l *Ledger) Excuse(machine string) { l.ExcuseSince(machine, time.Now()) }

// ExcuseSince allows repeats from the tenures that a machine had not released by
// the given time, when it began a shutdown that could not save its checkpoints.
func (l *Ledger) ExcuseSince(machine string, since time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.excuse(machine, since)
}

func (l *Ledger) excuse(who string, since time.Time) {
	if before, excused := l.excused[who]; !excused || since.Before(before) {
		l.excused[who] = since
	}
}

// Served takes a call as it is made, and whether the store will answer it in time.
func (l *Ledger) Served(call Call, served bool) {
	if !call.Is(Put, "checkpoint") {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, partition := call.Record()
	if c := l.history(partition).claims[call.number("epoch")]; c != nil {
		if c.served = served; !served && c.refusedSince.IsZero() {
			c.refusedSince = time.Now()
		}
	}
}

func (t *Tenure) claim() claim {
	if c := t.ledger.history(t.partition).claims[t.epoch]; c != nil {
		return *c
	}
	return claim{}
}

// mayRepeat reports one of the causes that docs/guarantees.md allows.
func (t *Tenure) mayRepeat() bool {
	c := t.claim()
	unsaved := !c.served && !c.refusedSince.IsZero() && c.released.Sub(c.refusedSince) >= savePatience
	return t.cutShort() || unsaved || t.flushFailed || t.refused
}

// cutShort reports a drain timeout, or that the tenure was ended from outside.
// Ordinary work in hand takes under half the drain timeout, so a timeout shows as
// one call that held the tenure up for the other half, shortly before the end.
func (t *Tenure) cutShort() bool {
	l, c := t.ledger, t.claim()
	struck := func(who string) bool {
		since, excused := l.excused[who]
		return excused && (c.released.IsZero() || !c.released.Before(since))
	}
	timedOut := !t.stalled.IsZero() && t.ended.Sub(t.stalled) <= l.drainTimeout
	return timedOut || c.stolen || struck(t.machine) || struck(c.owner)
}
