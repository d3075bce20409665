package processor

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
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
			l := loop{Processor: p, settings: settings, member: p.join(group, first), standings: p.newStandings(), everLooked: !first}
			l.serve()
		}
	}
	watcher.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.runErr
}

func (p *Processor) join(group *records.Group, first bool) *ownership.Member {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first {
		p.firstJoin = time.Now()
	} else {
		p.ownerID = newOwnerID(p.options.Name)
	}
	timings := p.timings
	p.member = ownership.Join(p.ownerID, ownership.Config{
		Group: group, Heartbeat: timings.Heartbeat, Lease: timings.Lease, ForeignExpiry: timings.ForeignExpiry,
		Logger: p.log.With(zap.String("owner", p.ownerID)), Changed: p.wake, Spacing: p.spacing,
	})
	return p.member
}

func (p *Processor) tenureSettings(group *records.Group) tenure.Settings {
	o := &p.options
	starts := &starter{options: o, group: group, broker: p.broker, turn: retry.NewTurn(1)}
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

// watchHub keeps the partition list and the broker's health current, and wakes
// the loop when either changes. It is apart from the loop so that a broker that
// hangs never delays a look.
func (p *Processor) watchHub() {
	timings := p.timings
	known, _ := p.broker.Known()
	impaired := false
	for wait := timings.PartitionRefresh; retry.SleepOrWake(p.life, wait, p.broker.Trouble); {
		hub, err := p.broker.Hub(p.life)
		if p.life.Err() != nil {
			return
		}
		if !slices.Equal(hub.Partitions, known.Partitions) {
			p.log.Info("the hub's partitions changed", zap.Int("partitions", len(hub.Partitions)))
			p.wake.Raise()
		}
		known = hub
		if was := impaired; was != p.impaired() {
			if impaired = !was; impaired {
				p.log.Error("cannot reach the event hub; peers that can will take this instance's partitions", zap.Error(err))
			} else {
				p.log.Info("the event hub is reachable again")
			}
			p.wake.Raise()
		}
		if wait = timings.PartitionRefresh; err != nil {
			wait = 0
		}
		retry.Sleep(p.life, timings.Retry())
		wait -= timings.Retry()
	}
}

// impaired reports whether the broker has been unreachable for too long to be a
// dropped connection.
func (p *Processor) impaired() bool {
	_, health := p.broker.Known()
	return health.Err != nil && health.LastFailure.Sub(health.FailingSince) >= p.timings.Call()
}
