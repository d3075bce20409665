package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	writeAttempts = 5
	retryDelay    = 100 * time.Millisecond
)

var errTakenOver = errors.New("another instance has taken the partition")

// Execute carries out a plan and notes in it what was written. It joins the
// group, and owns every partition of the plan before it writes any checkpoint.
// Once it has begun to write, the end of ctx no longer stops it.
func (g *Group) Execute(ctx context.Context, plan *Plan) (err error) {
	if plan.Live != nil {
		return plan.Live
	}
	partitions := make([]string, len(plan.Changes))
	for i, change := range plan.Changes {
		partitions[i] = change.To.Partition
	}
	v := g.join(partitions)
	defer func() { err = errors.Join(err, v.leave(context.WithoutCancel(ctx))) }()
	if err := v.claim(ctx); err != nil {
		return err
	}
	err = each(ctx, partitions, func(ctx context.Context, i int) error {
		plan.Changes[i].To.Epoch = v.epochs[i]
		return g.resolve(ctx, &plan.Changes[i])
	})
	if err != nil {
		return err
	}
	// An official processor that has started meanwhile respects no fence.
	if err := v.checkAlone(ctx); err != nil {
		return err
	}
	plan.Begun = true
	// One failure stops no other write, so each outcome is known.
	errs := make([]error, len(partitions))
	_ = each(context.WithoutCancel(ctx), partitions, func(ctx context.Context, i int) error {
		if err := v.write(ctx, &plan.Changes[i]); err != nil {
			errs[i] = fmt.Errorf("partition %s: %w", partitions[i], err)
		}
		return nil
	})
	return errors.Join(errs...)
}

// write stores the new checkpoint by compare-and-swap. Its epoch is above every
// earlier owner's, so a late write of theirs fails and is not repeated.
func (v *visit) write(ctx context.Context, change *Change) error {
	failure := errors.New("another writer keeps changing the checkpoint")
	for attempt := 0; ; attempt++ {
		stored, err := v.records.Checkpoint(ctx, change.To.Partition)
		switch {
		case err != nil && attempt == writeAttempts:
			return fmt.Errorf("the checkpoint may or may not be written: %w", err)
		case err != nil:
			failure = err
			retry.Sleep(ctx, retryDelay)
			continue
		case stored.Epoch == change.To.Epoch:
			change.Written = true // an earlier attempt's reply was lost
			return nil
		case stored.Epoch > change.To.Epoch:
			return errTakenOver
		case !v.member.Held():
			return errLapsed
		case attempt == writeAttempts:
			return failure
		}
		change.From, change.To.Version = stored, stored.Version
		var written records.Checkpoint
		if written, change.Written, err = v.records.PutCheckpoint(ctx, change.To); change.Written {
			change.To = written
			return nil
		}
		if err != nil {
			failure = err
			retry.Sleep(ctx, retryDelay)
		}
	}
}
