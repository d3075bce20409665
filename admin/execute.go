package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/ownership"
)

const (
	writeAttempts = 5
	retryDelay    = 100 * time.Millisecond
)

var errTakenOver = errors.New("another instance has taken the partition")

// execute carries out a plan and notes in it what was written. It joins the
// group, and owns every partition of the plan before it writes any checkpoint.
// Once it has begun to write, the end of ctx no longer stops it.
func (g *Group) execute(ctx context.Context, plan *plan) (err error) {
	if plan.Refusal != nil {
		return plan.Refusal
	}
	partitions := plan.partitions()
	v := g.join(partitions, plan.Live, "a reset is under way")
	defer func() { err = errors.Join(err, v.leave(context.WithoutCancel(ctx))) }()
	if err := v.claim(ctx); err != nil {
		return err
	}
	if plan.Live {
		// The owners read on until they let go, so "latest" has moved.
		snapshot, err := g.list(ctx)
		if err == nil {
			err = g.draft(ctx, plan, snapshot)
		}
		if err != nil {
			return err
		}
	}
	err = each(ctx, partitions, func(ctx context.Context, i int) error {
		change := &plan.Steps[i]
		change.To.Epoch = v.epochs[i]
		if err := g.refresh(ctx, change); err != nil || plan.Strangers {
			return err // reading an event would take a stranger's link
		}
		return g.resolve(ctx, change)
	})
	if err != nil {
		return err
	}
	if err := g.checkOnce(plan); err != nil {
		return err
	}
	// An official processor that has started meanwhile respects no fence.
	if err := v.checkMembers(ctx); err != nil {
		return err
	}
	plan.Begun = true
	_, err = eachThat(context.WithoutCancel(ctx), partitions, func(ctx context.Context, id string) (bool, error) {
		i := slices.Index(partitions, id)
		err := v.write(ctx, &plan.Steps[i])
		v.reset[i] = err == nil
		return v.reset[i], err
	})
	return err
}

// refresh reads an exactly-once checkpoint itself. A listing may be from before its owner's
// last commit, and would then make a rewind look like a step forward.
func (g *Group) refresh(ctx context.Context, change *step) error {
	if change.From.Use != records.Transactional {
		return nil
	}
	return persist(ctx, func() (_ bool, err error) {
		change.From, err = g.records.Checkpoint(ctx, change.To.Partition)
		return err == nil, err
	})
}

// write stores the new checkpoint by compare-and-swap. Its epoch is above every
// earlier owner's, so a late write of theirs fails and is not repeated.
func (v *visit) write(ctx context.Context, change *step) error {
	sent := false // a write that the store has not been read since
	err := persist(ctx, func() (bool, error) {
		stored, err := v.records.Checkpoint(ctx, change.To.Partition)
		if err != nil {
			return false, err
		}
		sent = false
		switch valid, _ := v.member.Lease(); {
		case stored.Epoch == change.To.Epoch: // an earlier attempt's reply was lost
			change.Written = true
			return true, nil
		case stored.Epoch > change.To.Epoch:
			return true, errTakenOver
		case !valid:
			return true, ownership.ErrLapsed
		}
		change.From, change.To.Version, change.To.Use = stored, stored.Version, stored.Use
		if !stored.Exists() {
			change.From = records.Checkpoint{}
		}
		written, ok, err := v.records.PutCheckpoint(ctx, change.To)
		if sent, change.Written = true, ok; ok {
			change.To = written
		}
		return ok, err
	})
	if err != nil && sent {
		return fmt.Errorf("the checkpoint may or may not be written: %w", err)
	}
	return err
}
