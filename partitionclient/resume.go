package partitionclient

import (
	"context"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// ResumeSource lets an application keep positions with its own data. It is shown
// the checkpoint at the start of each tenure, and delivery starts after the
// position that it returns. Where it has none, it returns the checkpoint or
// [BeforeFirst]. The zero Position counts as BeforeFirst, with a warning, unless it
// is the checkpoint: to start after event 0, give its offset too.
//
// After an answer below the checkpoint, the tenure's marks move the checkpoint back.
//
// Its context ends after a lease, and has the tenure's epoch for [EpochFromContext].
// An error is reported and the call repeated.
type ResumeSource func(ctx context.Context, partitionID string, checkpoint Position) (Position, error)

// BeforeFirst returns the place before a partition's first event.
func BeforeFirst() Position { return Position(records.Beginning) }

// EpochFromContext returns the tenure's epoch to a [ResumeSource], which can fence
// its data with it before it reads the position. It is zero for a context of no tenure.
func EpochFromContext(ctx context.Context) int64 {
	if t := tenure.From(ctx); t != nil {
		return t.Epoch()
	}
	return 0
}
