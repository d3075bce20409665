package partitionclient

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// env is what a client's parts share: the configuration, which never changes, and
// the latest failure.
type env struct {
	tenure.Config
	lastError atomic.Pointer[error]
}

func (e *env) report(err error) { e.lastError.Store(&err) }

// warn logs a fault that may last, at growing intervals.
func (e *env) warn(message string, err error) {
	e.Spacing.Warn(e.Logger, e.Partition, message, zap.Error(err))
}

func (e *env) backoff() retry.Backoff {
	return retry.Backoff{First: e.Timings.FirstBackoff(), Max: e.Timings.Heartbeat}
}

func (e *env) refusal(cause error, detail string) *CheckpointError {
	return &CheckpointError{Partition: e.Partition, Cause: cause, detail: detail}
}

// previousRefusal is the last tenure's CheckpointError, if it had one.
func (e *env) previousRefusal() error {
	if refusal, refused := errors.AsType[*CheckpointError](e.Previous.Reason); refused {
		return refusal
	}
	return nil
}
