package processor

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// backlog is what waits in a suspended partition.
type backlog struct {
	events int64
	// since is no later than the oldest of them was enqueued. It is zero if unknown.
	since time.Time
}

// watchSuspended reports the lag and the expired events of suspended partitions, which have
// no owner to do so. The planner gives that task to one member.
func (p *Processor) watchSuspended(group *records.Group) {
	for wait := p.timings.Probe; retry.Sleep(p.life, wait); {
		n, began := p.board.read(), time.Now()
		hub, _ := p.broker.Known()
		backlogs := map[string]backlog{}
		for _, id := range n.idle.watched {
			found, err := p.measureSuspended(p.life, group, hub, id)
			if err != nil && p.life.Err() == nil {
				p.spacing.Warn(p.log, "", "cannot check a suspended partition, so its lag is unknown", zap.String("partition", id), zap.Error(err))
			} else if err == nil {
				if earlier := n.backlogs[id].since; earlier.After(found.since) {
					found.since = earlier
				}
				backlogs[id] = found
			}
		}
		p.board.post(func(n *notes) { n.backlogs = backlogs })
		wait = max(p.timings.Probe, hub.ProbeRound()) - time.Since(began)
	}
}

func (p *Processor) measureSuspended(ctx context.Context, group *records.Group, hub broker.Hub, partition string) (backlog, error) {
	asked := time.Now()
	end, err := p.broker.Partition(ctx, partition)
	if err != nil {
		return backlog{}, err
	}
	checkpoint, err := group.Checkpoint(ctx, partition)
	if err != nil || checkpoint.Unreadable != nil || hub.Postdates(checkpoint) {
		return backlog{events: end.After(-1)}, err
	}
	through := checkpoint.Unused.Past(checkpoint.SequenceNumber)
	found := backlog{events: end.After(through), since: checkpoint.Enqueued.Of(checkpoint.SequenceNumber)}
	if found.events == 0 {
		found.since = asked
	}
	p.metrics.Missed(partition, 0)
	from, oldest := max(through+1, checkpoint.Reported), end.Last+1-end.After(-1)
	if from >= oldest || checkpoint.SequenceNumber < 0 && !checkpoint.FromZero {
		return found, nil
	}
	p.metrics.Missed(partition, oldest-from)
	if p.spacing.Due(partition + " expires while suspended") {
		p.log.Error("events expired while their partition was suspended; more will until `baton resume`",
			zap.String("partition", partition), zap.Int64("missed", oldest-from), zap.Int64("from", from))
	}
	checkpoint.Reported = oldest
	_, _, _ = group.PutCheckpoint(ctx, checkpoint) // if it fails, these are only counted again
	return found, nil
}
