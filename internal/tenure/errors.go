package tenure

import (
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// ErrDisconnected matches every end of delivery. Package partitionclient exports the
// errors of this file, and documents them.
var ErrDisconnected error = disconnectedError{}

type disconnectedError struct{}

func (disconnectedError) Error() string { return "delivery has stopped" }

func (disconnectedError) Unwrap() error {
	return &azeventhubs.Error{Code: azeventhubs.ErrorCodeOwnershipLost}
}

// The reasons for which delivery ends.
var (
	ErrShutdown      = fmt.Errorf("%w: the processor was shut down", ErrDisconnected)
	ErrHandedOver    = fmt.Errorf("%w: the partition is handed over to a peer", ErrDisconnected)
	ErrSuspended     = fmt.Errorf("the partition is suspended: %w", ErrHandedOver)
	ErrOwnershipLost = fmt.Errorf("%w: the partition's ownership was lost", ErrDisconnected)
	ErrClosed        = fmt.Errorf("%w: the partition client is closed", ErrDisconnected)
)

// ErrNotDelivered is returned for a checkpoint at an event that this client did
// not deliver.
var ErrNotDelivered = errors.New("the event was not delivered by this client")

// The causes of a [CheckpointError].
var (
	ErrHubRecreated  = errors.New("the checkpoint is not from this event hub, which was probably deleted and recreated")
	ErrEventsExpired = errors.New("events after the checkpoint have expired")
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

// IsRefusal reports whether err is a [CheckpointError].
func IsRefusal(err error) bool { return errors.As(err, new(*CheckpointError)) }

// reasonName is the word for an end of delivery in logs and metrics.
func reasonName(reason error) string {
	switch {
	case errors.Is(reason, ErrSuspended):
		return "suspended"
	case errors.Is(reason, ErrAtCutoff):
		return "finished"
	case errors.Is(reason, ErrHandedOver):
		return "handoff"
	case errors.Is(reason, ErrShutdown):
		return "shutdown"
	case errors.Is(reason, ErrOwnershipLost):
		return "lost"
	case IsRefusal(reason):
		return "failed"
	}
	return "closed"
}
