package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

const lookInstead = "To have a look, use `baton peek`, or a consumer group of your own"

// checkJoin refuses to consume where the store shows that events would probably be
// taken from a fleet or repeated. It waits out a busy store: to skip the check would let
// the processor save a start, after which nothing shows that the group was new.
func (p *process) checkJoin(e endpoints, f consumeFlags, b broker.Broker, hub broker.Hub, t timing.Timings, log *zap.Logger) error {
	spacing := &retry.Spacing{First: t.Reminder()}
	group, err := e.snapshot(p.stop, f.group, t)
	for backoff := (retry.Backoff{First: t.FirstRetry(), Max: t.Heartbeat}); passing(err) && p.stop.Err() == nil; {
		spacing.Warn(log, "", "cannot reach the checkpoint store; retrying", zap.Error(err))
		backoff.Wait(p.stop)
		group, err = e.snapshot(p.stop, f.group, t)
	}
	if err != nil {
		return err
	}

	onScreen := writesToTerminal(p.stdout)
	// A worker has no terminal, and does not stop after a few events.
	look := onScreen || readsFromTerminal(p.stdin) || f.maxEvents != math.MaxInt64
	transactional := func(c records.Checkpoint) bool { return c.Use == records.Transactional }
	switch member := liveMember(group, t); {
	case slices.ContainsFunc(slices.Collect(maps.Values(group.Checkpoints)), transactional):
		return f.force.refuse(errors.New("this consumer group applies each event to a database exactly once, and would never get the events that consume takes"), lookInstead)
	case member != "" && look:
		return f.force.refuse(fmt.Errorf("%s is reading this consumer group, and consume from a terminal or with --max-events would take a share of its events for good", member), lookInstead)
	case len(group.Checkpoints) > 0 && onScreen && !e.target.Emulated(): // an emulator's events are there to be tried out
		return f.force.refuse(errors.New("this consumer group has checkpoints, and its workers would never get the events that consume shows on a terminal"), lookInstead)
	case len(group.Checkpoints) == 0:
		if lease := e.olderLease(p.stop); lease != "" {
			return f.force.refuse(errors.New(describeOlderLease(lease)+", so its events would be repeated or passed over"), importOlderLeases)
		}
	case look && len(group.Members) == 0 && p.readElsewhere(b, hub, t):
		// A mistyped store has state too, once it has been used while the workers were stopped.
		if later, err := e.snapshot(p.stop, f.group, t); err == nil && liveMember(later, t) == "" {
			return f.force.refuse(fmt.Errorf("another reader has this consumer group, and keeps no state in %s %s: consume would take its partitions and repeat its events", e.kind(), e.address()),
				"Check the "+e.kind()+"'s name. "+lookInstead)
		}
	}
	return nil
}

// passing reports whether a store's error may go away with no change of a setting.
func passing(err error) bool {
	return err != nil && !errors.Is(err, checkpointstore.ErrNoContainer) && !errors.Is(err, checkpointstore.ErrAccessDenied) &&
		!errors.As(err, new(*records.SpellingError))
}

// snapshot lists the group under the spelling that the processor will choose.
func (e endpoints) snapshot(ctx context.Context, flags groupFlags, t timing.Timings) (records.Snapshot, error) {
	group, err := e.group(ctx, flags, nil, nil)
	if err != nil {
		return records.Snapshot{}, err
	}
	return records.NewGroup(e.store, group.Path(), t.Call()).List(ctx)
}

// liveMember names a Baton or an official processor that is alive in the group, if any is.
func liveMember(group records.Snapshot, t timing.Timings) string {
	for _, id := range slices.Sorted(maps.Keys(group.Members)) {
		if !group.Members[id].Life(group.Time, t).Expired() {
			return id
		}
	}
	for _, o := range group.Ownerships {
		if life, owned := group.OwnerLife(o, t); owned && !life.Expired() {
			return o.Owner
		}
	}
	return ""
}

// checkAlone is for a store that is yet to be created. The processor would refuse too,
// but only after a mistyped name had left a container behind.
func (p *process) checkAlone(e endpoints, f force, b broker.Broker, hub broker.Hub, t timing.Timings) error {
	// A peer that has started meanwhile created the store first.
	if !p.readElsewhere(b, hub, t) || e.reachStore(p.stop) == nil {
		return nil
	}
	return f.refuse(fmt.Errorf("another reader has this consumer group, and %s %s does not exist: consume would take its partitions and repeat its events", e.kind(), e.address()),
		"Check the "+e.kind()+"'s name. "+lookInstead)
}

// readElsewhere reports whether the hub says that the group has a reader. It leaves any error to the processor.
func (p *process) readElsewhere(b broker.Broker, hub broker.Hub, t timing.Timings) bool {
	ctx, cancel := context.WithTimeout(p.stop, t.Lease)
	defer cancel()
	return errors.Is(broker.OtherReader(ctx, b, hub.Partitions), broker.ErrStolen)
}
