package processor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// connect waits until the hub and the store have both answered.
func (p *Processor) connect() (*records.Group, error) {
	path, timeout := p.options.GroupPath, p.timings.Call()
	checks, ctx := errgroup.WithContext(p.life)
	checks.Go(func() error {
		return p.untilReached(ctx, "the event hub", func() error {
			hub, err := p.broker.Hub(ctx)
			if err == nil {
				p.warnOfUnknownStarts(hub)
			}
			return err
		})
	})
	checks.Go(func() error {
		return p.untilReached(ctx, "the checkpoint store", func() (err error) {
			if path == "" {
				if path, err = records.Locate(ctx, p.store, p.path, timeout); err != nil {
					return err
				}
			}
			return records.NewGroup(p.store, path, timeout).CheckRights(ctx)
		})
	})
	err := checks.Wait()
	return records.NewGroup(p.store, path, timeout), err
}

func (p *Processor) untilReached(ctx context.Context, what string, try func() error) error {
	timings := p.timings
	for backoff := (retry.Backoff{First: timings.FirstRetry(), Max: timings.Heartbeat}); ; {
		err := try()
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if p.isSetup(err) {
			return fmt.Errorf("cannot read %s: %w", p.path, err)
		}
		p.board.turned(err)
		p.spacing.Warn(p.log, "", "cannot reach "+what+"; retrying", zap.Error(err))
		if !backoff.Wait(ctx) {
			return nil
		}
	}
}

// isSetup reports whether err, met at start, means that a setting is wrong. A
// credential gets a lease to come up with a token: its source may be starting too.
func (p *Processor) isSetup(err error) bool {
	if broker.LacksToken(err) && time.Since(p.board.read().began) < p.timings.Lease {
		return false
	}
	_, ambiguous := errors.AsType[*records.SpellingError](err)
	return ambiguous || broker.IsSetup(err) ||
		errors.Is(err, checkpointstore.ErrNoContainer) || errors.Is(err, checkpointstore.ErrAccessDenied)
}

func (p *Processor) warnOfUnknownStarts(hub broker.Hub) {
	for id := range p.options.PartitionStarts {
		if !slices.Contains(hub.Partitions, id) {
			p.log.Warn("a start position is set for a partition that the hub does not have", zap.String("partition", id))
		}
	}
}

// linkRefused stops the processor if its first links show a wrong setting. Only an
// attach can tell that the consumer group is missing or that the key cannot listen.
func (p *Processor) linkRefused(err error) {
	atStart := time.Since(p.board.read().joined) < p.timings.Setup()
	if atStart && !p.proven.Load() && p.isSetup(err) {
		p.stop(fmt.Errorf("cannot read %s: %w", p.path, err))
	}
}
