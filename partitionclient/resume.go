package partitionclient

import (
	"context"

	"github.com/ehbaton/baton/internal/records"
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

type epochKey struct{}

// EpochFromContext returns the tenure's epoch to a [ResumeSource], which can fence
// its data with it before it reads the position. It is zero for any other context.
func EpochFromContext(ctx context.Context) int64 {
	epoch, _ := ctx.Value(epochKey{}).(int64)
	return epoch
}

func (c *Client) askResumeSource(checkpoint records.Position) (records.Position, error) {
	answer, err := c.env.Resume(context.WithValue(c.gate.live, epochKey{}, c.env.Epoch), c.env.Partition, checkpoint)
	switch {
	case err != nil || answer == checkpoint:
	case answer.SequenceNumber > 0 && answer == records.Position{SequenceNumber: checkpoint.SequenceNumber}:
		answer = checkpoint // only its offset can show a failover
	case answer.SequenceNumber != 0:
	case answer.Offset != "":
		answer.SequenceNumber = -1 // it may be unset, and the first event will show
	default:
		c.env.Logger.Warn("the resume source returned the zero Position, which could mean no position or event 0; starting at the first event. Return partitionclient.BeforeFirst(), or an offset")
		answer = records.Beginning
	}
	return answer, err
}
