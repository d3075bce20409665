package partitionclient

import "github.com/ehbaton/baton/internal/tenure"

// ErrDisconnected matches every end of delivery. Such an error also matches exactly one of
// these reasons, which says what to do with the events that you still have:
//
//   - [ErrHandedOver] or [ErrShutdown]: finish them and mark them, within the drain timeout.
//   - [ErrOwnershipLost]: drop them. Nothing more is saved, and the next owner gets them.
//   - [ErrClosed]: those that are not finished come again from the next client.
//
// With errors.As it is also an *azeventhubs.Error whose Code is ErrorCodeOwnershipLost, which
// is how a loop written for the Azure SDK's processor learns to let a client go.
var ErrDisconnected = tenure.ErrDisconnected

// The reasons for which delivery ends.
var (
	// ErrShutdown means that the processor is stopping. Work in hand can still be
	// marked and saved.
	ErrShutdown = tenure.ErrShutdown
	// ErrHandedOver means that a peer is waiting for the partition, or that the run has reached
	// the processor's Options.Until there. Work in hand can still be marked and saved. At
	// Until, the run fails if the last events are not marked by then or straight after.
	ErrHandedOver = tenure.ErrHandedOver
	// ErrSuspended means that an operator has suspended the partition. It also matches
	// [ErrHandedOver], and is handled like it.
	ErrSuspended = tenure.ErrSuspended
	// ErrOwnershipLost means that another instance may already be reading the
	// partition. Nothing more is saved.
	ErrOwnershipLost = tenure.ErrOwnershipLost
	// ErrClosed means that the client was closed, and that the processor will issue a new one
	// after a backoff. The application may have called Close, the partition may have a
	// [CheckpointError], a forced geo failover may have made sequence numbers go back, or the
	// outcome of a transaction may be unknown.
	ErrClosed = tenure.ErrClosed
)

// ErrNotDelivered matches the error of [Client.UpdateCheckpoint] for an event that this client
// did not deliver.
var ErrNotDelivered = tenure.ErrNotDelivered

// CheckpointError ends delivery on a partition that cannot be resumed safely until a person
// chooses a position, with `baton reset`. A *CheckpointError is an error that matches its Cause
// and [ErrClosed]. Its fields are:
//
//	Partition string // the partition's id
//	Cause     error  // ErrHubRecreated, ErrEventsExpired or ErrBadCheckpoint
//	Missed    int64  // how many events expired, for ErrEventsExpired
type CheckpointError = tenure.CheckpointError

// The causes of a [CheckpointError].
var (
	// ErrHubRecreated means that the checkpoint belongs to an earlier hub of the
	// same name, or lies beyond the partition's end.
	ErrHubRecreated = tenure.ErrHubRecreated
	// ErrEventsExpired means that events after the checkpoint expired unread, and the processor
	// has Options.FailOnExpiredEvents.
	ErrEventsExpired = tenure.ErrEventsExpired
	// ErrBadCheckpoint means that the stored position is unreadable, that the hub refuses it,
	// or that a forced geo failover may have given its sequence number to another event.
	ErrBadCheckpoint = tenure.ErrBadCheckpoint
)
