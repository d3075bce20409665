package simulation

import (
	"fmt"
	"time"
)

// Buffers records the OnStart of an application that flushes in OnEnd.
func (t *Tenure) Buffers() {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.history(t.partition).tenures {
		if other.machine == t.machine && other.buffers && other.flushEnded.IsZero() {
			l.violate(Unflushed, fmt.Sprintf("%s started before the end of epoch %d", t, other.epoch))
		}
	}
	t.buffers = true
}

// Flush records the start of OnEnd, and returns the function that records its result.
func (t *Tenure) Flush() (end func(flushed bool)) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	t.flushBegan = time.Now()
	return func(flushed bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		t.flushEnded, t.flushFailed = time.Now(), !flushed
	}
}

// Requested takes a call as it is made. From the start of OnEnd until it succeeds,
// the checkpoint must stay where the timer left it. Leave out the calls of a machine
// with faults, which may be a save of the timer's that is being repeated.
func (l *Ledger) Requested(call Call) {
	if !call.Is(Put, "checkpoint") {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, partition := call.Record()
	h := l.history(partition)
	t := h.tenures[call.number("epoch")]
	if t == nil || t.flushBegan.IsZero() || call.number("sequencenumber") <= h.checkpoint || h.meddled.After(t.flushBegan.Add(-l.drainTimeout)) {
		return
	}
	if t.flushBegan.Before(time.Now()) && (t.flushEnded.IsZero() || t.flushFailed) {
		l.violate(Unflushed, fmt.Sprintf("%s saved events that OnEnd had not flushed", t))
	}
}

func (t *Tenure) checkFlush() {
	released := t.claim().released
	if t.buffers && !released.IsZero() && (t.flushEnded.IsZero() || released.Before(t.flushEnded)) && !t.cutShort() {
		t.ledger.violate(Unflushed, fmt.Sprintf("%s was released before OnEnd returned", t))
	}
}
