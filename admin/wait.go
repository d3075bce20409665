package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/ownership"
)

var errNotReleased = errors.New("it did not let go in time; look at that owner's log, or restart it; if the fleet has a longer drain timeout, give the same here")

// awaitOwners polls for as long as an owner may honestly take to let go: it lists the group,
// finishes its work, and may die at the end of that and have to expire.
func (v *visit) awaitOwners(ctx context.Context, try func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	began := time.Now()
	left := func() time.Duration {
		return v.timings.Heartbeat + v.timings.DrainTimeout + 2*v.lease - time.Since(began)
	}
	limit := time.AfterFunc(left(), func() { cancel(errNotReleased) })
	defer limit.Stop()
	err := poll(ctx, func() (bool, error) {
		done, err := try(ctx)
		limit.Reset(left())
		return done, err
	})
	if err != nil && ctx.Err() != nil && v.awaited != "" {
		return fmt.Errorf("waiting for %s: %w", v.awaited, err)
	}
	return err
}

// listOwners lists the group, and reports whether it shows nobody who could deliver from the
// partitions. An owner that has expired could still wake, until it is expelled. With moves,
// so could a member that would ignore a moved checkpoint.
func (v *visit) listOwners(ctx context.Context, partitions []string, moves bool) (_ records.Snapshot, vacant bool, _ error) {
	list, self := v.records.List, ""
	if v.member != nil {
		list, self = v.member.List, v.member.ID()
	}
	snapshot, err := list(ctx)
	if snapshot.Time.IsZero() {
		return snapshot, false, err
	}
	if err := v.checkCapable(snapshot, moves); err != nil {
		return snapshot, false, err
	}
	owns := map[string][]string{}
	for _, id := range partitions {
		if owner := snapshot.Ownerships[id].Owner; owner != "" && owner != self {
			owns[owner] = append(owns[owner], id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(owns)) {
		if !ownership.IsVisitor(id) && !v.owned(snapshot, snapshot.Ownerships[owns[id][0]]) && v.isNews("dead "+id) {
			v.notef("%.80q fell silent without releasing %s: what it processed after its last checkpoint will repeat", id, describePartitions(owns[id]))
		}
	}
	var awaited []string
	news := false
	for _, id := range slices.Sorted(maps.Keys(snapshot.Members)) {
		m := snapshot.Members[id]
		if len(owns[id]) == 0 && (!moves || slices.Contains(m.Features, records.Seeks)) {
			continue
		}
		what := fmt.Sprintf("%.80q to release %s", id, describePartitions(owns[id]))
		if m.Life(snapshot.Time, v.timings).Expired() {
			what = fmt.Sprintf("%.80q, which is silent, to be expelled", id)
			// Only a member may expel another, and there may be no worker left to do it.
			if v.member == nil {
				v.member = ownership.Visit(v.records, v.timings, v.partitions)
			}
		}
		awaited, v.lease, news = append(awaited, what), max(v.lease, m.Lease), v.isNews(id) || news
	}
	if v.awaited = listSome(awaited, func(what string) string { return what }); news {
		v.notef("waiting for %s", v.awaited)
	}
	if len(awaited) == 0 {
		return snapshot, true, nil // a failure to expel any other member is no concern of this call
	}
	if v.member != nil {
		_, beatErr := v.member.Lease()
		err = errors.Join(err, beatErr)
	}
	return snapshot, false, err
}

func (v *visit) isNews(subject string) bool {
	news := !v.told[subject]
	v.told[subject] = true
	return news
}

func describePartitions(ids []string) string {
	if len(ids) == 1 {
		return "partition " + ids[0]
	}
	return "partitions " + listSome(ids, func(id string) string { return id })
}
