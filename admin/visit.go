package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/ownership"
)

// visitorPrefix starts the id of a command's member.
const visitorPrefix = "baton-admin-"

var (
	errLapsed    = errors.New("the lease ran out: the checkpoint store is not answering")
	errNotJoined = errors.New("could not join the consumer group in time")
)

// visit is a short membership that owns some partitions and reads none.
type visit struct {
	*Group
	member *ownership.Member
	// live says that the group may be running, so the partitions are suspended for reason.
	live       bool
	reason     string
	partitions []string
	claims     []*ownership.Claim // by index in partitions; nil where there is none
	epochs     []int64
}

func (g *Group) join(partitions []string, live bool, reason string) *visit {
	t := g.timings()
	member := ownership.Join(visitorPrefix+strings.ToLower(rand.Text()[:10]), ownership.Config{
		Group: g.records, Heartbeat: t.Heartbeat, Lease: t.Lease, ForeignExpiry: t.ForeignExpiry,
		Logger: zap.NewNop(), Changed: retry.NewSignal(), Spacing: &retry.Spacing{},
		// A leaving member has no quota, so no worker gives it anything.
		// It lists every feature, so the others go on as they were.
		Record: &records.Member{State: records.Leaving, Features: append([]records.Feature{records.Hints, records.Loads}, toMove...)},
	})
	return &visit{
		Group: g, member: member, live: live, reason: reason, partitions: partitions,
		claims: make([]*ownership.Claim, len(partitions)), epochs: make([]int64, len(partitions)),
	}
}

// claim takes every partition under a new epoch.
func (v *visit) claim(ctx context.Context) error {
	view, err := v.awaitLease(ctx)
	if err != nil {
		return err
	}
	if v.live {
		return v.claimSuspended(ctx)
	}
	if err := v.claimFree(ctx, view); err != nil {
		return err
	}
	if unclaimed := v.unclaimed(); len(unclaimed) > 0 {
		return fmt.Errorf("partition %s: %w", unclaimed[0], errTakenOver)
	}
	return nil
}

// claimFree claims what has no owner in the view.
func (v *visit) claimFree(ctx context.Context, view ownership.View) error {
	return each(ctx, v.partitions, func(ctx context.Context, i int) (err error) {
		// A view has every partition that was asked for.
		seen := view.Partitions[slices.IndexFunc(view.Partitions, func(p ownership.Partition) bool { return p.ID == v.partitions[i] })]
		// One in this member's name with no claim has had a write of unknown outcome.
		if v.claims[i] == nil && (seen.Owner == "" || seen.Owner == v.member.ID()) {
			v.claims[i], v.epochs[i], err = v.member.Claim(ctx, seen)
		}
		return err
	})
}

func (v *visit) unclaimed() (partitions []string) {
	for i, claim := range v.claims {
		if claim == nil {
			partitions = append(partitions, v.partitions[i])
		}
	}
	return partitions
}

// awaitLease looks until the lease is valid. In a stopped group it also waits until every
// expired member has been expelled, so that a frozen one cannot wake as an owner.
func (v *visit) awaitLease(ctx context.Context) (ownership.View, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, v.timings().OperatorJoin(), errNotJoined)
	defer cancel()
	var view ownership.View
	err := poll(ctx, func() (_ bool, err error) {
		if view, err = v.look(ctx); err != nil {
			return false, err
		}
		if !v.live && len(view.Peers) > 0 {
			err = v.checkMembers(ctx)
		} else if v.member.Held() {
			return true, nil
		}
		return false, cmp.Or(err, v.member.Err())
	})
	return view, err
}

func (v *visit) look(ctx context.Context) (ownership.View, error) {
	view, err := v.member.Look(ctx, v.partitions)
	if err == nil {
		v.member.Resume(view)
	}
	return view, err
}

func (v *visit) checkMembers(ctx context.Context) error {
	snapshot, err := v.list(ctx)
	if err != nil {
		return err
	}
	return v.admit(snapshot, v.member.ID(), v.live)
}

// leave releases the partitions, resumes what it suspended and deletes the member
// record. Only the last needs a report: ownerships and suspensions end with that record.
func (v *visit) leave(ctx context.Context) error {
	strays := v.member.Strays()
	_ = each(ctx, v.partitions, func(ctx context.Context, i int) error {
		if v.claims[i] != nil {
			_ = v.claims[i].Release(ctx)
		} else if slices.Contains(strays, v.partitions[i]) {
			_ = v.member.ReleaseStray(ctx, v.partitions[i])
		}
		return nil
	})
	if v.live {
		_ = each(ctx, v.partitions, func(ctx context.Context, i int) error {
			_ = v.unsuspend(ctx, v.partitions[i])
			return nil
		})
	}
	if err := v.member.Leave(ctx); err != nil {
		return fmt.Errorf("could not leave the group, so workers may wait %s for its partitions: %w", v.timings().Lease, err)
	}
	return nil
}
