package processor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/partitionclient"
)

// Status is a processor at one moment.
type Status struct {
	OwnerID string
	Lease   LeaseState
	// Leaving is set from the call of Drain or Shutdown on.
	Leaving bool
	// Impaired is set while the event hub is unreachable.
	Impaired bool
	// LastError is the current trouble with the store or the event hub, or Run's error.
	LastError error
	// Partitions are those that the instance owns, in numeric order.
	Partitions []PartitionStatus
	// Unowned lists the partitions that have had no live owner for a lease and a
	// heartbeat. That need not be this instance's fault, so it does not fail readiness.
	Unowned []string
	// Suspended lists the partitions that an operator has suspended.
	Suspended []string
	// ByLoad is set while the group shares partitions by load.
	ByLoad bool
}

// LeaseState says whether an instance may deliver events.
type LeaseState string

// The states of the lease.
const (
	LeaseJoining LeaseState = "joining" // not yet a member
	LeaseHeld    LeaseState = "held"
	LeasePaused  LeaseState = "paused" // heartbeats fail, and nothing is delivered
	LeaseEnded   LeaseState = "ended"  // the processor has stopped
)

// PartitionStatus is one partition that an instance owns.
type PartitionStatus struct {
	ID    string
	State PartitionState
	// Healthy is false while something keeps the partition from progressing or
	// from saving its progress.
	Healthy bool
	Epoch   int64
	// Delivered is the last event given to the application, or else the start.
	Delivered partitionclient.Position
	// Checkpoint is the last position known to be stored.
	Checkpoint partitionclient.Position
	// Lag counts the events not yet marked processed, as of the latest probe.
	Lag int64
	// LagTime is the age of the oldest of them that is known.
	LagTime time.Duration
	// Load is the rate at which events have lately arrived, a second, times their
	// weight if [Balance] gives one.
	Load float64
	// LastError is the latest failure in this tenure. It stays after recovery.
	LastError error
}

// PartitionState says what a partition is doing.
type PartitionState tenure.State

// The states of a partition.
const (
	// PartitionStarting is being claimed, its start is being found, or its first link
	// is attaching.
	PartitionStarting = PartitionState(tenure.Starting)
	// PartitionReceiving delivers events as they come.
	PartitionReceiving = PartitionState(tenure.Receiving)
	// PartitionRecovering has lost its link and is reattaching.
	PartitionRecovering = PartitionState(tenure.Recovering)
	// PartitionPaused waits for the lease.
	PartitionPaused = PartitionState(tenure.Paused)
	// PartitionUnread waits for the application to take its client or its events,
	// or for a handler that does not return.
	PartitionUnread = PartitionState(tenure.Unread)
	// PartitionStalled has events waiting and does not move, for no other listed reason.
	PartitionStalled = PartitionState(tenure.Stalled)
	// PartitionHeld cannot get past an event that its handler fails.
	PartitionHeld = PartitionState(tenure.Held)
	// PartitionStopping finishes its work in hand before a release or a new tenure.
	PartitionStopping = PartitionState(tenure.Stopping)
	// PartitionFailed has a [partitionclient.CheckpointError].
	PartitionFailed = PartitionState(tenure.Failed)
)

// Status reports what the processor is doing. It makes no request.
func (p *Processor) Status() Status {
	n := p.board.read()
	status := Status{OwnerID: n.ownerID, LastError: n.trouble, Leaving: p.leaving.Err() != nil || p.life.Err() != nil}
	switch {
	case retry.Closed(p.stopped):
		status.Lease, status.LastError = LeaseEnded, p.board.read().runErr
		return status
	case n.member != nil && n.member.Held():
		status.Lease = LeaseHeld
	case n.member != nil && n.member.Joined():
		status.Lease = LeasePaused
	default:
		status.Lease = LeaseJoining
	}
	_, health := p.broker.Known()
	status.Unowned, status.Suspended = slices.Clone(n.idle.unowned), slices.Clone(n.idle.suspended)
	status.ByLoad, status.Impaired = n.byLoad, unreachable(health, p.timings)
	if status.LastError = cmp.Or(status.LastError, health.Err); status.LastError == nil && n.aside.stands(time.Now()) {
		status.LastError = errAside
	}
	keepers := p.keepers.all()
	for _, id := range slices.SortedFunc(maps.Keys(keepers), records.ComparePartitions) {
		if k := keepers[id].read(); k.phase != ended {
			status.Partitions = append(status.Partitions, k.status(id, p.timings))
		}
	}
	return status
}

// tenureStatus is that of the latest tenure, with any failure since.
func (k kept) tenureStatus() tenure.Status {
	s := tenure.Status{State: tenure.Starting, Healthy: true, Delivered: records.Beginning, Checkpoint: records.Beginning}
	s.Marked, s.Next = -1, -1
	if k.control != nil {
		s = k.control.Status()
	}
	if k.lastErr != nil {
		s.Healthy, s.LastError = false, k.lastErr
	}
	return s
}

func (k kept) status(id string, t timing.Timings) PartitionStatus {
	s := k.progress.judged(k.tenureStatus(), t.Stall(), time.Now())
	return PartitionStatus{
		ID: id, State: PartitionState(s.State), Healthy: s.Healthy, Epoch: s.Epoch,
		Delivered: partitionclient.Position(s.Delivered), Checkpoint: partitionclient.Position(s.Checkpoint),
		Lag: s.Lag, LagTime: s.LagTime, Load: k.meter.load, LastError: s.LastError,
	}
}
