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
}

// The failures of a [Write] after which only the store knows the position.
var (
	ErrMoved   = errors.New("the checkpoint is not as this tenure left it, as after a failover or a restore of the database")
	ErrInDoubt = errors.New("the outcome of a commit is unknown")
)

// Write commits a transaction with the move in it, and returns the record's new ETag.
// Any error but [ErrMoved] and [ErrInDoubt] says that nothing was committed.
type Write func(ctx context.Context, move records.Move) (etag string, err error)

// Joint is what a [Committer] needs of its tenure.
type Joint interface {
	// Record returns the name of the partition's checkpoint.
	Record() string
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
