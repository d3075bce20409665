package processor

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
	"github.com/ehbaton/baton/ownership"
)

// facts are all that a turn's decisions rest on. Nothing in this file reads a clock,
// takes a lock or makes a request.
type facts struct {
	now  time.Time
	self string

	// view is empty if the look failed, which is blind. took is how long it took.
	view  ownership.View
	blind bool
	took  time.Duration

	// known are the hub's partitions.
	known []string
	hub   broker.Health

	// stopping has an entry for each keeper. claimed are those whose claims had landed
	// before the look, since a listing says nothing about a write that ends after it began.
	stopping    map[string]bool
	claimed     []string
	claimFailed time.Time

	// valid says that the lease allows delivery, and mended that it is paused although
	// heartbeats land again.
	valid, mended bool
	leaving       bool
	aside         aside
}

// repairs put right whatever differs between the store and the keepers.
type repairs struct {
	doubt  []string // claimed, but perhaps no longer ours
	strays []string // in our name, with no keeper
	gone   []string // kept, but no longer the hub's
	// resume lets a pause end, once the doubts are raised.
	resume bool
}

func reconcile(f facts) repairs {
	if f.blind && f.mended {
		// What the member has it can still read, if each tenure confirms its own ownership.
		return repairs{doubt: f.claimed, resume: true}
	}
	r := repairs{resume: !f.blind}
	for _, p := range f.view.Partitions {
		_, kept := f.stopping[p.ID]
		switch mine := p.Owner == f.self; {
		case mine && !kept:
			r.strays = append(r.strays, p.ID)
		case !mine && records.HasPartition(f.claimed, p.ID):
			r.doubt = append(r.doubt, p.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(f.stopping)) {
		if !records.HasPartition(f.known, id) {
			r.gone = append(r.gone, id)
		}
	}
	return r
}

// decision is what a member does after a look.
type decision struct {
	say   records.State
	claim []ownership.Partition
	give  []string
	again time.Duration // how soon to look
	// askHub asks for fresh news of the hub, and drained ends a Drain.
	askHub, drained bool

	// For the operator.
	unowned []string
	benched []benching
}

// planner decides for one member, and remembers what it must between looks.
type planner struct {
	timings   timing.Timings
	standings standings

	impaired  map[string]time.Time // when each impaired peer was first seen so
	neglected map[string]time.Time // when each partition was first seen with no live owner
	unowned   []string
	// last is the previous group, and moved is when it last differed.
	last  loadbalancer.View
	moved time.Time
}

func newPlanner(name string, timings timing.Timings) *planner {
	return &planner{timings: timings, standings: newStandings(name, timings)}
}

func (p *planner) decide(f facts) decision {
	// A peer may know of partitions that were added.
	d := decision{askHub: len(f.view.Partitions) > len(f.known)}
	if !f.blind {
		d.benched = p.standings.update(f.view, f.now)
		p.watchUnowned(f)
	}
	probation := p.standings.onProbation(f.now)
	self := loadbalancer.Active
	switch d.say = records.Active; {
	case f.leaving:
		self, d.say = loadbalancer.Leaving, records.Leaving
	case probation || unreachable(f.hub, p.timings) || f.aside.stands(f.now):
		self, d.say = loadbalancer.Impaired, records.Impaired
	}

	switch d.unowned = p.unowned; {
	case f.blind:
		d.again = p.timings.Retry()
	case !f.valid:
		d.again = p.timings.Heartbeat // the member wakes the loop when its lease is back
	default:
		group := p.standings.exclude(describe(f, self), f.now)
		if !slices.Equal(group.Instances, p.last.Instances) || !slices.Equal(group.Partitions, p.last.Partitions) {
			p.last, p.moved = group, f.now
		}
		moving := true
		if able := p.provedAble(f, &d); !probation && (able || self != loadbalancer.Active) {
			moving = p.share(f, group, &d)
		}
		d.again = p.pace(f, moving)
		d.drained = f.leaving && (len(f.stopping) == 0 || f.view.Takers == 0)
	}
	return d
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
		if stopping, kept := f.stopping[p.ID]; kept {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: f.self, Stopping: stopping}
		}
	}
	return group
}

// provedAble reports whether this member knows that it could read more partitions.
// When the hub fails for all, members notice at different times, and again when it
// returns. To take an impaired peer's share, a member must have reached the hub
// since, and have had no failure of its own for a while.
func (p *planner) provedAble(f facts, d *decision) bool {
	able := f.hub.Err == nil
	impaired := map[string]time.Time{}
	for _, peer := range f.view.Peers {
		if peer.State != loadbalancer.Impaired {
			continue
		}
		impaired[peer.ID] = firstSeen(p.impaired, peer.ID, f.now)
		if !f.hub.LastSuccess.After(impaired[peer.ID]) {
			d.askHub, able = true, false
		}
		able = able && f.now.Sub(f.hub.LastFailure) > p.timings.Calm()
	}
	p.impaired = impaired
	return able
}

// share adds what to claim, give and ask for, and reports whether partitions are moving.
func (p *planner) share(f facts, group loadbalancer.View, d *decision) bool {
	plan := loadbalancer.Decide(group)
	free := slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Owner == "" })
	var short []string
	if free || len(plan.Give) > 0 {
		short = loadbalancer.Short(group)
	}
	d.benched = append(d.benched, p.standings.charge(short, free, f.took, f.now)...)
	d.give = p.standings.ration(plan.Give, short, free)
	for _, partition := range f.view.Partitions {
		if slices.Contains(plan.Claim, partition.ID) && records.HasPartition(f.known, partition.ID) && !unreachable(f.hub, p.timings) {
			d.claim = append(d.claim, partition)
		}
	}
	// A peer stops a partition for a waiting member, so one that could not read it
	// does not ask.
	if d.say == records.Active && plan.Balance < 0 && !f.aside.cutOff && f.now.Sub(f.claimFailed) > p.timings.Heartbeat {
		d.say = records.Waiting
	}
	return plan.Balance != 0 || free || slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Stopping })
}

// pace returns how soon to look again.
func (p *planner) pace(f facts, moving bool) time.Duration {
	wait := f.view.Again
	// An official processor that takes a partition cannot attach until we see that and let go.
	foreign := slices.ContainsFunc(f.view.Peers, func(i loadbalancer.Instance) bool { return i.State == loadbalancer.Foreign })
	if foreign || p.standings.expectsNewcomer(f.now) {
		wait = min(wait, p.timings.Retry())
	}
	if moving {
		wait = min(wait, p.timings.Poll(len(f.view.Partitions), f.now.Sub(p.moved)))
	}
	return max(wait, p.timings.HandoffPoll)
}

// watchUnowned finds the partitions that nobody has read for too long.
func (p *planner) watchUnowned(f facts) {
	neglected := map[string]time.Time{}
	p.unowned = nil
	for _, partition := range f.view.Partitions {
		if id := partition.ID; partition.Neglected {
			if neglected[id] = firstSeen(p.neglected, id, f.now); f.now.Sub(neglected[id]) >= p.timings.Unowned() {
				p.unowned = append(p.unowned, id)
			}
		}
	}
	p.neglected = neglected
}

func firstSeen(seen map[string]time.Time, id string, now time.Time) time.Time {
	return cmp.Or(seen[id], now)
}

// unreachable reports whether the hub has failed for too long to be a dropped connection.
func unreachable(hub broker.Health, t timing.Timings) bool {
	return hub.Err != nil && hub.LastFailure.Sub(hub.FailingSince) >= t.Call()
}
