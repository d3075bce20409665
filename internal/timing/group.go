package timing

import "time"

// Call is the deadline of one store call, so that a lease has room for two tries.
// Trouble that outlasts it is no blip. 5 s.
func (t Timings) Call() time.Duration { return t.Lease / 3 }

// Retry is the pause before a failed call is repeated, well within a heartbeat. 1 s.
func (t Timings) Retry() time.Duration { return t.Heartbeat / 5 }

// Stall is how long events may wait on a partition that does not move before that is
// reported. It outlasts a mute link's repair and a handoff's wait for work. 30 s.
func (t Timings) Stall() time.Duration { return max(3*t.Probe, t.DrainTimeout) }

// FirstWait is how long a member that failed at its share goes without one: twice
// what its failure may have cost. 30 s.
func (t Timings) FirstWait() time.Duration { return 2 * t.Lease }

// LongestWait caps the doubling of FirstWait, so that a mended member is soon back. 5 min.
func (t Timings) LongestWait() time.Duration { return 20 * t.Lease }

// Delivery is how long after sending a heartbeat a member may deliver. Peers count a
// whole lease from when it landed, so the member pauses before anyone takes over. 13.5 s.
func (t Timings) Delivery() time.Duration { return t.Lease - t.Lease/10 }

// LateMargin is what is left of the lease of a member that has missed a heartbeat. 5 s.
func (t Timings) LateMargin() time.Duration { return t.Lease / 3 }

// ForeignSilence is the age of an official processor's ownership that shows a missed round. 40 s.
func (t Timings) ForeignSilence() time.Duration { return t.ForeignExpiry / 3 }

// NewcomerGrace is how long a new member expels nobody: an outage may just have ended. 2 s.
func (t Timings) NewcomerGrace() time.Duration { return min(2*time.Second, t.Call()) }

// OutageGrace is how long a member expels nobody after its own calls failed. Peers
// probably lost the store too, so they get as long again and one call, up to a lease.
func (t Timings) OutageGrace(outage time.Duration) time.Duration {
	return min(t.Lease, outage+t.Call())
}
