package processor

import (
	"context"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/ownership"
	"github.com/ehbaton/baton/partitionclient"
)

// run joins the group, again after each expulsion, until the processor stops.
func (p *Processor) run() error {
	defer close(p.stopped)
	group, err := p.connect()
	if err != nil {
		p.stop(err)
	}
	var watcher sync.WaitGroup
	if p.life.Err() == nil {
		watcher.Go(p.watchHub)
		watcher.Go(p.watchProgress)
		settings := p.tenureSettings(group)
		for first := true; p.life.Err() == nil; first = false {
			l := loop{p: p, settings: settings, member: p.join(group, first), planner: newPlanner(p.options.Name, p.options.Balance, p.timings), everLooked: !first}
			l.serve()
		}
	}
	watcher.Wait()
	return p.board.read().runErr
}

func (p *Processor) join(group *records.Group, first bool) (member *ownership.Member) {
	features := []records.Feature{records.Suspends, records.Hints}
	if p.options.Balance.ByLoad {
		features = append(features, records.Loads)
	}
	if p.options.ResumeSource == nil {
		features = append(features, records.Seeks)
	}
	p.board.post(func(n *notes) {
		if first {
			n.joined = time.Now()
		} else {
			n.ownerID = newOwnerID(p.options.Name)
		}
		member = ownership.Join(n.ownerID, ownership.Config{
			Group: group, Heartbeat: p.timings.Heartbeat, Lease: p.timings.Lease, ForeignExpiry: p.timings.ForeignExpiry,
			Logger: p.log.With(zap.String("owner", n.ownerID)), Changed: p.wake, Spacing: p.spacing, Features: features, Capacity: p.options.Balance.Capacity,
		})
		n.member = member
	})
	return member
}

func (p *Processor) tenureSettings(group *records.Group) tenure.Settings {
	o := &p.options
	starts := &starter{options: o, group: group, broker: p.broker, pinning: semaphore.NewWeighted(1)}
	settings := tenure.Settings{
		Group: group, Broker: p.broker, Metrics: p.metrics, Spacing: p.spacing,
		Proven: func() { p.proven.Store(true) }, Refused: p.linkRefused,
		Prepare: starts.prepare, Start: starts.start,
		Shutdown: p.life.Done(), Hurry: p.patience.Done(),

		OwnerLevel: o.OwnerLevel, Prefetch: o.Prefetch,
		FailOnExpired: o.FailOnExpiredEvents, RestartRecreated: o.RestartRecreatedHub,

		Timings: p.timings,
	}
	if o.ResumeSource != nil {
		settings.Resume = func(ctx context.Context, partition string, checkpoint records.Position) (records.Position, error) {
			// Without a deadline, a source that hangs would stop the partition in silence.
			ctx, cancel := context.WithTimeout(ctx, p.timings.Lease)
			defer cancel()
			answer, err := askResumeSource(ctx, o.ResumeSource, partition, partitionclient.Position(checkpoint))
			if err != nil {
				return records.Position{}, err
			}
			return records.ParsePosition(answer.Offset, strconv.FormatInt(answer.SequenceNumber, 10))
		}
	}
	return settings
}

// askResumeSource does not let a source that ignores ctx hold up a release.
func askResumeSource(ctx context.Context, source partitionclient.ResumeSource, partition string, checkpoint partitionclient.Position) (partitionclient.Position, error) {
	var answer partitionclient.Position
	done := make(chan error, 1)
	go func() {
		done <- dispatch.Guard(func() (err error) {
			answer, err = source(ctx, partition, checkpoint)
			return err
		})
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return partitionclient.Position{}, ctx.Err()
	}
}
