package ownership

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

// roster judges who is alive and who owns what. It is pure: listings and the time
// come in, and all that it keeps is what one listing remembers for the next.
type roster struct {
	self    string
	timings timing.Timings

	staying []string             // the members of the last listing that were not leaving
	gone    map[string]bool      // owners known to have no member record
	graces  map[string]time.Time // by ETag of an expired member record: not expelled before
	free    map[string]time.Time // when a version of a free record was first seen
	joining map[string]bool      // the members that the last listing showed as that
}

// patience says whether a member may expel others: only while its own lease is
// sound, and not before until.
type patience struct {
	until time.Time
	sound bool
}

// outage is the latest stretch in which this member's own store calls failed.
type outage struct{ from, to time.Time }

func (o *outage) note(from, now time.Time, t timing.Timings) {
	if now.Sub(o.to) > t.Lease || from.Before(o.from) {
		o.from = from
	}
	o.to = now
}

// patientUntil returns the time before which a member expels nobody. Peers probably lost the
// store too, so they get as long again and one call to renew their leases, up to a lease.
// A newcomer allows 2 s, since an outage may have ended just before it joined.
func (o outage) patientUntil(joined time.Time, t timing.Timings) time.Time {
	graces := []time.Time{joined.Add(min(2*time.Second, t.Call())), o.to.Add(min(t.Lease, o.to.Sub(o.from)+t.Call()))}
	return slices.MaxFunc(graces, time.Time.Compare)
}

// suspects returns the members to settle with the store, and how soon there may be
// more. Those with a version have expired. The others own or suspend a partition, or were
// there at the last listing. They are not listed, which proves nothing, since a listing is
// no atomic snapshot.
func (r *roster) suspects(s records.Snapshot, p patience, now time.Time) (map[string]records.Member, time.Duration) {
	suspects, again := map[string]records.Member{}, r.timings.Heartbeat
	graces := map[string]time.Time{}
	for id, member := range s.Members {
		if life := member.Life(s.Time, r.timings); !life.Expired() {
			again = min(again, life.Remaining-records.ClockGrain)
			continue
		}
		// After an outage of the store, a peer gets one grace period to renew its lease. It gets
		// another only if it has renewed since, or a flaky store would keep the dead alive.
		until, granted := r.graces[member.ETag]
		if !granted {
			if !p.sound {
				continue
			}
			until = p.until
		}
		graces[member.ETag] = until
		again = min(again, until.Sub(now))
		if p.sound && !now.Before(until) {
			suspects[id] = member
		}
	}
	gone := map[string]bool{}
	named := func(id string) {
		switch _, listed := s.Members[id]; {
		case listed || id == "" || id == r.self:
		case r.gone[id]:
			gone[id] = true
		default:
			suspects[id] = records.Member{ID: id}
		}
	}
	for _, o := range s.Ownerships {
		if !o.Foreign() {
			named(o.Owner)
		}
	}
	for _, suspension := range s.Suspensions {
		named(suspension.Holder)
	}
	for _, id := range r.staying {
		named(id)
	}
	r.gone, r.graces = gone, graces
	return suspects, again
}

// settled corrects a listing with what the store holds for a suspect.
func (r *roster) settled(s records.Snapshot, id string, stored records.Member) {
	if stored.Exists() {
		s.Members[id] = stored
	} else {
		delete(s.Members, id)
		r.gone[id] = true
	}
}

// awaited reports whether a member has begun to say that it is joining. It may
// wait for this member's next heartbeat, to learn that it is alive.
func (r *roster) awaited(s records.Snapshot) (awaited bool) {
	joining := map[string]bool{}
	for id, member := range s.Members {
		if member.State == records.Joining {
			joining[id], awaited = true, awaited || !r.joining[id]
		}
	}
	r.joining = joining
	return awaited
}

// judge turns a listing whose suspects are settled into a view.
func (r *roster) judge(s records.Snapshot, asked []string, now time.Time) groupView {
	view := groupView{Snapshot: s, Partitions: r.partitions(s, asked, now)}
	peers := map[string]loadbalancer.State{}
	for _, p := range view.Partitions {
		if p.record.Foreign() && p.Owner != "" && p.Owner != r.self {
			peers[p.Owner] = loadbalancer.Foreign
		}
	}
	r.staying = nil
	for id, member := range s.Members {
		if member.State != records.Leaving {
			r.staying = append(r.staying, id)
		}
		peers[id] = peerState(member.State, member.Life(s.Time, r.timings))
	}
	for _, id := range slices.Sorted(maps.Keys(peers)) {
		view.Peers = append(view.Peers, loadbalancer.Instance{ID: id, State: peers[id]})
	}
	return view
}

func peerState(state records.State, life records.Life) loadbalancer.State {
	switch {
	case state == records.Leaving:
		return loadbalancer.Leaving
	case state == records.Impaired || state == records.Joining:
		return loadbalancer.Impaired
	case state == records.Waiting && !life.Late: // nothing is handed to one that may be dead
		return loadbalancer.Waiting
	}
	return loadbalancer.Active
}

// unknownOwner stands for the owner of a record that has vanished. No owner id has a
// slash, so it matches no instance.
const unknownOwner = "/"

func (r *roster) partitions(s records.Snapshot, asked []string, now time.Time) []partitionView {
	// A peer may have learned of an added partition first.
	ids := slices.Clone(asked)
	for id, o := range s.Ownerships {
		if _, member := s.Members[o.Owner]; (member || o.Owner == r.self) && !records.HasPartition(asked, id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, records.ComparePartitions)

	free := map[string]time.Time{}
	partitions := make([]partitionView, len(ids))
	for i, id := range ids {
		record, fenced := s.Ownerships[id], s.Checkpoints[id].Epoch
		record.Partition = id
		p := partitionView{record: record, epochFloor: max(record.Epoch+1, fenced+1, s.Time.UnixMilli())}
		p.ID, p.Owner = id, record.Owner
		life, known := s.OwnerLife(record, r.timings)
		if r.gone[record.Owner] || record.Foreign() && life.Expired() {
			p.Owner = ""
		}
		p.Neglected = p.Owner == "" || known && life.Expired() || record.Foreign() && life.Late
		if suspension := s.Suspensions[id]; suspension.Exists() && !r.gone[suspension.Holder] {
			p.Suspension, p.Neglected = suspension, false
		} else if p.Owner == "" {
			version := id + "/" + record.ETag
			free[version] = cmp.Or(r.free[version], now)
			p.Overdue = now.Sub(free[version]) >= r.timings.Lease
			if !record.Exists() && fenced != 0 && len(s.Members) > 0 && !p.Overdue {
				// A peer may be reading it still, and gets a lease to recreate its record.
				p.Owner = unknownOwner
			}
		}
		partitions[i] = p
	}
	r.free = free
	return partitions
}
