package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/ownership"
)

var errNotJoined = errors.New("could not join the consumer group in time")

// visit is a call's short membership of the group. It may own some partitions, and reads none.
type visit struct {
	*Group
	member *ownership.Visitor // nil while the call only watches
	// live says that the group may be running, so the partitions are suspended for reason.
	live   bool
	reason string

	partitions []string
	// By index in partitions: the epoch of each claim, or zero, and whether its checkpoint was reset.
	epochs []int64
	reset  []bool

	// awaited describes the owners that the latest listing showed, and lease is the longest
	// of theirs and the caller's own. told has the owners and the deaths that were announced.
	awaited string
	lease   time.Duration
	told    map[string]bool
}

// watch begins a visit that is no member yet.
func (g *Group) watch(partitions []string) *visit {
	return &visit{
		Group: g, partitions: partitions, epochs: make([]int64, len(partitions)), reset: make([]bool, len(partitions)),
		lease: g.timings.Lease, told: map[string]bool{},
	}
}

func (g *Group) join(partitions []string, live bool, reason string) *visit {
	v := g.watch(partitions)
	v.member, v.live, v.reason = ownership.Visit(g.records, g.timings, partitions), live, reason
	return v
}

// claim takes every partition under a new epoch.
func (v *visit) claim(ctx context.Context) error {
	if err := v.awaitLease(ctx); err != nil {
		return err
	}
	if v.live {
		return v.claimSuspended(ctx)
	}
	if err := v.claimFree(ctx); err != nil {
		return err
	}
	if unclaimed := v.unclaimed(); len(unclaimed) > 0 {
		return fmt.Errorf("partition %s: %w", unclaimed[0], errTakenOver)
	}
	return nil
}

// claimFree claims what had no owner at the latest listing.
func (v *visit) claimFree(ctx context.Context) error {
	return each(ctx, v.partitions, func(ctx context.Context, i int) (err error) {
		if v.epochs[i] == 0 {
			v.epochs[i], err = v.member.Claim(ctx, v.partitions[i])
		}
		return err
	})
}

func (v *visit) unclaimed() (partitions []string) {
	for i, epoch := range v.epochs {
		if epoch == 0 {
			partitions = append(partitions, v.partitions[i])
		}
	}
	return partitions
}

// awaitLease lists until the lease is valid. In a stopped group it also waits until every
// expired member has been expelled, so that a frozen one cannot wake as an owner. That
// may take a lease, and a slow store gets another.
func (v *visit) awaitLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*v.timings.Lease, errNotJoined)
	defer cancel()
	return poll(ctx, func() (bool, error) {
		snapshot, err := v.member.List(ctx)
		if !v.live {
			err = cmp.Or(v.admit(snapshot, false), err)
		}
		valid, beatErr := v.member.Lease()
		if valid && (v.live || err == nil && len(snapshot.Members) == 0) {
			return true, nil
		}
		return false, cmp.Or(err, beatErr)
	})
}

func (v *visit) checkMembers(ctx context.Context) error {
	snapshot, err := v.list(ctx)
	if err != nil {
		return err
	}
	delete(snapshot.Members, v.member.ID())
	return v.admit(snapshot, v.live)
}

// leave releases the partitions, resumes what it suspended and deletes the member
// record. Only the last needs a report: ownerships and suspensions end with that record.
func (v *visit) leave(ctx context.Context) error {
	_ = each(ctx, v.partitions, func(ctx context.Context, i int) error {
		if _ = v.member.Release(ctx, v.partitions[i], v.reset[i]); v.live {
			_ = v.unsuspend(ctx, v.partitions[i])
		}
		return nil
	})
	if err := v.member.Leave(ctx); err != nil {
		return fmt.Errorf("could not leave the group, so workers may wait %s for its partitions: %w", v.timings.Lease, err)
	}
	return nil
}

// stepOut ends the membership, if there is one, of a visit that owns nothing.
func (v *visit) stepOut(ctx context.Context) {
	if v.member == nil {
		return
	}
	if err := v.member.Leave(context.WithoutCancel(ctx)); err != nil {
		v.notef("could not delete this command's member record, which expires in %s: %v", v.timings.Lease, err)
	}
	v.member = nil
}
