package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/records"
)

var errNotReleased = errors.New("it did not let go in time; look at that owner's log, or restart it; if the fleet has a longer drain timeout, give the same here")

// wait follows suspended partitions until their owners have let go.
type wait struct {
	*Group
	self  string // the caller's own member, if it has one
	needs []records.Feature
	// expired has when each version of an expired member record was first seen.
	expired map[string]time.Time
	// awaited describes the owners at the latest look, and told those already announced.
	awaited string
	told    map[string]bool
	// dead are the owners that were reported as gone with no release.
	dead map[string]bool
	// lease is the longest of the caller's own and those that the awaited owners have stored.
	lease time.Duration
}

func (g *Group) newWait(self string, needs []records.Feature) *wait {
	return &wait{Group: g, self: self, needs: needs, lease: g.timings().Lease, expired: map[string]time.Time{}, told: map[string]bool{}, dead: map[string]bool{}}
}

// until polls for as long as an owner may honestly take.
func (w *wait) until(ctx context.Context, try func(context.Context) (bool, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	began, t := time.Now(), w.timings()
	limit := time.AfterFunc(t.OperatorWait(), func() { cancel(errNotReleased) })
	defer limit.Stop()
	err := poll(ctx, func() (bool, error) {
		done, err := try(ctx)
		if w.lease > t.Lease {
			t.Lease = w.lease
			limit.Reset(t.OperatorWait() - time.Since(began))
		}
		return done, err
	})
	if err != nil && ctx.Err() != nil && w.awaited != "" {
		return fmt.Errorf("waiting for %s: %w", w.awaited, err)
	}
	return err
}

// look lists the group, and reports whether it shows nobody who could deliver from the
// partitions. A member that has expired could still wake, so it is expelled if it owns
// one of them or would not obey.
func (w *wait) look(ctx context.Context, partitions []string) (_ records.Snapshot, vacant bool, _ error) {
	snapshot, err := w.records.List(ctx)
	if err == nil {
		err = w.checkCapable(snapshot, w.needs)
	}
	if err != nil {
		return snapshot, false, err
	}
	owns := map[string][]string{}
	for _, id := range partitions {
		if owner := snapshot.Ownerships[id].Owner; owner != "" && owner != w.self {
			owns[owner] = append(owns[owner], id)
		}
	}
	w.noteDead(snapshot, owns)
	var awaited []string
	news := false
	for _, m := range w.members(snapshot) {
		record := snapshot.Members[m.ID]
		if !record.Exists() || len(owns[m.ID]) == 0 && lack(record, w.needs) == "" {
			continue
		}
		w.lease = max(w.lease, record.Lease)
		what := fmt.Sprintf("%.80q to release %s", m.ID, describePartitions(owns[m.ID]))
		if !m.live() {
			what = fmt.Sprintf("%.80q, which is silent, to be expelled", m.ID)
			err = errors.Join(err, w.expel(ctx, record))
		}
		awaited = append(awaited, what)
		news, w.told[m.ID] = news || !w.told[m.ID], true
	}
	if w.awaited = listSome(awaited, func(what string) string { return what }); news {
		w.notef("waiting for %s", w.awaited)
	}
	return snapshot, len(awaited) == 0, err
}

// noteDead tells of owners that saved no last checkpoint, whoever expels them.
func (w *wait) noteDead(snapshot records.Snapshot, owns map[string][]string) {
	for _, id := range slices.Sorted(maps.Keys(owns)) {
		if !strings.HasPrefix(id, visitorPrefix) && !w.dead[id] && !w.owned(snapshot, snapshot.Ownerships[owns[id][0]]) {
			w.dead[id] = true
			w.notef("%.80q fell silent without releasing %s: what it processed after its last checkpoint will repeat", id, describePartitions(owns[id]))
		}
	}
}

// expel first gives a member a newcomer's grace, since an outage of the store may just
// have ended. A heartbeat that lands first changes the ETag and wins.
func (w *wait) expel(ctx context.Context, m records.Member) error {
	if _, seen := w.expired[m.ETag]; !seen {
		w.expired[m.ETag] = time.Now()
	}
	if time.Since(w.expired[m.ETag]) < w.timings().NewcomerGrace() {
		return nil
	}
	_, err := w.records.DeleteMember(ctx, m)
	return err
}

func describePartitions(ids []string) string {
	if len(ids) == 1 {
		return "partition " + ids[0]
	}
	return "partitions " + listSome(ids, func(id string) string { return id })
}
