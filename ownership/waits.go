package ownership

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

// wait is a time in which a member gets no share. A partition that goes to a member which cannot
// take or read it, or which dies, is unread until it comes back. A member that waits by its own
// judgement says that it is impaired. One that its peers make wait, they leave out of the share-out.
// Neither holds while no other member could do the work.
type wait struct {
	reason error
	until  time.Time
	// failures counts the waits in a row, each of which is twice as long as the last.
	failures int
}

// The reasons to wait. A member judges the first two of itself, and the others of its peers.
var (
	errNew        = errors.New("the member is new, and an earlier one may be its dead predecessor")
	errCannotRead = errors.New("the instance can read none of its partitions; peers that can will take them")
	errNotTaking  = errors.New("a member did not take the partitions that it was owed; it gets none for a while")
	errCrashLoop  = errors.New("members keep dying soon after they join; a new one gets no partitions until it has lasted")
)

func (w wait) lasts(now time.Time) bool { return now.Before(w.until) }

// forNew reports whether it is a newcomer's wait, the only one that is for no fault.
func (w wait) forNew() bool { return errors.Is(w.reason, errNew) }

// length is twice the lease that a first failure may have cost, and doubles up to 20 leases,
// so that a mended member is soon back: from 30 s to 5 minutes by default.
func (w wait) length(t timing.Timings) time.Duration {
	return min(t.Lease<<min(w.failures, 5), 20*t.Lease)
}

var errUnreachable = errors.New("the event hub is unreachable")

// unreachable reports whether the hub has failed for too long to be a dropped connection.
func unreachable(hub broker.Health, t timing.Timings) bool {
	return hub.Err != nil && hub.LastFailure.Sub(hub.FailingSince) >= t.Call()
}

// impairment returns the fault for which an instance takes no share, or nil. To be new is none.
func impairment(hub broker.Health, own wait, t timing.Timings, now time.Time) error {
	switch {
	case unreachable(hub, t):
		return errUnreachable
	case own.lasts(now) && !own.forNew():
		return own.reason
	}
	return nil
}

// peer is what a member remembers of another.
type peer struct {
	records.Member           // as last listed
	late           bool      // it has been silent for most of its lease, and may be dead
	owns           int       // partitions
	seen, renewed  time.Time // when it was first listed, and last listed with a new heartbeat
	youngUntil     time.Time // by the store's clock
	impaired       time.Time // since when it has been that while it owns partitions; zero if not
	wait           wait
	// overdue is for how long it has left partitions free that it was owed, if it still is.
	owed    bool
	overdue time.Duration
}

func (p *peer) takes() bool { return p.Takes(records.Life{Late: p.late}) }

func (p *peer) joining() bool { return p.State == records.Joining && !p.late }

// young reports whether it could be part of a crash loop.
func (p *peer) young() bool { return p.Modified.Before(p.youngUntil) && p.State != records.Leaving }

// youthLeft is how much longer a member counts as young: until it has lived for a minute, or
// for four leases if that is more. A crash costs little of a longer life. Its record has no
// time of birth, so its age is judged by its heartbeats, of which a lease usually has three.
// The first few writes are changes of state, and take no time.
func youthLeft(m records.Member, t timing.Timings) time.Duration {
	lease := cmp.Or(m.Lease, t.Lease)
	return max(time.Minute, 4*lease) - time.Duration(min(max(m.Beat-4, 0), 10_000))*(lease/3)
}

// waits has this member's wait and its peers'.
type waits struct {
	timings timing.Timings
	own     wait
	peers   map[string]*peer
	// imposed has the waits for a fault that began in this turn, by member.
	imposed map[string]wait

	first, charged time.Time // the first listing, and the last that peers were charged for
	// deaths counts the young members that were expelled one after another. died is when the
	// last was, and lastAlive when that one was last seen alive.
	deaths          int
	died, lastAlive time.Time

	hasRead bool      // a link of this member has worked
	cutOff  time.Time // since when none has, while both services answer; zero if not
	// Until calm it asks for no partition, since a peer would stop one for nothing. It has just failed
	// to claim, or to read. Peers may have had the same trouble, and get two calls to recover.
	calm time.Time
}

// impose begins a wait that is twice as long as the member's last.
func (w *waits) impose(id string, on *wait, reason error, now time.Time) {
	on.failures++
	on.reason, on.until = reason, now.Add(on.length(w.timings))
	w.imposed[id] = *on
}

func (w *waits) update(f facts) {
	w.imposed = map[string]wait{}
	if !f.unlisted {
		if w.first.IsZero() {
			// This wait ends early. At the most it takes a lease to expel a member, and a listing to see that.
			w.first, w.charged, w.own = f.now, f.now, wait{reason: errNew, until: f.now.Add(w.timings.Lease + w.timings.Heartbeat)}
		}
		w.countDeaths(f)
		w.notePeers(f)
		if w.own.forNew() && !w.mayFollowTheDead() {
			w.own = wait{}
		}
	}
	w.judgeOwnLinks(f)
}

// countDeaths forgets the peers that are gone. Those that die together are one accident,
// so a death counts only if the peer came after the last one died.
func (w *waits) countDeaths(f facts) {
	if f.now.Sub(w.died) > 20*w.timings.Lease {
		w.deaths = 0
	}
	for id, peer := range w.peers {
		if _, listed := f.view.Members[id]; listed {
			continue
		}
		// One that leaves in good order is never late, and releases what it has.
		died := peer.late || slices.ContainsFunc(f.view.Partitions, func(p partitionView) bool { return p.record.Owner == id })
		if delete(w.peers, id); died && peer.young() {
			if w.deaths == 0 || peer.seen.After(w.lastAlive) {
				w.deaths++
			}
			w.died, w.lastAlive = f.now, cmp.Or(peer.renewed, peer.seen)
		}
	}
}

func (w *waits) notePeers(f facts) {
	owns := map[string]int{}
	for _, p := range f.view.Partitions {
		if !p.Suspension.Exists() {
			owns[p.Owner]++
		}
	}
	for id, member := range f.view.Members {
		p := w.peers[id]
		if p == nil {
			p = &peer{Member: member, seen: f.now, youngUntil: member.Modified.Add(youthLeft(member, w.timings))}
			// One crash is an accident. Any newcomer may be the next of a loop, which can take a
			// new name each time. So that healthy ones suffer little, the wait doubles only once.
			if w.peers[id] = p; w.deaths > 1 && p.young() {
				p.wait.failures = min(w.deaths-2, 1)
				w.impose(id, &p.wait, errCrashLoop, f.now)
			}
		}
		if owns[id] > p.owns {
			p.overdue, p.wait.failures = 0, 0
		}
		if member.Beat > p.Beat {
			p.renewed = f.now
		}
		member.Beat = max(member.Beat, p.Beat) // a listing may be stale
		p.Member, p.owns, p.late = member, owns[id], member.Life(f.view.Time, w.timings).Late
		if p.impaired = cmp.Or(p.impaired, f.now); p.State != records.Impaired || p.owns == 0 {
			p.impaired = time.Time{}
		}
	}
}

// mayFollowTheDead reports whether a young member that was there first has yet to renew its
// lease. It may be this one's predecessor in a crash loop. A live one renews as soon as it
// sees a newcomer wait, and a dead one is expelled only if the newcomer lasts that long.
func (w *waits) mayFollowTheDead() bool {
	suspect, working := false, false
	for _, p := range w.peers {
		suspect = suspect || p.young() && p.seen.Equal(w.first) && p.renewed.IsZero()
		working = working || p.takes() && p.owns > 0
	}
	return suspect && working
}

// judgeOwnLinks begins a wait if this member can read none of its partitions. An outage of a
// whole service is no reason, since its peers would do no better.
func (w *waits) judgeOwnLinks(f facts) {
	if f.links.allCutOff() || !w.cutOff.IsZero() {
		w.calm = f.now.Add(2 * w.timings.Call())
	} else if retry := f.writeFailed.Add(w.timings.Heartbeat); retry.After(w.calm) {
		w.calm = retry
	}
	if f.links.someRead {
		if w.hasRead = true; !w.own.forNew() {
			w.own = wait{}
		}
	}
	if !f.links.allCutOff() || f.hub.Err != nil {
		w.cutOff = time.Time{}
		return
	}
	if w.cutOff.IsZero() || f.storeFails || f.hub.LastFailure.After(w.cutOff) {
		w.cutOff = f.now
	}
	switch {
	case f.now.Before(w.due()):
	case w.own.lasts(f.now) && !w.own.forNew():
		w.own.until = f.now.Add(w.own.length(w.timings)) // it counts from when the partitions have gone
	default:
		w.impose(f.self, &w.own, errCannotRead, f.now)
	}
}

// due returns when this member next judges itself, if nothing changes. One that has read gets a
// lease to recover. One that never has gets a call and two retries, and after a wait only those.
func (w *waits) due() time.Time {
	switch {
	case w.cutOff.IsZero():
		return w.own.until
	case w.own.failures > 0:
		return w.cutOff.Add(2 * w.timings.Retry())
	case w.hasRead:
		return w.cutOff.Add(w.timings.Lease)
	}
	return w.cutOff.Add(w.timings.Call() + 2*w.timings.Retry())
}

// charge makes the peers wait that have been owed a free partition for too long. A peer lists
// at least twice in its lease. It then needs a listing, a claim and a heartbeat, each of which
// may take as long as this member's listing did.
func (w *waits) charge(owing []string, f facts) {
	// A long gap between two listings says little about the time between.
	elapsed := min(f.now.Sub(w.charged), w.timings.Heartbeat)
	w.charged = f.now
	for id, p := range w.peers {
		owed := p.takes() && !p.wait.lasts(f.now) && slices.Contains(owing, id)
		if p.overdue += elapsed; !owed || !p.owed {
			p.overdue = 0
		}
		if p.owed = owed; p.overdue > max(p.Lease, w.timings.Lease)/2+3*f.took {
			p.overdue = 0
			w.impose(id, &p.wait, errNotTaking, f.now)
		}
	}
}

// exclude takes the peers that wait or are late out of a group, with the partitions that they
// own. It leaves one that has more than a share by count, so that others still ask for it,
// and all of them if nobody else could do the work.
func (w *waits) exclude(group loadbalancer.View, byLoad bool, now time.Time) loadbalancer.View {
	share := (len(group.Partitions) + len(group.Instances) - 1) / len(group.Instances)
	out := map[string]bool{}
	able := false
	for _, instance := range group.Instances {
		p := w.peers[instance.ID]
		healthy := instance.State != loadbalancer.Leaving && instance.State != loadbalancer.Impaired
		if healthy && p != nil && (byLoad || p.owns <= share) && (p.late || p.wait.lasts(now)) {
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

func (w *waits) anyPeer(is func(*peer) bool) bool {
	for _, p := range w.peers {
		if is(p) {
			return true
		}
	}
	return false
}

// anyTaker reports whether a peer would take a partition. A newcomer that waits counts: its
// wait ends when it sees that the others are leaving.
func (w *waits) anyTaker() bool {
	return w.anyPeer(func(p *peer) bool { return p.takes() || p.joining() })
}

// expectsNewcomer reports whether this member or a peer may be about to end its first wait.
func (w *waits) expectsNewcomer(now time.Time) bool {
	return w.own.forNew() && w.own.lasts(now) || w.anyPeer(func(p *peer) bool { return p.joining() && now.Sub(p.seen) < w.timings.Heartbeat })
}

// allWell reports whether nobody has just failed, is late, wants something or waits. Every
// peer must have our lease too, or one of us would watch the other at the wrong pace.
func (w *waits) allWell(now time.Time) bool {
	return now.After(w.calm) && !w.anyPeer(func(p *peer) bool {
		return p.late || p.State != records.Active || p.wait.lasts(now) || (p.Lease-w.timings.Lease).Abs() >= time.Millisecond
	})
}
