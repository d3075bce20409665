package timing

import "time"

// FirstBackoff is a tenure's first pause after a failure, since most are blips. It
// doubles up to a heartbeat. 50 ms.
func (t Timings) FirstBackoff() time.Duration { return t.Heartbeat / 100 }

// LinkSettle is how long a link must last to count as sound when no event shows it. 1 s.
func (t Timings) LinkSettle() time.Duration { return t.Heartbeat / 5 }

// LinkQuiet is how long a working link may take over an event that a probe has found.
// Links are checked as often, so that the verdict comes before the next probe. 5 s.
func (t Timings) LinkQuiet() time.Duration { return t.Probe / 2 }

// FirstEvent is how long a new link may take over its first event, as a throttled one does. 20 s.
func (t Timings) FirstEvent() time.Duration { return 2 * t.Probe }

// SlowWork is when a wait for work in hand is logged, well before it is given up. 3 s.
func (t Timings) SlowWork() time.Duration { return t.DrainTimeout / 5 }

// HandlerGrace lets a handler that heeds its context return, and hardly delays a release. 250 ms.
func (t Timings) HandlerGrace() time.Duration { return min(250*time.Millisecond, t.DrainTimeout/10) }

// FinalRetry caps the pause between tries at a final checkpoint, for which a peer waits. 500 ms.
func (t Timings) FinalRetry() time.Duration { return t.Heartbeat / 10 }

// HandoffSave is how long a handoff tries to save while the store takes heartbeats.
// It outlasts a lease, so that an outage shows as one first. 45 s.
func (t Timings) HandoffSave() time.Duration { return 3 * t.Lease }

// ShutdownSave is the same for a shutdown. It is under one call, so one that hangs is the last. 2.5 s.
func (t Timings) ShutdownSave() time.Duration { return t.Call() / 2 }
