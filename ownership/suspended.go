package ownership

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// Backlog is what waits in a suspended partition.
type Backlog struct {
	Events int64
	// Since is no later than the oldest of them was enqueued. It is zero if unknown.
	Since time.Time
	// Missed is when events were last found to have expired unread, or zero.
	Missed time.Time
}

// watchSuspended reports the lag and the expired events of suspended partitions, which have
// no owner to do so. The planner gives that task to one member.
func (i *Instance) watchSuspended(ctx context.Context) {
	for wait := i.timings.Probe; retry.Sleep(ctx, wait); {
		was, began := i.read(), time.Now()
		hub, _ := i.broker.Known()
		backlogs := map[string]Backlog{}
		for _, id := range was.decision.idle.watched {
			found, err := i.measureSuspended(ctx, hub, id)
			if err != nil && ctx.Err() == nil {
				i.warn("cannot check a suspended partition, so its lag is unknown", zap.String("partition", id), zap.Error(err))
			} else if err == nil {
				if earlier := was.backlogs[id].Since; earlier.After(found.Since) {
					found.Since = earlier
				}
				backlogs[id] = found
			}
		}
		i.update(func(s *state) { s.backlogs = backlogs })
		wait = max(i.timings.Probe, hub.ProbeRound()) - time.Since(began)
	}
}

func (i *Instance) measureSuspended(ctx context.Context, hub broker.Hub, partition string) (Backlog, error) {
	asked := time.Now()
	end, err := i.broker.Partition(ctx, partition)
	if err != nil {
		return Backlog{}, err
	}
	checkpoint, err := i.group.Checkpoint(ctx, partition)
	if err != nil || checkpoint.Unreadable != nil || hub.Postdates(checkpoint) {
		return Backlog{Events: end.After(-1)}, err
	}
	through := checkpoint.Unused.Past(checkpoint.SequenceNumber)
	found := Backlog{Events: end.After(through), Since: checkpoint.Enqueued.Of(checkpoint.SequenceNumber), Missed: checkpoint.Missed}
	if found.Events == 0 {
		found.Since = asked
	}
	i.config.Tenures.Metrics.Missed(partition, 0)
	from, oldest := max(through+1, checkpoint.Reported), end.Last+1-end.After(-1)
	if from >= oldest || checkpoint.SequenceNumber < 0 && !checkpoint.FromZero {
		return found, nil
	}
	i.config.Tenures.Metrics.Missed(partition, oldest-from)
	if i.spacing.Due(partition + " expires while suspended") {
		i.log.Error("events expired while their partition was suspended; more will until `baton resume`",
			zap.String("partition", partition), zap.Int64("missed", oldest-from), zap.Int64("from", from))
	}
	checkpoint.Reported, checkpoint.Missed, found.Missed = oldest, asked, asked
	_, _, _ = i.group.PutCheckpoint(ctx, checkpoint) // if it fails, these are only counted again
	return found, nil
}
