package partitionclient

import (
	"context"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// ResumeSource lets a program keep positions in its own database, in the same transactions as
// its data. Set it in the processor's options. For PostgreSQL, package
// [github.com/ehbaton/baton/postgres] does all this for you.
//
// It is shown the checkpoint at the start of each tenure, and delivery starts after the
// position that it returns. Where it has none, it returns the checkpoint or [BeforeFirst]. An
// error is reported and the call is repeated. Its context ends after a lease, 15 s by default.
//
// To apply each event once:
//
//   - Store the offset as well as the sequence number, since only the offset shows a forced geo
//     failover.
//   - Store the epoch of [EpochFromContext] before you read the position, and refuse writes
//     with a lower one. A former owner could otherwise write after the position was read.
//   - Go on marking events. A handoff waits for the marks, and lag is measured by them. After
//     an answer below the checkpoint, they move the checkpoint back.
//
// The zero Position counts as BeforeFirst, with a warning, unless it is the checkpoint. To
// start after event 0, give its offset too.
type ResumeSource func(ctx context.Context, partitionID string, checkpoint Position) (Position, error)

// BeforeFirst returns the place before a partition's first event.
func BeforeFirst() Position { return Position(records.Beginning) }

// EpochFromContext returns the epoch of the tenure that a [ResumeSource] is called for. It
// returns zero for a context that has no tenure.
func EpochFromContext(ctx context.Context) int64 {
	if t := tenure.From(ctx); t != nil {
		return t.Epoch()
	}
	return 0
}
