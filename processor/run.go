package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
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
	defer p.metrics.Flush()
	group, err := p.connect()
	if err != nil {
		p.stop(err)
	}
	var watcher sync.WaitGroup
	if p.life.Err() == nil {
		watcher.Go(p.watchHub)
		watcher.Go(p.watchProgress)
		watcher.Go(func() { p.watchSuspended(group) })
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
			Logger: p.log.With(zap.String("owner", n.ownerID)), Changed: p.wake, Spacing: p.spacing,
			Record: &records.Member{Features: features, Capacity: p.options.Balance.Capacity},
		})
		n.member = member
	})
	return member
}

func (p *Processor) tenureSettings(group *records.Group) tenure.Settings {
	o := &p.options
	starts := &starter{options: o, group: group, broker: p.broker, pinning: semaphore.NewWeighted(1), known: &p.known, commits: p.committer != nil, log: p.log}
	settings := tenure.Settings{
		Group: group, Broker: p.broker, Metrics: p.metrics, Spacing: p.spacing,
		Proven: func() { p.proven.Store(true) }, Refused: p.linkRefused,
		Prepare: starts.prepare, Start: starts.start,
		Shutdown: p.life.Done(), Hurry: p.patience.Done(),

		OwnerLevel: o.OwnerLevel, Prefetch: o.Prefetch, Budget: p.budget,
		FailOnExpired: o.FailOnExpiredEvents, RestartRecreated: o.RestartRecreatedHub,

		Timings: p.timings,
	}
	if p.committer != nil {
		settings.Evict, settings.Use = p.committer.Evict, records.Transactional
	}
	if o.ResumeSource != nil {
		settings.Resume, settings.Use = p.askResumeSource, records.Advisory
	}
	return settings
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

// connect waits until the hub and the store have both answered.
func (p *Processor) connect() (*records.Group, error) {
	path, timeout, used := p.options.GroupPath, p.timings.Call(), false
	checks, ctx := errgroup.WithContext(p.life)
	checks.Go(func() error { return p.untilReached(ctx, "the event hub", p.checkHub) })
	checks.Go(func() error {
		return p.untilReached(ctx, "the checkpoint store", func(ctx context.Context) (err error) {
			if path == "" {
				if path, err = records.Locate(ctx, p.store, p.path, timeout); err != nil {
					return err
				}
			}
			if used, err = records.Used(ctx, p.store, path, timeout); err != nil {
				return err
			}
			return records.NewGroup(p.store, path, timeout).CheckRights(ctx)
		})
	})
	err := checks.Wait()
	if err == nil && !used && !p.options.DisplaceReaders {
		err = p.untilReached(p.life, "the event hub's partitions", func(ctx context.Context) error { return p.checkAlone(ctx, path) })
	}
	return records.NewGroup(p.store, path, timeout), err
}

var errOtherReader = errors.New("another reader has this consumer group, and the checkpoint store has no trace of it: " +
	"this instance would take its partitions and repeat its events. Check the store's settings, such as the container's name, " +
	"or use another consumer group. To take them all the same, set Options.DisplaceReaders (--force)")

// checkAlone is for a group that the store has no trace of. Whoever reads it then keeps
// its checkpoints elsewhere, and would lose every link to this instance's higher epochs.
func (p *Processor) checkAlone(ctx context.Context, path string) error {
	hub, _ := p.broker.Known()
	attaching, cancel := context.WithTimeout(ctx, p.timings.Stuck()/2)
	defer cancel()
	err := broker.OtherReader(attaching, p.broker, hub.Partitions)
	if broker.IsSetup(err) && retry.Sleep(attaching, p.timings.Heartbeat/4) { // it may be a blip
		err = broker.OtherReader(attaching, p.broker, hub.Partitions)
	}
	if err == nil || broker.IsSetup(err) {
		return err // a wrong setting ends the run before it has saved a start
	}
	// A peer that has started meanwhile wrote its claim before it attached.
	if used, storeErr := records.Used(ctx, p.store, path, p.timings.Call()); used || storeErr != nil {
		return storeErr
	}
	if errors.Is(err, broker.ErrStolen) {
		return errOtherReader
	}
	return err
}

func (p *Processor) untilReached(ctx context.Context, what string, try func(context.Context) error) error {
	for backoff := (retry.Backoff{First: p.timings.FirstRetry(), Max: p.timings.Heartbeat}); ctx.Err() == nil; backoff.Wait(ctx) {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if p.isSetup(err) {
			return fmt.Errorf("cannot read %s: %w", p.path, err)
		}
		p.board.turned(err)
		p.spacing.Warn(p.log, "", "cannot reach "+what+"; retrying", zap.Error(err))
	}
	return nil
}

// isSetup reports whether err, met at start, means that a setting is wrong. A
// credential gets a lease to come up with a token: its source may be starting too.
func (p *Processor) isSetup(err error) bool {
	if broker.LacksToken(err) && time.Since(p.board.read().began) < p.timings.Lease {
		return false
	}
	return errors.As(err, new(*records.SpellingError)) || errors.Is(err, errOtherReader) || broker.IsSetup(err) ||
		errors.Is(err, checkpointstore.ErrNoContainer) || errors.Is(err, checkpointstore.ErrAccessDenied)
}

// checkHub asks the hub, and warns of starts that name none of its partitions.
func (p *Processor) checkHub(ctx context.Context) error {
	hub, err := p.broker.Hub(ctx)
	for id := range p.options.PartitionStarts {
		if err == nil && !slices.Contains(hub.Partitions, id) {
			p.log.Warn("a start position is set for a partition that the hub does not have", zap.String("partition", id))
		}
	}
	return err
}

// linkRefused stops the processor if its first links show a wrong setting. Only an
// attach can tell that the consumer group is missing or that the key cannot listen.
func (p *Processor) linkRefused(err error) {
	atStart := time.Since(p.board.read().joined) < p.timings.Setup()
	if atStart && !p.proven.Load() && p.isSetup(err) {
		p.stop(fmt.Errorf("cannot read %s: %w", p.path, err))
	}
}
