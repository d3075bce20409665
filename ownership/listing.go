package ownership

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/loadbalancer"
)

// groupView is a listing of the group, and what the roster makes of it.
type groupView struct {
	// Snapshot lacks this member, and those that the listing has expelled.
	records.Snapshot
	// Peers are the other members and the live official processors, in order of id.
	Peers []loadbalancer.Instance
	// Partitions are those asked for, and any others that members own, in order.
	Partitions []partitionView
	// Again is how soon a peer's lease may run out, at most one heartbeat.
	Again time.Duration
	// Trouble is why a silent member could not be checked or expelled.
	Trouble error
	// Hinted says that the hint was touched since the last listing, so all members list.
	Hinted bool

	streak int
}

// partitionView is one partition at a listing. Its Owner is empty if it may be claimed.
type partitionView struct {
	loadbalancer.Partition
	// Neglected says that it has no owner, or one that shows no sign of life.
	Neglected bool
	// Suspension exists while one stands.
	Suspension records.Suspension

	record     records.Ownership
	epochFloor int64
}

// list reads the group once and expels the members whose leases have run out.
// After an error the view serves only resume. One goroutine at a time may
// call it.
func (m *member) list(ctx context.Context, partitions []string) (groupView, error) {
	began := time.Now()
	m.mu.Lock()
	streak := m.currentStreak()
	m.mu.Unlock()

	snapshot, err := m.group.List(ctx)
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.outage.note(began, time.Now(), m.timings)
		return groupView{streak: streak}, err
	}
	_, listed := snapshot.Members[m.id]
	delete(snapshot.Members, m.id)
	if m.roster.awaited(snapshot) || !listed && streak != 0 {
		m.beatNow.Raise()
	}

	suspects, again := m.roster.suspects(snapshot, m.patience(), time.Now())
	trouble := m.settleAll(ctx, snapshot, suspects)
	if trouble != nil && ctx.Err() == nil {
		again = min(again, m.timings.Retry())
		m.spacing.Warn(m.log, "", "could not check or expel a silent member", zap.Error(trouble))
	}
	view := m.roster.judge(snapshot, partitions, time.Now())
	view.Again, view.Trouble, view.streak = again, trouble, streak
	view.Hinted, m.listed = snapshot.Changed != m.listed, snapshot.Changed
	m.remember(view)
	for _, s := range snapshot.Suspensions {
		if m.roster.gone[s.Holder] {
			_, _ = m.group.DeleteSuspension(ctx, s) // it is void, deleted or not
		}
	}
	return view, nil
}

// settleAll makes snapshot.Members true of the suspects, or says why it cannot.
func (m *member) settleAll(ctx context.Context, snapshot records.Snapshot, suspects map[string]records.Member) error {
	var mu sync.Mutex
	var calls errgroup.Group
	for id, member := range suspects {
		calls.Go(func() error {
			stored, err := m.expelOrRead(ctx, member)
			if err != nil {
				return fmt.Errorf("cannot take over from silent member %s: %w", id, err)
			}
			mu.Lock()
			defer mu.Unlock()
			m.roster.settled(snapshot, id, stored)
			return nil
		})
	}
	return calls.Wait()
}

// expelOrRead deletes a member's record if given a version of it, and returns what the
// store has afterwards. A heartbeat that lands first changes the ETag and wins.
func (m *member) expelOrRead(ctx context.Context, member records.Member) (records.Member, error) {
	if member.Exists() {
		deleted, err := m.group.DeleteMember(ctx, member)
		if deleted && member.ID != m.id {
			m.log.Info("expelled a member whose lease ran out", zap.String("member", member.ID))
		}
		if deleted || err != nil {
			return records.Member{}, err
		}
	}
	return m.group.Member(ctx, member.ID)
}

// remember keeps what a listing means for later claims, links, heartbeats and hints.
func (m *member) remember(view groupView) {
	asksToYield, yields := m.guests.watch(view, m.timings, time.Now())
	if m.yields.Swap(yields) != yields {
		if yields {
			m.log.Info("an official processor was refused a partition; links attach with owner level 0 until it has its share")
		} else {
			m.log.Info("links attach with their epochs again")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = neighboursOf(m.id, view.Snapshot, time.Now())
	if m.asksToYield != asksToYield {
		m.asksToYield = asksToYield
		m.beatNow.Raise()
	}
	for id, o := range view.Ownerships {
		m.epochs[id] = max(m.epochs[id], o.Epoch) // an official SDK may erase the stored one
	}
}
