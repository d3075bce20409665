package timing

import (
	"math"
	"strconv"
	"time"
)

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

// Renewal is how soon a healthy member's next heartbeat shows, with one retry. 6 s.
func (t Timings) Renewal() time.Duration { return t.Heartbeat + t.Retry() }

// Probation is the longest that a newcomer waits for a suspect to renew or be expelled. 30 s.
func (t Timings) Probation() time.Duration { return 2 * t.Lease }

// Infancy is the age at expulsion of a member that hardly lived: one lease of it was spent dead. 45 s.
func (t Timings) Infancy() time.Duration { return 3 * t.Lease }

// Idle is how long a peer may leave partitions free that it is owed. It looks at least
// twice in its lease, and needs a look, a claim and a heartbeat. 7.5 s and more.
func (t Timings) Idle(lease, look time.Duration) time.Duration { return max(lease, t.Lease)/2 + 3*look }

// Calm is how long after its own trouble with the hub a member takes nothing from peers.
// They may have had the same, and get two calls to recover. 10 s.
func (t Timings) Calm() time.Duration { return 2 * t.Call() }

// UnprovenPatience is how long an instance that has read nothing yet may fail at all its
// partitions: one call and two retries. One that has read gets a lease. 7 s.
func (t Timings) UnprovenPatience() time.Duration { return t.Call() + t.RelapsePatience() }

// RelapsePatience is the same for one that has stood aside already. 2 s.
func (t Timings) RelapsePatience() time.Duration { return 2 * t.Retry() }

// Unowned is how long a partition may lack a live owner: time to expel one and to look. 20 s.
func (t Timings) Unowned() time.Duration { return t.Lease + t.Heartbeat }

// Poll is how soon to look again while partitions move. It stretches above 400 partitions,
// so that the bytes listed each second stop growing with the hub, and once nothing has
// changed for a lease.
func (t Timings) Poll(partitions int, unchanged time.Duration) time.Duration {
	return t.HandoffPoll*time.Duration(max(partitions, 400))/400 + max(0, unchanged-t.Lease)/10
}

// TurnGap is the least time between two looks. It merges the wake-ups of keepers that end together. 25 ms.
func (t Timings) TurnGap() time.Duration { return t.HandoffPoll / 10 }

// FirstRetry starts the backoff at start, when a service may be a moment late. 200 ms.
func (t Timings) FirstRetry() time.Duration { return t.Retry() / 5 }

// FirstRenewal starts the backoff between the tenures of an application that keeps closing clients. 100 ms.
func (t Timings) FirstRenewal() time.Duration { return t.Retry() / 10 }

// Setup is how long after joining a refused link still means a wrong setting. It covers a takeover. 30 s.
func (t Timings) Setup() time.Duration { return 2 * t.Lease }

// Release is the deadline of a release. It is short, since leaving frees the partition too. 3 s.
func (t Timings) Release() time.Duration { return t.Lease / 5 }

// Drain is the longest wait for peers: one may have to join, and then work must finish. 30 s.
func (t Timings) Drain() time.Duration { return t.Lease + t.DrainTimeout }

// Observation is how often progress is judged: more often than a probe or a retry changes it. 1 s.
func (t Timings) Observation() time.Duration { return min(t.Probe/2, t.Retry()) }

// Reminder is the first pause between warnings of one fault. It outlasts the routine that meets it. 10 s.
func (t Timings) Reminder() time.Duration { return max(t.Probe, t.Heartbeat) }

// Overrun is how long a call may go on after its HandlerTimeout before liveness fails: what any work in hand gets. 15 s.
func (t Timings) Overrun() time.Duration { return t.DrainTimeout }

// Stuck is the longest honest turn. Every call has a deadline, and at start the hub may take its own twice. 60 s.
func (t Timings) Stuck() time.Duration { return 2*t.Lease + 30*time.Second }

// Rest is how often a group is listed while nothing changes, in case a hint is lost. 60 s.
func (t Timings) Rest() time.Duration { return 12 * t.Heartbeat }

// HintPoll is how often the hint is read. A read costs a twelfth of a listing. 1.25 s.
func (t Timings) HintPoll() time.Duration { return t.Heartbeat / 4 }

// Forewarning is how long before a neighbour expires its record is read: time to notice,
// to hint, and for the rest to hear that. 3.75 s.
func (t Timings) Forewarning() time.Duration { return 3 * t.HintPoll() }

// LoadSample is the least time between two probes that a rate is taken from. 9 s.
func (t Timings) LoadSample() time.Duration { return t.Probe - t.Probe/10 }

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

// SlowWork is how long work in hand may go without a mark before the wait for it is
// logged. Work that goes on may take longer: see Finish. 3 s.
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

// Uneven is how long loads must stay uneven before partitions move: time for every owner
// to probe and to store what it found. 30 s.
func (t Timings) Uneven() time.Duration { return t.Probe + t.OwnershipRefresh }

// RefreshStagger is the time between an ownership's first two refreshes. It spreads those
// of partitions that were claimed together, so that a resting group soon meets one that an
// official processor has taken. Steps of the golden ratio spread any run of numbers evenly.
func (t Timings) RefreshStagger(partition string) time.Duration {
	n, _ := strconv.Atoi(partition) // a hub numbers its partitions
	_, phase := math.Modf(float64(n) * math.Phi)
	return time.Duration((1 - phase) * float64(t.OwnershipRefresh))
}

// LongestUneven ends the wait for loads that keep shifting, as some do on a large hub. 90 s.
func (t Timings) LongestUneven() time.Duration { return 3 * t.Uneven() }
