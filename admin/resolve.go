package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// resolve completes a drafted checkpoint by reading single events, because
// official processors resume by offset and KEDA counts by sequence number. Baton
// can do with any one of an offset, a sequence number and a time, so an event that
// is gone only leaves the checkpoint less complete. The caller owns the
// partition under the new checkpoint's epoch.
func (g *Group) resolve(ctx context.Context, change *step) error {
	c, end := &change.To, change.End
	p := peeker{broker: g.broker, partition: c.Partition, epoch: c.Epoch, end: end}
	switch {
	case end.After(-1) == 0, !c.StartTime.IsZero() && !reaches(end, c.StartTime), c.Position == end.End():
		return nil
	case c.Offset != "" && c.SequenceNumber >= 0:
		return p.reconcile(ctx, change)
	case c.Offset != "" || !c.StartTime.IsZero():
		next, found, err := p.first(ctx, broker.Link{Offset: c.Offset, Sequence: -1, Time: c.StartTime})
		if !found {
			return err
		}
		c.SequenceNumber, c.StartTime = next.SequenceNumber-1, time.Time{}
	}
	// The offset of an event that has expired is not to be had. Without one,
	// official processors start at the oldest event, which is the same place.
	if c.Offset != "" || c.SequenceNumber < max(0, end.First) {
		return nil
	}
	own, found, err := p.first(ctx, broker.Link{Sequence: c.SequenceNumber - 1})
	if found && own.SequenceNumber == c.SequenceNumber {
		c.Offset = own.Offset
	}
	return err
}

// reconcile makes an imported offset and sequence number name one event: the
// earlier, which repeats events where the later would skip them.
func (p peeker) reconcile(ctx context.Context, change *step) error {
	c := &change.To
	given := c.Position
	// bySequence is the number's own event, or the next if that one is gone.
	bySequence, found, err := p.first(ctx, broker.Link{Sequence: given.SequenceNumber - 1})
	if err != nil || bySequence == given {
		return err
	}
	atNumber := records.Position{SequenceNumber: given.SequenceNumber}
	if found && bySequence.SequenceNumber == given.SequenceNumber {
		atNumber.Offset = bySequence.Offset
	}
	afterOffset, found, err := p.first(ctx, broker.Link{Offset: given.Offset, Sequence: -1})
	switch {
	case errors.Is(err, broker.ErrOffsetRetired), errors.Is(err, broker.ErrPosition):
		c.Position = atNumber
	case err != nil:
		return err
	case !found && atNumber.Offset != "":
		return fmt.Errorf("event %d is at offset %s, not %.40s, and which is earlier cannot be told: remove one of the two from the input",
			given.SequenceNumber, atNumber.Offset, given.Offset)
	case !found:
	case afterOffset.SequenceNumber <= given.SequenceNumber:
		c.SequenceNumber, change.Disagreed = afterOffset.SequenceNumber-1, &given
	case atNumber.Offset != "", afterOffset.SequenceNumber > max(given.SequenceNumber+1, bySequence.SequenceNumber):
		c.Position, change.Disagreed = atNumber, &given
	}
	return nil
}
