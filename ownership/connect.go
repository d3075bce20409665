package ownership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/retry"
)

// connect waits until the hub and the store have both answered, and sets the group.
func (i *Instance) connect(life context.Context) {
	used := false
	checks, ctx := errgroup.WithContext(life)
	checks.Go(func() error { return i.reach(ctx, "the event hub", i.checkHub) })
	checks.Go(func() error {
		return i.reach(ctx, "the checkpoint store", func(ctx context.Context) (err error) {
			if i.group, err = connect.Group(ctx, i.config.Store, i.config.Path, i.config.Spelling, i.timings); err != nil {
				return err
			}
			if used, err = i.group.Used(ctx); err != nil {
				return err
			}
			return i.group.CheckRights(ctx)
		})
	})
	err := checks.Wait()
	if err == nil && !used && !i.config.DisplaceReaders {
		err = i.reach(life, "the event hub's partitions", i.checkAlone)
	}
	if err != nil {
		i.fail(err)
	}
}

func (i *Instance) reach(ctx context.Context, what string, try func(context.Context) error) error {
	return connect.Until(ctx, i.timings, try, func(err error) {
		i.noteTurn(err)
		i.warn("cannot reach "+what+"; retrying", zap.Error(err))
	}, i.isSetup)
}

// checkHub asks the hub, and warns of starts that name none of its partitions.
func (i *Instance) checkHub(ctx context.Context) error {
	hub, err := i.broker.Hub(ctx)
	for id := range i.config.Tenures.PartitionStarts {
		if err == nil && !slices.Contains(hub.Partitions, id) {
			i.log.Warn("a start position is set for a partition that the hub does not have", zap.String("partition", id))
		}
	}
	return err
}

// checkAlone is for a group that the store has no trace of. Whoever reads it then keeps
// its checkpoints elsewhere, and would lose every link to this instance's higher epochs.
// A wrong setting that shows here ends the run before it has saved a start.
func (i *Instance) checkAlone(ctx context.Context) error {
	hub, _ := i.broker.Known()
	used := func() (bool, error) { return i.group.Used(ctx) }
	err := connect.Strangers(ctx, i.broker, hub.Partitions, used)
	if broker.IsSetup(err) && retry.Sleep(ctx, i.timings.Heartbeat/4) { // it may be a blip
		err = connect.Strangers(ctx, i.broker, hub.Partitions, used)
	}
	if errors.Is(err, connect.ErrStrangers) {
		return fmt.Errorf("%w, and the checkpoint store has no trace of it: this instance would take its partitions and repeat its events. "+
			"Check the store's settings, such as the container's name, or use another consumer group. "+
			"To take them all the same, set Options.DisplaceReaders (--force)", err)
	}
	return err
}

// linkRefused stops the instance if its first links show a wrong setting. Only an attach can
// tell that the consumer group is missing or that the key cannot listen. The first may have
// to wait for a takeover, so they get two leases.
func (i *Instance) linkRefused(err error) {
	if time.Since(i.read().joined) < 2*i.timings.Lease && i.isSetup(err) {
		i.fail(err)
	}
}

// isSetup reports whether err, met at start, means that a setting is wrong. A
// credential gets a lease to come up with a token: its source may be starting too.
func (i *Instance) isSetup(err error) bool {
	return connect.IsSetup(err) && (!broker.LacksToken(err) || time.Since(i.read().began) >= i.timings.Lease)
}

func (i *Instance) fail(err error) {
	i.config.Fail(fmt.Errorf("cannot read %s: %w", i.config.Path, err))
}
