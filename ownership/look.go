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

// View is the group at one look.
type View struct {
	// Peers are the other members and the live foreign owners, in order of id.
	Peers []loadbalancer.Instance
	// Partitions are those asked for, and any others that members own, in order.
	Partitions []Partition
	// Takers counts the members that renew their leases and would take a partition.
	Takers int
	// Again is how soon a peer's lease may run out, at most one heartbeat.
	Again time.Duration
	// Members are the other members' records, and Time is the store's.
	Members map[string]records.Member
	Time    time.Time
	// Trouble is why a silent member could not be checked or expelled.
	Trouble error
	// Hinted says that the hint was touched since the last look, so all members look.
	Hinted bool

	run int
}

// Partition is one partition at a look. Its Owner is empty if it may be claimed.
type Partition struct {
	loadbalancer.Partition
	// Neglected says that it has no owner, or one that shows no sign of life.
	Neglected bool
	// Suspension exists while one stands.
	Suspension records.Suspension
	// Load and Heir are as in its record.
	Load float64
	Heir string
	// Checkpoint is as listed, and may not exist.
	Checkpoint records.Checkpoint

	record     records.Ownership
	epochFloor int64
}

// Look lists the group once and expels the members whose leases have run out.
// After an error the view serves only [Member.Resume]. One goroutine at a time may
// call it.
func (m *Member) Look(ctx context.Context, partitions []string) (View, error) {
	began := time.Now()
	m.mu.Lock()
	run := m.currentRun()
	m.mu.Unlock()

	snapshot, err := m.config.Group.List(ctx)
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.outage.note(began, time.Now(), m.timings)
		return View{run: run}, err
	}
	_, listed := snapshot.Members[m.id]
	delete(snapshot.Members, m.id)
	if m.roster.awaited(snapshot) || !listed && run != 0 {
		m.beatNow.Raise()
	}

	suspects, again := m.roster.suspects(snapshot, m.patience(), time.Now())
	trouble := m.settleAll(ctx, snapshot, suspects)
	if trouble != nil && ctx.Err() == nil {
		again = min(again, m.timings.Retry())
		m.config.Spacing.Warn(m.log, "", "could not check or expel a silent member", zap.Error(trouble))
	}
	view := m.roster.judge(snapshot, partitions, time.Now())
	view.Again, view.Trouble, view.run = again, trouble, run
	view.Hinted, m.listed = snapshot.Changed != m.listed, snapshot.Changed
	m.remember(snapshot, view)
	for _, s := range snapshot.Suspensions {
		if m.roster.gone[s.Holder] {
			_, _ = m.config.Group.DeleteSuspension(ctx, s) // it is void, deleted or not
		}
	}
	return view, nil
}

// settleAll makes snapshot.Members true of the suspects, or says why it cannot.
func (m *Member) settleAll(ctx context.Context, snapshot records.Snapshot, suspects map[string]records.Member) error {
	var mu sync.Mutex
	var calls errgroup.Group
	for id, member := range suspects {
		calls.Go(func() error {
			stored, err := m.settle(ctx, member)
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

// settle deletes a member's record if given a version of it, and returns what the
// store has afterwards. A heartbeat that lands first changes the ETag and wins.
func (m *Member) settle(ctx context.Context, member records.Member) (records.Member, error) {
	if member.Exists() {
		deleted, err := m.config.Group.DeleteMember(ctx, member)
		if deleted && member.ID != m.id {
			m.log.Info("expelled a member whose lease ran out", zap.String("member", member.ID))
		}
		if deleted || err != nil {
			return records.Member{}, err
		}
	}
	return m.config.Group.Member(ctx, member.ID)
}

// remember keeps what a look means for later claims, links, heartbeats and hints.
func (m *Member) remember(snapshot records.Snapshot, view View) {
	inviting, yields := m.guests.watch(view, m.timings, time.Now())
	if m.yields.Swap(yields) != yields {
		if yields {
			m.log.Info("an official processor was refused a partition; links attach with owner level 0 until it has its share")
		} else {
			m.log.Info("links attach with their epochs again")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = neighboursOf(m.id, snapshot, time.Now())
	if m.inviting != inviting {
		m.inviting = inviting
		m.beatNow.Raise()
	}
	for id, o := range snapshot.Ownerships {
		m.epochs[id] = max(m.epochs[id], o.Epoch) // an official SDK may erase the stored one
	}
}

// Yields reports whether links should attach with owner level 0.
func (m *Member) Yields() bool { return m.yields.Load() }
