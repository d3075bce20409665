package processor

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/partitionclient"
)

// StartPosition is a place in a partition. As [Options.Start] it says where to read a partition
// that has no checkpoint, and as [Options.Until] where a run ends. Make one with [Earliest],
// [Latest], [AtTime] or [AtSequence]. The zero value is Earliest.
//
// A checkpoint always wins over Options.Start. To move a group that has checkpoints, use `baton
// reset`. Some checkpoints cannot simply be resumed from:
//
//   - If it is older than the oldest event, reading starts at the oldest, and the missed events
//     are reported. [Options.FailOnExpiredEvents] stops the partition instead.
//   - If it is from an earlier hub of the same name, or lies beyond the end, the partition
//     stops. [Options.RestartRecreatedHub] reads from the earliest event instead.
//   - If its offset and its sequence number name different events, reading starts at the
//     earlier, with a warning.
//   - If it is unreadable, or a forced geo failover has given its number to another event, the
//     partition stops.
//   - If the store loses it while the processor runs, the processor puts back the position that
//     it knew, with a warning.
//
// A partition that stops is [PartitionFailed] and has a [partitionclient.CheckpointError]. It
// stays so until `baton reset` gives it a new position.
type StartPosition place.Place

// Earliest starts at the oldest retained event.
func Earliest() StartPosition { return StartPosition{} }

// Latest starts after the events that exist when the consumer group first starts. That place is
// saved for every partition before any is read, so a crash or a restart skips nothing that was
// sent later. As Options.Start, it reads a partition that is added later from its first event.
//
// As Options.Until, it is each partition's end as that run starts.
func Latest() StartPosition { return StartPosition{Kind: place.Latest} }

// AtTime starts at the first event enqueued at or after t.
func AtTime(t time.Time) StartPosition { return StartPosition{Kind: place.AtTime, Time: t} }

// AtSequence starts at the event with sequence number n.
func AtSequence(n int64) StartPosition { return StartPosition{Kind: place.AtSequence, Sequence: n} }

func (s StartPosition) place() place.Place { return place.Fix(place.Place(s), time.Now()) }

func (s StartPosition) check() error {
	if err := place.Check(place.Place(s)); err != nil {
		return fmt.Errorf("cannot start there: %w", err)
	}
	return nil
}

// askResumeSource does not let a source that ignores ctx hold up a release.
func (p *Processor) askResumeSource(ctx context.Context, partition string, checkpoint records.Position) (records.Position, error) {
	// Without a deadline, a source that hangs would stop the partition in silence.
	ctx, cancel := context.WithTimeout(ctx, p.timings.Lease)
	defer cancel()
	var answer partitionclient.Position
	done := make(chan error, 1)
	go func() {
		done <- dispatch.Guard(func() (err error) {
			answer, err = p.options.ResumeSource(ctx, partition, partitionclient.Position(checkpoint))
			return err
		})
	}()
	select {
	case err := <-done:
		var position records.Position
		if err == nil {
			position, err = records.ParsePosition(answer.Offset, strconv.FormatInt(answer.SequenceNumber, 10))
		}
		if err != nil {
			return position, dispatch.Describer(p.options.DescribeError).Blame("resume source", err)
		}
		return position, nil
	case <-ctx.Done():
		return records.Position{}, fmt.Errorf("resume source: %w", ctx.Err())
	}
}
