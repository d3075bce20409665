package ownership

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/loadbalancer"
)

// View is the group at one look.
type View struct {
	// Peers are the other members and the live foreign owners, in order of id.
	Peers []loadbalancer.Instance
	// Partitions are those asked for, and any others that members hold, in order.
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

	run int
}

// Partition is one partition at a look. Its Owner is empty if it may be claimed.
type Partition struct {
	loadbalancer.Partition
	// Neglected says that it has no owner, or one that shows no sign of life.
	Neglected bool

	record     records.Ownership
	epochFloor int64
}

// unknownOwner stands for the holder of a record that has vanished. No owner id
// has a slash, so it matches no instance.
const unknownOwner = "/"

// Look lists the group once and expels the members whose leases have run out.
// After an error the view serves only [Member.Resume]. One goroutine at a time may
// call it.
func (m *Member) Look(ctx context.Context, partitions []string) (View, error) {
	began := time.Now()
	m.mu.Lock()
	view := View{run: m.currentRun()}
	m.mu.Unlock()

	snapshot, err := m.config.Group.List(ctx)
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.outage.note(began, m.config.Lease)
		return view, err
	}
	if _, listed := snapshot.Members[m.id]; !listed && view.run != 0 {
		m.beatNow.Raise()
	}
	delete(snapshot.Members, m.id)
	view.Again, view.Trouble = m.callRoll(ctx, snapshot)
	view.Members, view.Time = snapshot.Members, snapshot.Time

	peers := map[string]loadbalancer.State{}
	for id, member := range snapshot.Members {
		// A member that has missed a heartbeat may be dead, and gets nothing handed to it.
		punctual := !member.Late(snapshot.Time)
		peers[id] = peerState(member.State, punctual)
		if punctual && (member.State == records.Active || member.State == records.Waiting) {
			view.Takers++
		}
	}
	view.Partitions = m.judge(snapshot, partitions)
	for _, p := range view.Partitions {
		if _, member := peers[p.Owner]; !member && p.Owner != m.id && p.Owner != "" && p.record.Foreign() {
			peers[p.Owner] = loadbalancer.Foreign
		}
	}
	for id, state := range peers {
		view.Peers = append(view.Peers, loadbalancer.Instance{ID: id, State: state})
	}
	slices.SortFunc(view.Peers, func(a, b loadbalancer.Instance) int { return strings.Compare(a.ID, b.ID) })
	m.watchGuests(view)
	return view, nil
}

func peerState(state records.State, punctual bool) loadbalancer.State {
	switch {
	case state == records.Leaving:
		return loadbalancer.Leaving
	case state == records.Impaired:
		return loadbalancer.Impaired
	case state == records.Waiting && punctual:
		return loadbalancer.Waiting
	}
	return loadbalancer.Active
}

// judge says who holds each partition.
func (m *Member) judge(snapshot records.Snapshot, asked []string) []Partition {
	// A peer may have learned of an added partition first.
	ids := slices.Clone(asked)
	for id, o := range snapshot.Ownerships {
		if _, member := snapshot.Members[o.Owner]; member || o.Owner == m.id {
			if _, known := slices.BinarySearchFunc(asked, id, records.ComparePartitions); !known {
				ids = append(ids, id)
			}
		}
	}
	slices.SortFunc(ids, records.ComparePartitions)

	now := time.Now()
	unowned := map[string]time.Time{}
	partitions := make([]Partition, len(ids))
	for i, id := range ids {
		record := snapshot.Ownerships[id]
		record.Partition = id
		fenced := snapshot.Checkpoints[id].Epoch
		p := Partition{record: record, epochFloor: max(record.Epoch+1, fenced+1, snapshot.Time.UnixMilli())}
		p.ID, p.Owner = id, record.Owner
		if m.roster.gone[record.Owner] || record.Foreign() && snapshot.Time.Sub(record.Modified) > m.config.ForeignExpiry {
			p.Owner = ""
		}
		holder, member := snapshot.Members[p.Owner]
		p.Neglected = p.Owner == "" || member && holder.Remaining(snapshot.Time, m.config.Lease) <= 0 ||
			record.Foreign() && snapshot.Time.Sub(record.Modified) > m.config.ForeignExpiry/3
		if p.Owner == "" {
			// Each version of a free record is timed afresh.
			key := id + "/" + record.ETag
			since, seen := m.roster.unowned[key]
			if !seen {
				since = now
			}
			unowned[key] = since
			p.Overdue = now.Sub(since) >= m.config.Lease
			if !record.Exists() && fenced != 0 && len(snapshot.Members) > 0 && !p.Overdue {
				// A peer may be reading it still, and gets a lease to recreate its record.
				p.Owner = unknownOwner
			}
		}
		partitions[i] = p
	}
	m.roster.unowned = unowned
	m.rememberEpochs(maps.Values(snapshot.Ownerships))
	return partitions
}
