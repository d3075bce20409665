package timing

import "time"

// Finish is how much of the drain timeout a handler's work in hand should need. The
// rest is for OnEnd, and for calls that are slower than expected. 7.5 s.
func (t Timings) Finish() time.Duration { return t.DrainTimeout / 2 }

// LastAttempt is the time between attempts at a held event after delivery has
// stopped, which bounds them to fifteen. 500 ms.
func (t Timings) LastAttempt() time.Duration { return t.Finish() / 15 }

// Commit is the deadline of a handler's commit, which may run deferred checks or wait for
// a standby. One that takes longer is a stall, and probably on a dead connection. 30 s.
func (t Timings) Commit() time.Duration { return t.Stall() }
