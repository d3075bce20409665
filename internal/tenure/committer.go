package tenure

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
)

// Committer is a handler whose writes commit with the checkpoint. It finds its tenure
// with [From].
type Committer interface {
	// CommitsTo returns the store whose transactions it uses.
	CommitsTo() checkpointstore.Store
	// Evict ends the transactions that a checkpoint's owners up to an epoch left open.
	Evict(ctx context.Context, record string, epoch int64) error
}

// The failures of a [Write] after which only the store knows the position.
var (
	ErrMoved          = errors.New("the checkpoint is not as this tenure left it, as after a failover or a restore of the database")
	ErrUnknownOutcome = errors.New("the outcome of a commit is unknown")
)

// The failures of a [Write] that committed nothing, and are not the events' fault.
var (
	// ErrConflict asks for the call to be made again, as no new attempt.
	ErrConflict = errors.New("the commit conflicted with another transaction")
	ErrRefused  = errors.New("the database refused to update the checkpoint")
)

// Write commits a transaction with the move in it, and returns the record's new ETag.
// Any error but [ErrMoved] and [ErrUnknownOutcome] says that nothing was committed.
type Write func(ctx context.Context, move records.Move) (etag string, err error)

// Limit makes a call under the HandlerTimeout.
type Limit func(call func(context.Context) error) error

type limitKey struct{}

// WithLimit lets a [Committer] start the clock itself, once it has a transaction.
func WithLimit(ctx context.Context, limit Limit) context.Context {
	return context.WithValue(ctx, limitKey{}, limit)
}

// LimitOf returns what [WithLimit] was given, or nil.
func LimitOf(ctx context.Context) Limit {
	limit, _ := ctx.Value(limitKey{}).(Limit)
	return limit
}
