package processor

import (
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// Status is what a processor is doing at one moment.
type Status struct {
	// OwnerID is the id under which the instance owns partitions.
	OwnerID string
	// Lease says whether the instance may deliver events.
	Lease LeaseState
	// Leaving is set from the call of Drain or Shutdown on.
	Leaving bool
	// Impaired is set while a fault keeps the instance from taking its share of partitions: it
	// cannot reach the hub, or it could read none of its partitions. Readiness, the metric
	// baton.impaired and `baton status` show it too.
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
	// Progress is nil without Options.Until, and before the group's records have first been
	// read.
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
	// ID is the partition's id, such as "0".
	ID string
	// State says what the partition is doing.
	State PartitionState
	// Healthy is false while something keeps the partition from progressing or
	// from saving its progress.
	Healthy bool
	// Epoch is that of the current tenure. See [Partition].
	Epoch int64
	// Delivered is the last event given to the application, or else the position that the
	// tenure started after.
	Delivered partitionclient.Position
	// Checkpoint is the last position known to be stored.
	Checkpoint partitionclient.Position
	// Lag counts the events not yet marked processed, as of the latest probe.
	Lag int64
	// LagTime is the age of the oldest of them that is known.
	LagTime time.Duration
	// Load is how many events have lately arrived in a second, times their weight if [Balance]
	// gives one.
	Load float64
	// LastError is the latest failure in this tenure. It stays after recovery.
	LastError error
}

// PartitionState says what a partition is doing. Its value is the word that the metric
// baton.partition.state and `baton status` show. Receiving is healthy. So are starting and
// stopping, unless one of their steps fails. All the others are unhealthy.
//
// The owner stores an unhealthy state for `baton status` to read: held and failed at once, and
// the others once they have lasted 5 s. It adds the first line of the error, up to 400 bytes.
// Of an error from your code it stores only what [Options.DescribeError] allows.
type PartitionState string

// The states of a partition.
const (
	// PartitionStarting ("starting") is being claimed, its start is being found, or its first
	// link to the hub is attaching. If it is unhealthy, read LastError.
	PartitionStarting = PartitionState(records.Starting)
	// PartitionReceiving ("receiving") delivers events as they come. All is well.
	PartitionReceiving = PartitionState(records.Receiving)
	// PartitionUnsaved ("unsaved") cannot save its checkpoint, so a crash would repeat more
	// than usual. Check the store.
	PartitionUnsaved = PartitionState(records.Unsaved)
	// PartitionRecovering ("recovering") is reopening its link to the hub. If that lasts,
	// LastError has the cause, such as another reader on the consumer group.
	PartitionRecovering = PartitionState(records.Recovering)
	// PartitionPaused ("paused") delivers nothing, because the instance's lease has run out.
	// Check the store.
	PartitionPaused = PartitionState(records.Paused)
	// PartitionUnread ("unread") has waited 30 s for the application to take its client, to
	// receive events that wait, or to finish one that it was given. Look for a stuck handler,
	// or for a done or an Ack that is never called. A restart repeats what came after that
	// event.
	PartitionUnread = PartitionState(records.Unread)
	// PartitionStalled ("stalled") has had events waiting for 30 s and has not moved, for no
	// reason that another state names. Read LastError. An application that closes each client
	// at the same event shows here.
	PartitionStalled = PartitionState(records.Stalled)
	// PartitionHeld ("held") cannot go on because the handler keeps failing on one event,
	// OnStart or the opening of a sink fails, or the last tenure's handler has not returned.
	// Mend the cause. If the event is at fault, you can also set a DeadLetter or pass it with
	// `baton skip`.
	PartitionHeld = PartitionState(records.Held)
	// PartitionStopping ("stopping") finishes its work in hand before a release or a new
	// tenure.
	PartitionStopping = PartitionState(records.Stopping)
	// PartitionFailed ("failed") has a checkpoint that cannot be resumed from: see
	// [partitionclient.CheckpointError]. Give it a new position with `baton reset --live`.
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
