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
	// unsaved has its attempts at positions that the checkpoint has not reached, oldest
	// first. One that the store serves counts too: it can conflict with an earlier write
	// that landed late, and reading that back uses up the owner's patience as a refusal does.
	unsaved []attempt
	// refused says that the store failed the latest of them, or the read after it.
	refused bool
	// slowSave is when a checkpoint was last saved that had taken half the drain timeout.
	slowSave time.Time
}

// attempt is a request to write a checkpoint.
type attempt struct {
	sequence int64
	at       time.Time
}

func (c *claim) saved(sequence int64, drainTimeout time.Duration) {
	if len(c.unsaved) > 0 && time.Since(c.unsaved[0].at) >= drainTimeout/2 {
		c.slowSave = time.Now()
	}
	c.unsaved = slices.DeleteFunc(c.unsaved, func(a attempt) bool { return a.sequence <= sequence })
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
	kind, partition := call.Record()
	if kind != "checkpoint" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.history(partition)
	if t := h.tenures[call.number("epoch")]; t != nil && t.machine == call.Machine && call.Operation == Put {
		t.checkNotStopped("wrote a checkpoint")
	}
	if c := h.claims[call.number("epoch")]; c != nil && call.Operation == Put {
		c.unsaved, c.refused = append(c.unsaved, attempt{call.number("sequencenumber"), time.Now()}), !served
	}
	if c := h.claims[h.epoch]; c != nil && call.Operation == Get && !served && l.members[c.owner] == call.Machine {
		c.refused = true
	}
}

func (t *Tenure) claim() claim {
	if c := t.ledger.history(t.partition).claims[t.epoch]; c != nil {
		return *c
	}
	return claim{}
}

// mayRepeat reports one of the causes that docs/guarantees.md allows.
func (t *Tenure) mayRepeat(sequence int64) bool {
	c := t.claim()
	unsaved := c.refused && len(c.unsaved) > 0 && c.released.Sub(c.unsaved[0].at) >= savePatience
	return t.cutShort() || unsaved || t.refused || t.tooLate(sequence) || t.sink.forfeits(sequence)
}

// cutShort reports a drain timeout, or that the tenure was ended from outside.
// Ordinary work in hand takes under half the drain timeout, so a timeout shows as
// one call that held the tenure up for the other half, shortly before the end. A sink
// is not flushed until its last flush is saved, so there a slow store can be that call.
func (t *Tenure) cutShort() bool {
	l, c := t.ledger, t.claim()
	struck := func(who string) bool {
		since, excused := l.excused[who]
		return excused && (c.released.IsZero() || !c.released.Before(since))
	}
	timedOut := !t.stalled.IsZero() && t.ended.Sub(t.stalled) <= l.drainTimeout
	flushedLate := t.endedInCall && t.ended.Sub(c.slowSave) <= l.drainTimeout
	return timedOut || flushedLate || c.stolen || struck(t.machine) || struck(c.owner)
}
