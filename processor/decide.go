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
	heirs       map[string]string // of the keepers that are giving to one
	starting    []string          // were claimed a moment ago, and have no link yet

	// valid says that the lease allows delivery, and mended that it is paused although
	// heartbeats land again.
	valid, mended bool
	leaving       bool
	yields        bool // links attach with owner level 0, for an official processor
	aside         aside
}

// repairs put right whatever differs between the store and the keepers.
type repairs struct {
	doubt   []string // claimed, but perhaps no longer ours
	strays  []string // in our name, with no keeper
	gone    []string // kept, but no longer the hub's
	suspend []string // kept, but suspended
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
		if kept && p.Suspension.Exists() {
			r.suspend = append(r.suspend, p.ID)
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
	heirs map[string]string
	again time.Duration // how soon to look
	// hint asks resting peers to look.
	hint bool
	// askHub asks for fresh news of the hub, and drained ends a Drain.
	askHub, drained bool

	// For the operator.
	idle    idle
	benched []benching
	// byLoad says that the group shares by load. If it should, obstacle is the peer that does not.
	byLoad   bool
	obstacle string
}

// idle are the partitions that nobody reads.
type idle struct {
	unowned   []string // for too long
	suspended []string
	// forgettable are those of the suspended that no command will resume.
	forgettable []string
	// watched are those of the forgettable whose lag this member reports.
	watched []string
}

// commandAtWork reports whether a command is about to resume what it has suspended.
func (i idle) commandAtWork() bool { return len(i.suspended) > len(i.forgettable) }

// planner decides for one member, and remembers what it must between looks.
type planner struct {
	timings   timing.Timings
	balance   Balance
	standings standings

	impaired  map[string]time.Time // when each impaired peer was first seen so
	neglected map[string]time.Time // when each partition was first seen with no live owner
	idle      idle
	// last is the previous group, and moved is when it last differed.
	last      loadbalancer.View
	moved     time.Time
	regrouped time.Time // when its instances last differed
	uneven    imbalance
	// The previous decision found partitions moving, or the group at rest.
	moving, resting bool
	obstacle        string
}

func newPlanner(name string, balance Balance, timings timing.Timings) *planner {
	return &planner{timings: timings, balance: balance, standings: newStandings(name, timings)}
}

func (p *planner) decide(f facts) decision {
	// A peer may know of partitions that were added.
	d := decision{askHub: len(f.view.Partitions) > len(f.known)}
	if !f.blind {
		d.benched = p.standings.update(f.view, f.now)
		p.watchIdle(f)
	}
	if p.balance.ByLoad {
		if !f.blind {
			p.obstacle = lacking(f, records.Loads)
		}
		d.byLoad, d.obstacle = p.obstacle == "", p.obstacle
	}
	probation := p.standings.onProbation(f.now)
	self := loadbalancer.Active
	switch d.say = records.Active; {
	case f.leaving:
		self, d.say = loadbalancer.Leaving, records.Leaving
	case probation || unreachable(f.hub, p.timings) || f.aside.stands(f.now):
		self, d.say = loadbalancer.Impaired, records.Impaired
	}

	switch d.idle = p.idle; {
	case f.blind:
		d.again = p.timings.Retry()
	case !f.valid:
		d.again = p.timings.Heartbeat // the member wakes the loop when its lease is back
	default:
		group := p.standings.exclude(describe(f, self), d.byLoad, f.now)
		if !slices.EqualFunc(group.Instances, p.last.Instances, sameFooting) {
			p.regrouped = f.now
		}
		if !slices.Equal(group.Instances, p.last.Instances) || !slices.Equal(group.Partitions, p.last.Partitions) {
			p.last, p.moved = group, f.now
		}
		moving := true
		if able := p.provedAble(f, &d); !probation && (able || self != loadbalancer.Active) {
			moving = p.share(f, group, &d)
		}
		if moving && !p.moving {
			p.moved = f.now // by load, that can begin with no change in the group
		}
		resting := !moving && p.uneven.since.IsZero() && d.say == records.Active && p.mayRest(f)
		// What this member has found out by itself, the others may not know.
		d.hint = !f.view.Hinted && (p.resting && !resting || !p.moving && moving)
		p.moving, p.resting = moving, resting
		d.again = p.pace(f)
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
		if stopping, kept := f.stopping[p.ID]; p.Suspension.Exists() {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: loadbalancer.Suspended}
		} else if kept {
			group.Partitions[i] = loadbalancer.Partition{ID: p.ID, Owner: f.self, Stopping: stopping}
		}
	}
	return group
}

// sameFooting reports whether two instances differ in no more than waiting.
func sameFooting(a, b loadbalancer.Instance) bool {
	return a.ID == b.ID && max(a.State, loadbalancer.Waiting) == max(b.State, loadbalancer.Waiting)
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
	var plan shareOut
	if d.byLoad {
		due := false
		if !p.uneven.since.IsZero() {
			p.uneven.watch(f)
			due = !f.now.Before(p.uneven.due(p.timings))
		}
		// A change of instances need not wait for the loads to settle.
		plan = byLoad(f, group, p.balance.Capacity, !due && f.now.Sub(p.regrouped) >= p.timings.Lease)
	} else {
		plan = byCount(group)
	}
	if !plan.uneven {
		p.uneven = imbalance{}
	} else if p.uneven.since.IsZero() {
		p.uneven.since = f.now
		p.uneven.watch(f)
	}
	free := anyFree(group)
	d.benched = append(d.benched, p.standings.charge(plan.owed, f.took, f.now)...)
	// A partition that moved on before it had delivered would pause for two handoffs in a row.
	give := slices.DeleteFunc(plan.Give, func(id string) bool { return slices.Contains(f.starting, id) })
	d.give, d.heirs = p.standings.ration(give, plan.short, free), plan.heirs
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
	return plan.Balance != 0 || len(plan.short) > 0 || free || slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Stopping })
}

// mayRest reports whether hints and the watch on neighbours can stand in for listings:
// every peer gives hints, all is well, and nothing has changed for a lease.
func (p *planner) mayRest(f facts) bool {
	return lacking(f, records.Hints) == "" && p.standings.allWell(f.now) && f.now.Sub(p.moved) >= p.timings.Lease &&
		f.view.Trouble == nil && !f.yields && !f.aside.cutOff && len(p.neglected)+len(p.idle.suspended) == 0
}

// pace returns how soon to look again.
func (p *planner) pace(f facts) time.Duration {
	if p.resting {
		return p.timings.Rest()
	}
	wait := f.view.Again
	if due := p.uneven.due(p.timings).Sub(f.now); !p.uneven.since.IsZero() && due > 0 {
		wait = min(wait, due)
	}
	// An official processor that takes a partition cannot attach until we see that and let go.
	foreign := slices.ContainsFunc(f.view.Peers, func(i loadbalancer.Instance) bool { return i.State == loadbalancer.Foreign })
	if foreign {
		wait = min(wait, p.timings.Retry())
	}
	if p.moving || p.idle.commandAtWork() || p.standings.expectsNewcomer(f.now) {
		wait = min(wait, p.timings.Poll(len(f.view.Partitions), f.now.Sub(p.moved)))
	}
	return max(wait, p.timings.HandoffPoll)
}

func (p *planner) watchIdle(f facts) {
	neglected := map[string]time.Time{}
	p.idle = idle{}
	// The first by id of the members that can reach the hub watches for all.
	watches := !slices.ContainsFunc(f.view.Peers, func(peer loadbalancer.Instance) bool {
		member, listed := f.view.Members[peer.ID]
		return peer.ID < f.self && listed && member.Takes(member.Life(f.view.Time, p.timings))
	})
	for _, partition := range f.view.Partitions {
		switch id := partition.ID; {
		case partition.Suspension.Exists():
			if p.idle.suspended = append(p.idle.suspended, id); partition.Suspension.Holder == "" {
				if p.idle.forgettable = append(p.idle.forgettable, id); watches && partition.Owner == "" {
					p.idle.watched = append(p.idle.watched, id)
				}
			}
		case partition.Neglected:
			if neglected[id] = firstSeen(p.neglected, id, f.now); f.now.Sub(neglected[id]) >= p.timings.Unowned() {
				p.idle.unowned = append(p.idle.unowned, id)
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
