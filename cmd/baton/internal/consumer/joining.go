package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/cmd/baton/internal/console"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/connect"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/timing"
)

const peekInstead = "To have a look, use `baton peek`, or a consumer group of your own"

// joining is what the checks before an instance joins its group have to go by.
type joining struct {
	preflight.Endpoints
	console *console.Console
	timings timing.Timings
	log     *zap.Logger
	force   flags.Force
	limited bool // by --max-events
	posting bool // so a terminal shows no event
}

// check is a [preflight.Check].
func (j joining) check(ctx context.Context, b broker.Broker, hub broker.Hub, missing bool) error {
	switch {
	case bool(j.force):
		return nil
	case missing:
		return j.refuseStrangers(j.CheckAlone(ctx, b, hub), j.Kind+" "+j.Address+" does not exist")
	}
	return j.checkJoin(ctx, b, hub)
}

// checkJoin refuses to consume where the store shows that events would probably be
// taken from a fleet or repeated. It waits out a busy store: to skip the check would let
// the processor save a start, after which nothing shows that the group was new.
func (j joining) checkJoin(ctx context.Context, b broker.Broker, hub broker.Hub) error {
	spacing := &retry.Spacing{First: j.timings.Reminder()}
	var group records.Snapshot
	err := connect.Until(ctx, j.timings, func(ctx context.Context) (err error) {
		group, err = j.Snapshot(ctx, j.timings)
		return err
	}, func(err error) {
		spacing.Warn(j.log, "", "cannot reach the checkpoint store; retrying", zap.Error(err))
	}, connect.IsSetup)
	if err != nil || ctx.Err() != nil {
		return err
	}

	onScreen := j.console.WritesToTerminal()
	// A worker has no terminal, and does not stop after a few events.
	byHand := onScreen || j.console.ReadsFromTerminal() || j.limited
	transactional := func(c records.Checkpoint) bool { return c.Use == records.Transactional }
	switch member := liveMember(group, j.timings); {
	case slices.ContainsFunc(slices.Collect(maps.Values(group.Checkpoints)), transactional):
		return j.force.Refuse(errors.New("this consumer group applies each event to a database exactly once, and would never get the events that consume takes"), peekInstead)
	case member != "" && byHand:
		return j.force.Refuse(fmt.Errorf("%s is reading this consumer group, and consume from a terminal or with --max-events would take a share of its events for good", member), peekInstead)
	case len(group.Checkpoints) > 0 && onScreen && !j.posting && !j.Target.Emulated(): // an emulator's events are there to be tried out
		return j.force.Refuse(errors.New("this consumer group has checkpoints, and its workers would never get the events that consume shows on a terminal"), peekInstead)
	case len(group.Checkpoints) == 0:
		if lease := j.OlderLease(ctx); lease != "" {
			return j.force.Refuse(errors.New(lease+", so its events would be repeated or passed over"), preflight.ImportOlderLeases)
		}
	case byHand && len(group.Members) == 0:
		// A mistyped store has state too, once it has been used while the workers were stopped.
		return j.refuseStrangers(connect.Strangers(ctx, b, hub.Partitions, func() (bool, error) {
			later, err := j.Snapshot(ctx, j.timings)
			return liveMember(later, j.timings) != "", err
		}), "keeps no state in "+j.Kind+" "+j.Address)
	}
	return nil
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

// refuseStrangers refuses a group whose reader is not ours, and says what the store lacks. It leaves
// any other error to the processor.
func (j joining) refuseStrangers(err error, lacks string) error {
	if errors.Is(err, connect.ErrStrangers) {
		return j.force.Refuse(fmt.Errorf("%w, and %s: consume would take its partitions and repeat its events", err, lacks), "Check the "+j.Kind+"'s name. "+peekInstead)
	}
	return nil
}
