package processor

import (
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
	"github.com/ehbaton/baton/ownership"
)

// standings is what a planner remembers of its peers, so that a share goes only to
// those that earn it. A partition that is given to a member which cannot take it, or
// which dies, is dark until it comes back.
type standings struct {
	timings timing.Timings
	name    string // this instance's

	peers       map[string]*standing
	deaths      map[string]deaths // by name
	first, last time.Time         // the looks
	admitted    bool
}

// standing is one peer's.
type standing struct {
	seen time.Time
	beat int64
	// alive is when it was last seen with a new beat.
	alive time.Time
	// renewed says that it has been alive since then, and late that it may be dead.
	renewed, late bool
	state         records.State
	// able says that it would take a partition.
	able  bool
	lease time.Duration
	owns  int
	// idle is for how long it has left partitions free that it was owed, and
	// strikes how often in a row that has lasted too long.
	owed    bool
	idle    time.Duration
	strikes int
	// Until benched it is given nothing.
	benched time.Time
}

// benching is a wait that a peer has just been given.
type benching struct {
	member, why string
	wait        time.Duration
}

// deaths counts the members of one name that were expelled soon after they joined.
type deaths struct {
	count int
	// last is when the latest was expelled, and alive when it was last seen alive.
	last, alive time.Time
}

// add counts a peer that came after the last one died. Members that die together
// are one accident.
func (d deaths) add(peer *standing, now time.Time) deaths {
	if peer.seen.After(d.alive) {
		d.count++
	}
	return deaths{d.count, now, peer.alive}
}

// anyName counts the members that hardly lived at all. A crash loop may take a new
// name each time, as a container's host does.
const anyName = "*"

func newStandings(name string, timings timing.Timings) standings {
	return standings{timings: timings, name: name, peers: map[string]*standing{}, deaths: map[string]deaths{}}
}

// update takes a look.
func (s *standings) update(view ownership.View, now time.Time) (benched []benching) {
	if s.first.IsZero() {
		s.first, s.last = now, now
	}
	maps.DeleteFunc(s.deaths, func(_ string, d deaths) bool { return now.Sub(d.last) > s.timings.LongestWait() })
	for id, peer := range s.peers {
		if _, listed := view.Members[id]; listed {
			continue
		}
		delete(s.peers, id)
		if age := now.Sub(peer.seen); peer.late && peer.state != records.Leaving && age < s.timings.LongestWait() {
			s.deaths[nameOf(id)] = s.deaths[nameOf(id)].add(peer, now)
			if age < s.timings.Infancy() && !peer.seen.Equal(s.first) {
				s.deaths[anyName] = s.deaths[anyName].add(peer, now)
			}
		}
	}
	owns := map[string]int{}
	for _, p := range view.Partitions {
		if !p.Suspension.Exists() {
			owns[p.Owner]++
		}
	}
	for id, member := range view.Members {
		peer := s.peers[id]
		if peer == nil {
			peer = &standing{seen: now, alive: now, beat: member.Beat}
			s.peers[id] = peer
			// One crash is an accident. Past four leases, a crash costs little of a life.
			if count := max(s.deaths[nameOf(id)].count, s.deaths[anyName].count); count > 1 {
				benched = append(benched, s.bench(id, min(count-2, 1), now, "members keep dying soon after they join; a new one gets no partitions until it has lasted"))
			}
		}
		if owns[id] > peer.owns {
			peer.idle, peer.strikes = 0, 0
		}
		if member.Beat > peer.beat {
			peer.beat, peer.alive, peer.renewed = member.Beat, now, true
		}
		life := member.Life(view.Time, s.timings)
		peer.owns, peer.state, peer.lease, peer.late, peer.able = owns[id], member.State, member.Lease, life.Late, member.Takes(life)
	}
	return benched
}

func (s *standings) bench(id string, doublings int, now time.Time, why string) benching {
	wait := min(s.timings.FirstWait()<<min(doublings, 8), s.timings.LongestWait())
	s.peers[id].benched = now.Add(wait)
	return benching{member: id, why: why, wait: wait}
}

// onProbation reports whether this member should still take nothing, because one
// that was there first may be its own dead predecessor: it has the same name, or is
// late. A healthy one soon renews its lease, and a dead one is expelled only if this
// member lasts. With no other instance doing the work, there is nothing to gain.
func (s *standings) onProbation(now time.Time) bool {
	if s.admitted || s.first.IsZero() {
		return false
	}
	age := now.Sub(s.first)
	early := age < s.timings.Renewal()
	suspect, able := false, false
	for id, peer := range s.peers {
		namesake := nameOf(id) == s.name && !peer.renewed && peer.state != records.Leaving
		suspect = suspect || (namesake || peer.late) && peer.seen.Equal(s.first)
		able = able || peer.able && peer.owns > 0 && (early || !namesake)
	}
	s.admitted = !suspect || !able || age > s.timings.Probation()
	return !s.admitted
}

// allWell reports whether every peer is punctual, wants nothing and waits out nothing.
// It must have our lease too, or one of us would watch the other at the wrong pace.
func (s *standings) allWell(now time.Time) bool {
	for _, peer := range s.peers {
		if peer.late || peer.state != records.Active || now.Before(peer.benched) || (peer.lease-s.timings.Lease).Abs() >= time.Millisecond {
			return false
		}
	}
	return true
}

// expectsNewcomer reports whether a peer may be about to end its probation.
func (s *standings) expectsNewcomer(now time.Time) bool {
	for _, peer := range s.peers {
		if peer.state == records.Impaired && !peer.late && !peer.seen.Equal(s.first) && now.Sub(peer.seen) < s.timings.Heartbeat {
			return true
		}
	}
	return false
}

// exclude takes the peers that are owed nothing out of a group, with the partitions
// that they own. It leaves one that has more than a share by count, so that others still ask
// for it, and all of them if nobody else could do the work.
func (s *standings) exclude(group loadbalancer.View, byLoad bool, now time.Time) loadbalancer.View {
	share := (len(group.Partitions) + len(group.Instances) - 1) / len(group.Instances)
	out := map[string]bool{}
	able := false
	for _, instance := range group.Instances {
		peer := s.peers[instance.ID]
		healthy := instance.State != loadbalancer.Leaving && instance.State != loadbalancer.Impaired
		if healthy && peer != nil && (byLoad || peer.owns <= share) && (peer.late || now.Before(peer.benched)) {
			out[instance.ID] = true
		} else {
			able = able || healthy
		}
	}
	if len(out) == 0 || !able {
		return group
	}
	group.Instances = slices.DeleteFunc(slices.Clone(group.Instances), func(i loadbalancer.Instance) bool { return out[i.ID] })
	group.Partitions = slices.DeleteFunc(slices.Clone(group.Partitions), func(p loadbalancer.Partition) bool { return out[p.Owner] })
	return group
}

// charge benches the peers that have been owed a free partition for too
// long. took is how long the look took, which stands for theirs.
func (s *standings) charge(owing []string, took time.Duration, now time.Time) (benched []benching) {
	// A long gap between two looks says little about the time between.
	elapsed := min(now.Sub(s.last), s.timings.Heartbeat)
	s.last = now
	for id, peer := range s.peers {
		owed := peer.able && !now.Before(peer.benched) && slices.Contains(owing, id)
		if owed && peer.owed {
			peer.idle += elapsed
		} else {
			peer.idle = 0
		}
		if peer.owed = owed; peer.idle > s.timings.Idle(peer.lease, took) {
			benched = append(benched, s.bench(id, peer.strikes, now, "a member did not take the partitions that it was owed; it gets none for a while"))
			peer.idle, peer.strikes = 0, peer.strikes+1
		}
	}
	return benched
}

// ration limits a gift to one partition at a time while it might go to a peer that
// failed to take the last.
func (s *standings) ration(give, short []string, free bool) []string {
	onTrial := slices.ContainsFunc(short, func(id string) bool {
		peer := s.peers[id]
		return peer != nil && peer.strikes > 0 && peer.state == records.Waiting
	})
	switch {
	case !onTrial:
		return give
	case free:
		return nil
	}
	return give[:min(1, len(give))]
}
