package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/ownership"
)

// claimSuspended suspends the partitions and claims each as its owner lets go. It starts
// over at each listing, since a suspension that it found may be resumed, and a member may
// claim a partition for a moment before it sees the suspension.
func (v *visit) claimSuspended(ctx context.Context) error {
	return v.awaitOwners(ctx, func(ctx context.Context) (bool, error) {
		wanted := v.unclaimed()
		snapshot, vacant, err := v.listOwners(ctx, wanted, true)
		if err != nil {
			return false, err
		}
		if err := v.checkRivals(snapshot, wanted); err != nil {
			return false, err
		}
		err = each(ctx, wanted, func(ctx context.Context, i int) error {
			if s := snapshot.Suspensions[wanted[i]]; s.Exists() && (s.Holder == "" || s.Holder == v.member.ID()) {
				return nil
			}
			defer v.member.Hint()
			return v.suspend(ctx, wanted[i], snapshot.Time)
		})
		if err != nil || !vacant {
			return false, err
		}
		if err := v.claimFree(ctx); err != nil || len(v.unclaimed()) > 0 {
			return false, err
		}
		v.noteStanding(snapshot)
		return true, nil
	})
}

func (v *visit) noteStanding(snapshot records.Snapshot) {
	standing := slices.DeleteFunc(slices.Clone(v.partitions), func(id string) bool {
		s := snapshot.Suspensions[id]
		return !s.Exists() || s.Holder != ""
	})
	if len(standing) > 0 {
		v.notef("the suspension of %s stands until it is resumed", describePartitions(standing))
	}
}

// checkRivals refuses partitions that another command has claimed. Under a standing
// suspension nothing else shows it, and two that waited for each other would both time out.
func (v *visit) checkRivals(snapshot records.Snapshot, partitions []string) error {
	for _, id := range partitions {
		if owner := snapshot.Ownerships[id].Owner; ownership.IsVisitor(owner) {
			if err := v.busy(snapshot.Members[owner], snapshot.Time); err != nil {
				return fmt.Errorf("partition %s: %w", id, err)
			}
		}
	}
	return nil
}

// suspend leaves a standing suspension as it is. Its own ends with this member.
func (v *visit) suspend(ctx context.Context, partition string, now time.Time) error {
	return persist(ctx, func() (bool, error) {
		s, err := v.records.Suspension(ctx, partition)
		if err != nil || s.Exists() && (s.Holder == "" || s.Holder == v.member.ID()) {
			return err == nil, err
		}
		if err := v.checkHolder(ctx, s, now); err != nil {
			return false, err
		}
		s.Holder, s.Reason = v.member.ID(), v.reason
		_, written, err := v.records.PutSuspension(ctx, s)
		return written, err
	})
}

// unsuspend deletes a suspension if it is still this member's. It tries once, since
// leaving makes it void.
func (v *visit) unsuspend(ctx context.Context, partition string) error {
	s, err := v.records.Suspension(ctx, partition)
	if err == nil && s.Holder == v.member.ID() {
		_, err = v.records.DeleteSuspension(ctx, s)
	}
	return err
}
