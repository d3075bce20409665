package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/ownership"
)

// SuspendOptions configures [Group.Suspend].
type SuspendOptions struct {
	// Partitions are the ids to suspend. The default, nil, is all that the hub has.
	Partitions []string
	// Reason is shown by [Group.Status], up to 400 bytes of it. The default is none. A
	// partition that is suspended already keeps its own reason. If Partitions names such a
	// partition, a different Reason is refused with a [*RiskError].
	Reason string
}

// Suspend takes partitions out of the group until [Group.Resume], through restarts.
// Once it returns nil, their owners have saved their checkpoints and nothing more is
// delivered. Other partitions do not pause. A group that the store has no state for, or
// whose readers are on another store, is refused with a [*RiskError].
//
// It returns the partitions that are suspended. With an error their suspensions stand
// all the same, but they may still be being read: call Suspend again, or Resume. After
// [ErrUnsaved] they are not being read, and the error says which events will repeat.
func (g *Group) Suspend(ctx context.Context, options *SuspendOptions) ([]string, error) {
	o := orZero(options)
	_, partitions, err := g.choose(ctx, o.Partitions)
	if err != nil {
		return nil, err
	}
	snapshot, err := g.list(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.checkCapable(snapshot, false); err != nil {
		return nil, err
	}
	if _, err := g.checkHub(ctx, snapshot, partitions); err != nil {
		return nil, err
	}
	if err := g.checkKnown(snapshot); err != nil {
		return nil, err
	}
	for _, id := range partitions {
		if old := snapshot.Suspensions[id]; o.Partitions != nil && o.Reason != "" && old.Holder == "" && old.Reason != "" && old.Reason != records.BoundText(o.Reason) {
			if err := g.risk(fmt.Sprintf("partition %s is suspended already, for the reason %.80q: with yours in its place, your resume would end that too", id, old.Reason),
				"Leave that partition out"); err != nil {
				return nil, err
			}
		}
	}
	// A suspension with no reason may be someone else's too, and must not pass for this
	// call's. If all partitions have one, this call only explains them.
	all := !slices.ContainsFunc(partitions, func(id string) bool { return !snapshot.Suspensions[id].Exists() })
	suspended, err := eachThat(ctx, partitions, func(ctx context.Context, id string) (bool, error) {
		err := g.stand(ctx, id, o.Reason, func(old string) bool { return o.Partitions != nil || all && old == "" })
		return err == nil, err
	})
	if g.hint(ctx, suspended); err != nil {
		return suspended, err
	}
	v := g.watch(partitions)
	defer v.stepOut(ctx)
	err = v.awaitOwners(ctx, func(ctx context.Context) (bool, error) {
		snapshot, vacant, err := v.listOwners(ctx, partitions, false)
		if errors.Is(err, ownership.ErrLapsed) {
			v.stepOut(ctx) // it owned nothing, and joins again if it must
			return false, nil
		} else if err != nil {
			return false, err
		}
		if err := g.checkStanding(ctx, snapshot, partitions); err != nil || !vacant {
			return false, err
		}
		return g.free(ctx, snapshot, partitions)
	})
	if err == nil {
		_, err = eachThat(ctx, partitions, func(ctx context.Context, id string) (bool, error) { return false, g.checkSaved(ctx, id) })
	}
	return suspended, err
}

// checkSaved reads the records themselves, since a listing may be from before the release.
func (g *Group) checkSaved(ctx context.Context, partition string) error {
	var o records.Ownership
	var c records.Checkpoint
	if err := persist(ctx, func() (_ bool, err error) {
		if o, err = g.records.Ownership(ctx, partition); err == nil && o.Repeat.Why != "" {
			c, err = g.records.Checkpoint(ctx, partition)
		}
		return err == nil, err
	}); err != nil || o.Repeat.Why == "" {
		return err
	}
	events := "the events from its start"
	if c.Exists() && c.SequenceNumber >= o.Repeat.Through {
		return nil // a save that seemed to fail has landed
	} else if c.Exists() && c.SequenceNumber >= 0 {
		events = fmt.Sprint("events ", c.SequenceNumber+1)
	}
	return fmt.Errorf("%w, so %s to %d will be delivered again: %q", ErrUnsaved, events, o.Repeat.Through, o.Repeat.Why)
}

// stand writes a suspension with no holder, in place of any other. One that stands
// already keeps its reason, unless that is to be replaced.
func (g *Group) stand(ctx context.Context, partition, reason string, replace func(old string) bool) error {
	unsure := false
	err := persist(ctx, func() (bool, error) {
		s, err := g.records.Suspension(ctx, partition)
		if err != nil {
			return false, err
		}
		if s.Exists() && s.Holder == "" && (reason == "" || !replace(s.Reason) || s.Reason == records.BoundText(reason)) {
			return true, nil
		}
		s.Holder, s.Reason = "", reason
		_, written, err := g.records.PutSuspension(ctx, s)
		unsure = unsure || err != nil && !final(err)
		return written, err
	})
	if err != nil && unsure {
		return fmt.Errorf("it may or may not be suspended: %w", err)
	}
	return err
}

func (g *Group) checkStanding(ctx context.Context, snapshot records.Snapshot, partitions []string) error {
	return each(ctx, partitions, func(ctx context.Context, i int) (err error) {
		s := snapshot.Suspensions[partitions[i]]
		if !s.Exists() || s.Holder != "" {
			s, err = g.records.Suspension(ctx, partitions[i])
		}
		if err == nil && (!s.Exists() || s.Holder != "") {
			return errResumed
		}
		return err
	})
}

// free reads the ownerships themselves, which a listing may show as they were before
// the suspensions landed. Whoever claims after this read sees the suspension.
func (g *Group) free(ctx context.Context, snapshot records.Snapshot, partitions []string) (bool, error) {
	owned, err := eachThat(ctx, partitions, func(ctx context.Context, id string) (bool, error) {
		o, err := g.records.Ownership(ctx, id)
		if err != nil || o.Owner == "" || o.Foreign() {
			return g.owned(snapshot, o), err
		}
		owner, err := g.records.Member(ctx, o.Owner)
		return owner.Exists(), err
	})
	return err == nil && len(owned) == 0, err
}

// hint asks the members to list the group, if some partitions have changed. The change stands
// although ctx may have ended, so they are told all the same.
func (g *Group) hint(ctx context.Context, changed []string) {
	if len(changed) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*g.timings.Call())
	defer cancel()
	if err := persist(ctx, func() (bool, error) {
		err := g.records.Touch(ctx)
		return err == nil, err
	}); err != nil {
		g.notef("could not tell the members, which may take %s to see it: %v", g.timings.Rest(), err)
	}
}

// checkIdle refuses partitions that a listing shows a live command to have suspended.
func (g *Group) checkIdle(snapshot records.Snapshot, partitions []string) error {
	for _, id := range partitions {
		if err := g.busy(snapshot.Members[snapshot.Suspensions[id].Holder], snapshot.Time); err != nil {
			return fmt.Errorf("partition %s: %w", id, err)
		}
	}
	return nil
}

// checkHolder refuses a suspension whose holder is alive. An expired one need not be
// expelled first: what keeps two commands apart in the end is the claim.
func (g *Group) checkHolder(ctx context.Context, s records.Suspension, now time.Time) error {
	if s.Holder == "" {
		return nil
	}
	holder, err := g.records.Member(ctx, s.Holder)
	if err != nil {
		return err
	}
	return g.busy(holder, now)
}

func (g *Group) busy(command records.Member, now time.Time) error {
	if life := command.Life(now, g.timings); command.Exists() && !life.Expired() {
		return fmt.Errorf("%w, as %.80q: try again when it has ended, or in %s if it was killed", ErrBusy, command.ID, outlive([]Member{{life: life}}))
	}
	return nil
}

// eachThat returns the partitions for which do reports true. One failure stops no
// other call, so each outcome is known.
func eachThat(ctx context.Context, partitions []string, do func(ctx context.Context, id string) (bool, error)) ([]string, error) {
	chosen, errs := make([]string, len(partitions)), make([]error, len(partitions))
	stopped := each(ctx, partitions, func(ctx context.Context, i int) error {
		yes, err := do(ctx, partitions[i])
		if err != nil {
			errs[i] = fmt.Errorf("partition %s: %w", partitions[i], err)
		} else if yes {
			chosen[i] = partitions[i]
		}
		return nil
	})
	return slices.DeleteFunc(chosen, func(id string) bool { return id == "" }), cmp.Or(errors.Join(errs...), stopped)
}
