package partitionclient

import (
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// ErrDisconnected matches every end of delivery. Such an error also matches
// exactly one of [ErrShutdown], [ErrHandedOver], [ErrOwnershipLost] and [ErrClosed].
//
// With errors.As it is also an *azeventhubs.Error whose Code is ErrorCodeOwnershipLost,
// which is how a loop written for the official processor learns to let a client go.
var ErrDisconnected error = disconnectedError{}

type disconnectedError struct{}

func (disconnectedError) Error() string { return "delivery has stopped" }

func (disconnectedError) Unwrap() error {
	return &azeventhubs.Error{Code: azeventhubs.ErrorCodeOwnershipLost}
}

// The reasons for which delivery ends.
var (
	// ErrShutdown means that the processor is stopping. Work in hand can still be
	// marked and saved.
	ErrShutdown = fmt.Errorf("%w: the processor was shut down", ErrDisconnected)
	// ErrHandedOver means that a peer is waiting for the partition. Work in hand
	// can still be marked and saved.
	ErrHandedOver = fmt.Errorf("%w: the partition is handed over to a peer", ErrDisconnected)
	// ErrSuspended means that an operator has suspended the partition. It also matches
	// [ErrHandedOver], and is handled like it.
	ErrSuspended = fmt.Errorf("the partition is suspended: %w", ErrHandedOver)
	// ErrOwnershipLost means that another instance may already be reading the
	// partition. Nothing more is saved.
	ErrOwnershipLost = fmt.Errorf("%w: the partition's ownership was lost", ErrDisconnected)
	// ErrClosed means that the client was closed, by the application, with a
	// [CheckpointError], because a geo failover made sequence numbers go back, or because
	// a transaction left the position in doubt. The processor issues a new client for
	// the partition.
	ErrClosed = fmt.Errorf("%w: the partition client is closed", ErrDisconnected)
)

// ErrNotDelivered is returned for a checkpoint at an event that this client did
// not deliver.
var ErrNotDelivered = errors.New("the event was not delivered by this client")

// The causes of a [CheckpointError].
var (
	// ErrHubRecreated means that the checkpoint belongs to an earlier hub of the
	// same name, or lies beyond the partition's end.
	ErrHubRecreated = errors.New("the checkpoint is not from this event hub, which was probably deleted and recreated")
	// ErrEventsExpired means that events after the checkpoint expired unread, and
	// the processor was told to fail on that.
	ErrEventsExpired = errors.New("events after the checkpoint have expired")
	// ErrBadCheckpoint means that the stored position cannot be used.
	ErrBadCheckpoint = errors.New("the checkpoint is unusable")
)

// CheckpointError ends delivery on a partition that cannot be resumed safely
// without a person's decision. It matches its Cause and [ErrClosed].
type CheckpointError struct {
	Partition string
	// Cause is [ErrHubRecreated], [ErrEventsExpired] or [ErrBadCheckpoint].
	Cause error
	// Missed counts the expired events, for [ErrEventsExpired].
	Missed int64

	// remedy is set where the position is not the checkpoint's.
	detail, remedy string
}

func (e *CheckpointError) Error() string {
	if e.remedy != "" {
		return fmt.Sprintf("partition %s is stopped (%s): %s", e.Partition, e.detail, e.remedy)
	}
	remedy := fmt.Sprintf("choose a new position with `baton reset --partition %s --to earliest --live --execute`", e.Partition)
	if errors.Is(e.Cause, ErrHubRecreated) {
		remedy += ", or set Options.RestartRecreatedHub (--restart-recreated-hub)"
	}
	return fmt.Sprintf("partition %s is stopped: %v (%s): %s", e.Partition, e.Cause, e.detail, remedy)
}

// Unwrap returns the cause and [ErrClosed].
func (e *CheckpointError) Unwrap() []error { return []error{e.Cause, ErrClosed} }
