package processor

import (
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// Status is a processor at one moment.
type Status struct {
	OwnerID string
	Lease   LeaseState
	// Leaving is set from the call of Drain or Shutdown on.
	Leaving bool
	// Impaired is set while a fault keeps the instance from taking a share: the event hub is
	// unreachable, or the instance could read none of its partitions.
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
	// Progress is nil unless Options.Until is set, and until the group has first been listed.
	Progress *Progress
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
type PartitionState string

// The states of a partition.
const (
	// PartitionStarting is being claimed, its start is being found, or its first link
	// is attaching.
	PartitionStarting = PartitionState(records.Starting)
	// PartitionReceiving delivers events as they come.
	PartitionReceiving = PartitionState(records.Receiving)
	// PartitionUnsaved cannot save its checkpoint.
	PartitionUnsaved = PartitionState(records.Unsaved)
	// PartitionRecovering has lost its link and is reattaching.
	PartitionRecovering = PartitionState(records.Recovering)
	// PartitionPaused waits for the lease.
	PartitionPaused = PartitionState(records.Paused)
	// PartitionUnread waits for the application to take its client or its events,
	// or for a handler that does not return.
	PartitionUnread = PartitionState(records.Unread)
	// PartitionStalled has events waiting and does not move, for no other listed reason.
	PartitionStalled = PartitionState(records.Stalled)
	// PartitionHeld cannot get past an event that its handler fails.
	PartitionHeld = PartitionState(records.Held)
	// PartitionStopping finishes its work in hand before a release or a new tenure.
	PartitionStopping = PartitionState(records.Stopping)
	// PartitionFailed has a [partitionclient.CheckpointError].
	PartitionFailed = PartitionState(records.Failed)
)

// Status reports what the processor is doing. It makes no request.
func (p *Processor) Status() Status {
	status := p.describe(p.instance.Status())
	status.Progress = (*Progress)(p.instance.Progress())
	return status
}

func (p *Processor) leaving() bool { return p.life.Err() != nil || p.instance.Draining() }

func (p *Processor) describe(s ownership.Status) Status {
	if retry.Closed(p.stopped) {
		return Status{OwnerID: s.OwnerID, Lease: LeaseEnded, Leaving: true, LastError: p.failure()}
	}
	status := Status{
		OwnerID: s.OwnerID, Lease: LeaseJoining, Leaving: p.leaving(), Impaired: s.Impaired != nil, LastError: s.Trouble,
		Unowned: s.Unowned, Suspended: s.Suspended, ByLoad: s.ByLoad,
	}
	if s.LeaseValid {
		status.Lease = LeaseHeld
	} else if s.Joined {
		status.Lease = LeasePaused
	}
	for _, c := range s.Partitions {
		status.Partitions = append(status.Partitions, PartitionStatus{
			ID: c.ID, State: PartitionState(c.State), Healthy: c.Healthy, Epoch: c.Epoch,
			Delivered: partitionclient.Position(c.Delivered), Checkpoint: partitionclient.Position(c.Checkpoint),
			Lag: c.Lag, LagTime: c.LagTime, Load: c.Load, LastError: c.Err,
		})
	}
	return status
}
