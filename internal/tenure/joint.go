package tenure

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// Committer is a handler whose writes commit with the checkpoint. It finds its
// tenure's [Joint] in its context.
type Committer interface {
	// CommitsTo returns the store whose transactions it uses.
	CommitsTo() checkpointstore.Store
	// Evict ends the transactions that a checkpoint's owners up to an epoch left open.
	Evict(ctx context.Context, record string, epoch int64) error
}

// The failures of a [Write] after which only the store knows the position.
var (
	ErrMoved   = errors.New("the checkpoint is not as this tenure left it, as after a failover or a restore of the database")
	ErrInDoubt = errors.New("the outcome of a commit is unknown")
)

// The failures of a [Write] that committed nothing, and are not the events' fault.
var (
	// ErrConflict asks for the call to be made again, as no new attempt.
	ErrConflict = errors.New("the commit conflicted with another transaction")
	ErrRefused  = errors.New("the database refused to update the checkpoint")
)

// Write commits a transaction with the move in it, and returns the record's new ETag.
// Any error but [ErrMoved] and [ErrInDoubt] says that nothing was committed.
type Write func(ctx context.Context, move records.Move) (etag string, err error)

// Joint is what a [Committer] needs of its tenure.
type Joint interface {
	// Record returns the name of the partition's checkpoint.
	Record() string
	// Settle saves a mark that no commit has covered, such as a dead letter's. Saved
	// later, it would be hidden from a transaction's snapshot.
	Settle() error
	// Commit has write move the checkpoint past events, in turn with the tenure's other
	// writes. It abandons the tenure if it cannot tell where that leaves the checkpoint.
	Commit(events []*broker.Event, write Write) error
	// Abandon ends the tenure without a further write, and returns the reason. The call
	// in hand counts as no attempt, and the next tenure starts from the store.
	Abandon(why error) error
	// Warn logs a fault that may last.
	Warn(message string, err error)
}

type jointKey struct{}

// WithJoint returns a context for a [Committer].
func WithJoint(ctx context.Context, joint Joint) context.Context {
	return context.WithValue(ctx, jointKey{}, joint)
}

// JointOf returns what [WithJoint] was given, or nil.
func JointOf(ctx context.Context) Joint {
	joint, _ := ctx.Value(jointKey{}).(Joint)
	return joint
}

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
