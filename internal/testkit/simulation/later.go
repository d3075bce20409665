package simulation

import (
	"fmt"
	"time"
)

// Attempt is one delivery of an event whose result is given later.
type Attempt struct {
	tenure   *Tenure
	sequence int64
	// over is when the event may come again, and is zero for never.
	over time.Time
}

// Begin records such a delivery. Events come in order, and one comes again only once its
// last attempt has failed or passed its deadline, which is zero for none.
func (t *Tenure) Begin(sequence int64, deadline time.Time) *Attempt {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.checkRight(sequence)
	last := t.attempts[sequence]
	next, retry := t.high < 0 || sequence == t.high+1, last != nil && !last.over.IsZero() && !time.Now().Before(last.over)
	if !next && !retry {
		t.ledger.violate(Disorder, fmt.Sprintf("%s was handed event %d too early or again", t, sequence))
	}
	t.take(sequence)
	t.attempts[sequence] = &Attempt{tenure: t, sequence: sequence, over: deadline}
	return t.attempts[sequence]
}

// Failed records the attempt's failure.
func (a *Attempt) Failed() {
	a.tenure.ledger.mu.Lock()
	defer a.tenure.ledger.mu.Unlock()
	a.over = time.Now()
}

// Succeeded records that the application is done with the event.
func (a *Attempt) Succeeded() {
	t := a.tenure
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	if a.over.IsZero() || time.Now().Before(a.over) {
		a.over = time.Time{}
	} else if !t.finished[a.sequence] {
		t.overdue[a.sequence] = time.Now()
	}
	t.finish(a.sequence)
}

// Diverts records that an event which Begin or a sink was given goes to DeadLetter.
func (t *Tenure) Diverts(sequence int64) {
	t.ledger.mu.Lock()
	defer t.ledger.mu.Unlock()
	t.checkRight(sequence)
}

// tooLate reports a success after both the event's timeout and the end of the tenure. A
// handoff does not wait for that, unless later events have been handed over.
func (t *Tenure) tooLate(sequence int64) bool {
	at, overdue := t.overdue[sequence]
	return overdue && sequence == t.high && !t.ended.IsZero() && !at.Before(t.ended)
}
