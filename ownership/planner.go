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

// decision is what a member does after a listing.
type decision struct {
	say   records.State
	claim []partitionView
	give  []string
	heirs map[string]string
	again time.Duration // how soon to list
	// hint asks resting peers to list, askHub asks for fresh news of the hub, and drained ends a Drain.
	hint, askHub, drained bool

	// For the operator.
	idle idle
	// wait is this member's, and imposed has the waits for a fault that have just begun, by member.
	wait    wait
	imposed map[string]wait
	// byLoad says that the group shares by load. If it should, obstacle is the peer that does not.
	byLoad   bool
	obstacle string
}

// idle are the partitions that nobody reads.
type idle struct {
	unowned   []string // for too long
	suspended []string
	// standing are those of the suspended that no running command will resume.
	standing []string
	// watched are those of the standing whose lag this member reports.
	watched []string
}

// planner decides for one instance, and remembers what it must between listings. It outlasts
// an expulsion, which must not end a wait.
type planner struct {
	timings  timing.Timings
	byLoad   bool
	capacity float64

	waits     waits
	neglected map[string]time.Time // when each partition was first seen with no live owner
	idle      idle
	obstacle  string

	// last is the previous group, and moved is when it last differed.
	last      loadbalancer.View
	moved     time.Time
	regrouped time.Time // when its instances last differed
	uneven    imbalance
	// The previous decision found partitions moving, or the group at rest.
	moving, resting bool
}

func newPlanner(byLoad bool, capacity float64, timings timing.Timings) *planner {
	return &planner{timings: timings, byLoad: byLoad, capacity: capacity, waits: waits{timings: timings, peers: map[string]*peer{}}}
}

func (p *planner) decide(f facts) decision {
	p.waits.update(f)
	if !f.unlisted {
		p.watchIdle(f)
		if p.waits.own.forNew() && p.needed(f) {
			p.waits.own = wait{}
		}
		p.obstacle = p.loadObstacle(f)
	}
	d := decision{
		say: records.Active, idle: p.idle, wait: p.waits.own, imposed: p.waits.imposed, byLoad: p.byLoad && p.obstacle == "", obstacle: p.obstacle,
		askHub: len(f.view.Partitions) > len(f.known), // a peer knows of partitions that were added
	}
	self := loadbalancer.Active
	switch {
	case f.leaving:
		self, d.say = loadbalancer.Leaving, records.Leaving
	case impairment(f.hub, d.wait, p.timings, f.now) != nil:
		self, d.say = loadbalancer.Impaired, records.Impaired
	case d.wait.lasts(f.now):
		self, d.say = loadbalancer.Impaired, records.Joining
	}

	switch {
	case f.unlisted:
		d.again = p.timings.Retry()
	case !f.leaseValid:
		d.again = p.timings.Heartbeat // the member wakes the loop when its lease is back
	default:
		group := p.waits.exclude(describe(f, self), d.byLoad, f.now)
		if !slices.EqualFunc(group.Instances, p.last.Instances, sameFooting) {
			p.regrouped = f.now
		}
		if !slices.Equal(group.Instances, p.last.Instances) || !slices.Equal(group.Partitions, p.last.Partitions) {
			p.last, p.moved = group, f.now
		}
		moving := true
		if p.provedAble(f, &d) || self != loadbalancer.Active {
			moving = p.share(f, group, &d)
		}
		if moving && !p.moving {
			p.moved = f.now // by load, that can begin with no change in the group
		}
		resting := !moving && d.say == records.Active && p.mayRest(f)
		// What this member has found out by itself, the others may not know.
		d.hint = !f.view.Hinted && (p.resting && !resting || !p.moving && moving)
		p.moving, p.resting = moving, resting
		d.again = p.pace(f)
		d.drained = f.leaving && (len(f.keepers) == 0 || !p.waits.anyTaker())
	}
	return d
}

// needed reports whether a partition waits for a taker: nobody has claimed it, or its owner
// wants to leave. The peers that are owed it may be dead, so a newcomer must not stand by.
func (p *planner) needed(f facts) bool {
	return p.waits.anyPeer(func(peer *peer) bool { return peer.State == records.Leaving && peer.owns > 0 }) ||
		slices.ContainsFunc(f.view.Partitions, func(v partitionView) bool {
			return v.Neglected && v.Owner == "" && f.now.Sub(p.neglected[v.ID]) >= p.timings.Retry()
		})
}

// describe is the view with this member in it. For its own partitions the keepers
// are newer than any listing.
func describe(f facts, self loadbalancer.State) loadbalancer.View {
	group := loadbalancer.View{
		Self:       f.self,
		Instances:  append(slices.Clip(f.view.Peers), loadbalancer.Instance{ID: f.self, State: self}),
		Partitions: make([]loadbalancer.Partition, len(f.view.Partitions)),
	}
	for i, p := range f.view.Partitions {
		group.Partitions[i] = p.Partition
		if stopping, kept := f.keepers[p.ID]; p.Suspension.Exists() {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: loadbalancer.Suspended}
		} else if kept {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: f.self, Stopping: stopping}
		}
	}
	return group
}

// sameFooting reports whether two instances differ in no more than waiting.
func sameFooting(a, b loadbalancer.Instance) bool {
	active := func(s loadbalancer.State) bool { return s == loadbalancer.Active || s == loadbalancer.Waiting }
	return a.ID == b.ID && (a.State == b.State || active(a.State) && active(b.State))
}

// provedAble reports whether this member knows that it could read more partitions.
// When the hub fails for all, members notice at different times, and again when it
// returns, and partitions would move for nothing. So to take an impaired peer's share, a member
// must have reached the hub since, and have had no failure of its own for two calls.
func (p *planner) provedAble(f facts, d *decision) bool {
	able := f.hub.Err == nil
	for _, peer := range p.waits.peers {
		if peer.impaired.IsZero() {
			continue
		}
		if !f.hub.LastSuccess.After(peer.impaired) {
			d.askHub, able = true, false
		}
		able = able && f.now.Sub(f.hub.LastFailure) > 2*p.timings.Call()
	}
	return able
}

// share adds what to claim, give and ask for, and reports whether partitions are moving.
func (p *planner) share(f facts, group loadbalancer.View, d *decision) bool {
	if d.byLoad {
		group.Loads = p.loads(f)
	}
	plan := loadbalancer.Decide(group)
	p.uneven.note(plan.Uneven, f)
	p.waits.charge(plan.Owed, f)

	// A partition that moved on before it had delivered would pause for two handoffs in a row.
	d.give, d.heirs = slices.DeleteFunc(plan.Give, func(id string) bool { return slices.Contains(f.starting, id) }), plan.Heirs
	for _, partition := range f.view.Partitions {
		if slices.Contains(plan.Claim, partition.ID) && records.HasPartition(f.known, partition.ID) && !unreachable(f.hub, p.timings) {
			d.claim = append(d.claim, partition)
		}
	}
	if d.say == records.Active && plan.Surplus < 0 && f.now.After(p.waits.calm) {
		d.say = records.Waiting
	}
	return plan.Moving
}

// loads takes every load from the listing, so that members agree.
func (p *planner) loads(f facts) *loadbalancer.Loads {
	p.uneven.watch(f)
	loads := &loadbalancer.Loads{
		Partitions: map[string]float64{}, Capacities: map[string]float64{f.self: p.capacity}, Heirs: map[string]string{},
		// A change of instances need not wait for the loads to settle.
		Patient: f.now.Sub(p.regrouped) >= p.timings.Lease && (p.uneven.since.IsZero() || f.now.Before(p.uneven.due(p.timings))),
	}
	for _, partition := range f.view.Partitions {
		loads.Partitions[partition.ID], loads.Heirs[partition.ID] = partition.record.Load, partition.record.Heir
	}
	maps.Copy(loads.Heirs, f.heirs)
	for id, member := range f.view.Members {
		loads.Capacities[id] = member.Capacity
	}
	return loads
}

// loadObstacle returns a peer that keeps this member from sharing by load, as any official processor does.
func (p *planner) loadObstacle(f facts) string {
	for _, peer := range f.view.Peers {
		if p.byLoad && !slices.Contains(f.view.Members[peer.ID].Features, records.Loads) {
			return peer.ID
		}
	}
	return ""
}

func anyOfficial(f facts) bool {
	return slices.ContainsFunc(f.view.Peers, func(i loadbalancer.Instance) bool { return i.State == loadbalancer.Foreign })
}

// mayRest reports whether hints and the watch on neighbours can stand in for listings:
// every peer gives hints, all is well, and nothing has changed for a lease.
func (p *planner) mayRest(f facts) bool {
	return !anyOfficial(f) && p.waits.allWell(f.now) && f.now.Sub(p.moved) >= p.timings.Lease && p.uneven.since.IsZero() &&
		f.view.Trouble == nil && !f.yields && len(p.neglected)+len(p.idle.suspended) == 0
}

// pace returns how soon to list again.
func (p *planner) pace(f facts) time.Duration {
	if p.resting {
		return p.timings.Rest()
	}
	wait := f.view.Again
	for _, due := range []time.Time{p.uneven.due(p.timings), p.waits.due()} {
		if due.After(f.now) {
			wait = min(wait, due.Sub(f.now))
		}
	}
	// An official processor that takes a partition cannot attach until we see that and let go.
	if anyOfficial(f) {
		wait = min(wait, p.timings.Retry())
	}
	if commandAtWork := len(p.idle.suspended) > len(p.idle.standing); p.moving || commandAtWork || p.waits.expectsNewcomer(f.now) {
		// The poll stretches above 400 partitions, so that the bytes listed each second stop
		// growing with the hub, and once nothing has changed for a lease.
		poll := p.timings.HandoffPoll * time.Duration(max(len(f.view.Partitions), 400)) / 400
		wait = min(wait, poll+max(0, f.now.Sub(p.moved)-p.timings.Lease)/10)
	}
	return max(wait, p.timings.HandoffPoll)
}

func (p *planner) watchIdle(f facts) {
	neglected := map[string]time.Time{}
	p.idle = idle{}
	// The first by id of the members that would take a partition watches for all.
	takes := !f.leaving && !p.waits.own.lasts(f.now) && !unreachable(f.hub, p.timings)
	watches := !p.waits.anyPeer(func(peer *peer) bool { return peer.takes() && (!takes || peer.ID < f.self) })
	for _, partition := range f.view.Partitions {
		switch id := partition.ID; {
		case partition.Suspension.Exists():
			if p.idle.suspended = append(p.idle.suspended, id); partition.Suspension.Holder == "" {
				if p.idle.standing = append(p.idle.standing, id); watches && partition.Owner == "" {
					p.idle.watched = append(p.idle.watched, id)
				}
			}
		case partition.Neglected:
			// It may take a lease to expel the owner, and a heartbeat to see that.
			if neglected[id] = cmp.Or(p.neglected[id], f.now); f.now.Sub(neglected[id]) >= p.timings.Lease+p.timings.Heartbeat {
				p.idle.unowned = append(p.idle.unowned, id)
			}
		}
	}
	p.neglected = neglected
}
