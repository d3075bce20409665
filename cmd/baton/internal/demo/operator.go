package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/processor"
)

const (
	badPartition = 5
	badBody      = "oops"
	// spareGroup is for peeking: the hub refuses a second reader in the workers' own group.
	spareGroup = "debug"
)

// badEvent sends one, and then knows of it only what package admin shows.
func (r *run) badEvent(ctx context.Context) error {
	group, err := admin.Open(ctx, processor.Hub{ConnectionString: r.hub.ConnectionString(), Name: r.hub.HubName()}, r.store, &admin.Options{Timings: timings})
	if err != nil {
		return err
	}
	defer group.Close()

	handled := r.ledger.handledBeside(badPartition)
	r.ledger.spoil(badPartition)
	before, held, err := r.findHeld(ctx, group)
	if err != nil {
		return err
	}
	r.view.report("status", fmt.Sprintf("partition %s is held at event %d: %s", held.ID, *held.Event, held.Reason))

	events, err := group.Peek(ctx, held.ID, &admin.PeekOptions{MaxEvents: 1, Via: spareGroup})
	if err != nil {
		return err
	}
	for _, event := range events {
		r.view.report("peek", fmt.Sprintf("event %d has the body %q", event.SequenceNumber, event.Body))
	}

	began := time.Now()
	if _, err := group.Skip(ctx, held.ID, *held.Event, nil); err != nil {
		return err
	}
	r.ledger.skip(badPartition, *held.Event)
	r.view.report("skip", fmt.Sprintf("done in %.1fs; the other partitions handled %d events meanwhile",
		time.Since(began).Seconds(), r.ledger.handledBeside(badPartition)-handled))

	after, err := group.Status(ctx)
	if err != nil {
		return err
	}
	for i, p := range after.Partitions {
		if p.ID != held.ID && p.Epoch != before.Partitions[i].Epoch {
			err = errors.Join(err, fmt.Errorf("%w: the skip disturbed partition %s", ErrBroken, p.ID))
		}
	}
	return err
}

func (r *run) findHeld(ctx context.Context, group *admin.Group) (status *admin.Status, held admin.Partition, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepLimit, fmt.Errorf("%w: waited %s for status to show the bad event", ErrBroken, stepLimit))
	defer cancel()
	waitErr := r.await(ctx, "status to show the bad event", func() bool {
		if status, err = group.Status(ctx); err != nil {
			return true
		}
		for _, held = range status.Partitions {
			if held.State == "held" && held.Event != nil {
				return true
			}
		}
		return false
	})
	return status, held, errors.Join(context.Cause(ctx), waitErr, err)
}
