package partitionclient

import "github.com/ehbaton/baton/internal/tenure"

// ErrDisconnected matches every end of delivery. Such an error also matches
// exactly one of [ErrShutdown], [ErrHandedOver], [ErrOwnershipLost] and [ErrClosed].
//
// With errors.As it is also an *azeventhubs.Error whose Code is ErrorCodeOwnershipLost,
// which is how a loop written for the official processor learns to let a client go.
var ErrDisconnected = tenure.ErrDisconnected

// The reasons for which delivery ends.
var (
	// ErrShutdown means that the processor is stopping. Work in hand can still be
	// marked and saved.
	ErrShutdown = tenure.ErrShutdown
	// ErrHandedOver means that a peer is waiting for the partition, or that the run has
	// reached Options.Until there. Work in hand can still be marked and saved.
	ErrHandedOver = tenure.ErrHandedOver
	// ErrSuspended means that an operator has suspended the partition. It also matches
	// [ErrHandedOver], and is handled like it.
	ErrSuspended = tenure.ErrSuspended
	// ErrOwnershipLost means that another instance may already be reading the
	// partition. Nothing more is saved.
	ErrOwnershipLost = tenure.ErrOwnershipLost
	// ErrClosed means that the client was closed, by the application, with a
	// [CheckpointError], because a geo failover made sequence numbers go back, or because
	// the outcome of a transaction is unknown. The processor issues a new client for
	// the partition.
	ErrClosed = tenure.ErrClosed
)

// ErrNotDelivered is returned for a checkpoint at an event that this client did
// not deliver.
var ErrNotDelivered = tenure.ErrNotDelivered

// CheckpointError ends delivery on a partition that cannot be resumed safely without a
// person's decision. A *CheckpointError matches its Cause and [ErrClosed]. Its fields are:
//
//	Partition string
//	Cause     error // ErrHubRecreated, ErrEventsExpired or ErrBadCheckpoint
//	Missed    int64 // how many events expired, for ErrEventsExpired
type CheckpointError = tenure.CheckpointError

// The causes of a [CheckpointError].
var (
	// ErrHubRecreated means that the checkpoint belongs to an earlier hub of the
	// same name, or lies beyond the partition's end.
	ErrHubRecreated = tenure.ErrHubRecreated
	// ErrEventsExpired means that events after the checkpoint expired unread, and
	// the processor was told to fail on that.
	ErrEventsExpired = tenure.ErrEventsExpired
	// ErrBadCheckpoint means that the stored position cannot be used.
	ErrBadCheckpoint = tenure.ErrBadCheckpoint
)
