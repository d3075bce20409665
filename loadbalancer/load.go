package loadbalancer

import (
	"cmp"
	"slices"
)

const (
	// tolerance is how far above the bound the busiest instance may be, and leastGain
	// what it must shed for partitions to move. Together they keep noise from moving any.
	tolerance = 1.15
	leastGain = 0.05
	// starved is the part of the mean below which an instance is given more, as a newcomer is.
	starved = 0.5
)

// Loads is what sharing by load needs besides a [View].
type Loads struct {
	// Partitions has each partition's load, in events a second or the like. One that
	// is missing is idle.
	Partitions map[string]float64
	// Capacities has each instance's capacity. One that is missing is 1.
	Capacities map[string]float64
	// Heirs names the instance that a free or stopping partition was given up for.
	Heirs map[string]string
	// Patient puts off the moves that would only even out loads, as while those still shift. A
	// move for which the receiving instance is already waiting is made all the same.
	Patient bool
}

// byLoad keeps the rule of a handoff: a partition is given up only once its heir says
// that it waits.
func byLoad(view View) Plan {
	states := map[string]State{}
	for _, instance := range view.Instances {
		states[instance.ID] = instance.State
	}
	plan := Plan{Heirs: Assign(view, *view.Loads)}
	for _, p := range view.Partitions {
		heir := plan.Heirs[p.ID]
		if heir == "" || heir == p.Owner || p.Owner == Suspended {
			continue
		}
		if state, owned := states[p.Owner]; owned && !p.Stopping && state != Leaving && state != Impaired {
			if plan.Uneven = true; view.Loads.Patient && states[heir] != Waiting {
				continue
			}
		}
		if plan.Moving = true; p.Owner == "" {
			plan.Owed = append(plan.Owed, heir)
		}
		switch {
		case p.Owner == "" && (heir == view.Self || p.Overdue && states[view.Self] != Leaving):
			plan.Claim = append(plan.Claim, p.ID)
		case heir == view.Self:
			plan.Surplus = -1
		case p.Owner == view.Self && states[heir] == Waiting:
			plan.Give = append(plan.Give, p.ID)
		}
	}
	return plan
}

// Assign returns, by partition, the instance that should own it when partitions are
// shared by load. It does not depend on view.Self, so instances with one view agree.
// It leaves out partitions whose owner is not among the instances, and all of them if
// no instance can take any. The view must have no [Foreign] instance.
//
// No instance can do better than the bound: the mean load for each unit of capacity,
// or the heaviest partition. While the busiest is over 15% above that, it makes the moves or
// swaps that relieve it most, if they gain 5%. It also gives to an instance that has
// under half the mean. If it can do neither, the next busiest tries. Each round lowers a peak,
// so under a steady load moves end.
func Assign(view View, loads Loads) map[string]string {
	var carriers []*carrier
	byID := map[string]*carrier{}
	for _, s := range divide(view) {
		if byID[s.ID] = nil; s.eligible {
			byID[s.ID] = &carrier{id: s.ID, capacity: cmp.Or(loads.Capacities[s.ID], 1)}
			carriers = append(carriers, byID[s.ID])
		}
	}
	if len(carriers) == 0 {
		return nil
	}

	var unplaced []weighed
	base := baseLoad(view, loads)
	for _, p := range view.Partitions {
		c := weighed{id: p.ID, load: base + loads.Partitions[p.ID]}
		owner, known := byID[p.Owner]
		switch heir := byID[loads.Heirs[p.ID]]; {
		case heir != nil && (p.Owner == "" || p.Stopping):
			c.promised = true
			heir.add(c)
		case owner != nil:
			owner.add(c)
		case known || p.Owner == "" || p.Owner == Suspended: // a suspended one keeps a place, so no other moves
			unplaced = append(unplaced, c)
		}
	}
	slices.SortStableFunc(unplaced, func(a, b weighed) int { return cmp.Compare(b.load, a.load) })
	for _, c := range unplaced {
		slices.MinFunc(carriers, func(a, b *carrier) int { return cmp.Compare(a.level(c.load), b.level(c.load)) }).add(c)
	}
	return relieve(carriers)
}

// baseLoad is added to each partition's, so that idle ones stay spread and the noise
// of a few events counts for little.
func baseLoad(view View, loads Loads) float64 {
	total := 0.0
	for _, p := range view.Partitions {
		total += loads.Partitions[p.ID]
	}
	return 1 + total/float64(len(view.Partitions))/20
}

// weighed is a partition with its load. One that is promised to an heir stays with it.
type weighed struct {
	id       string
	load     float64
	promised bool
}

// carrier is an instance that can take partitions.
type carrier struct {
	id             string
	capacity, load float64
	partitions     []weighed
}

// level is the load for each unit of capacity, with some more or less.
func (c *carrier) level(more float64) float64 { return (c.load + more) / c.capacity }

func (c *carrier) add(added weighed) {
	c.partitions, c.load = append(c.partitions, added), c.load+added.load
}

func (c *carrier) exchange(with *carrier, given, taken weighed) {
	c.give(given, with)
	with.give(taken, c)
}

func (c *carrier) give(given weighed, to *carrier) {
	if given == (weighed{}) {
		return
	}
	c.partitions, c.load = slices.DeleteFunc(c.partitions, func(other weighed) bool { return other == given }), c.load-given.load
	to.add(given)
}

// relieve works on the busiest carrier, round after round, and returns the owners.
func relieve(carriers []*carrier) map[string]string {
	var total, capacity, heaviest, largest float64
	for _, c := range carriers {
		total, capacity, largest = total+c.load, capacity+c.capacity, max(largest, c.capacity)
		for _, p := range c.partitions {
			heaviest = max(heaviest, p.load)
		}
	}
	mean := total / capacity
	for untried := slices.Clone(carriers); len(untried) > 0; {
		busiest := slices.MaxFunc(untried, func(a, b *carrier) int { return cmp.Compare(a.level(0), b.level(0)) })
		overloaded := busiest.level(0) > tolerance*max(mean, heaviest/largest)
		partners := slices.DeleteFunc(slices.Clone(carriers), func(c *carrier) bool {
			return c == busiest || !overloaded && c.level(0) >= starved*mean
		})
		if !busiest.shed(partners, overloaded) {
			untried = slices.DeleteFunc(untried, func(c *carrier) bool { return c == busiest })
		}
	}
	owners := map[string]string{}
	for _, c := range carriers {
		for _, p := range c.partitions {
			owners[p.id] = c.id
		}
	}
	return owners
}

// shed is one round: it trades until it has gained enough, which may take many small
// partitions, or else it undoes its trades and reports false.
func (c *carrier) shed(partners []*carrier, swaps bool) bool {
	var made []trade
	for goal := c.level(0) * (1 - leastGain); len(made) == 0 || c.level(0) > goal; {
		best, found := bestTrade(c, partners, goal, swaps)
		if !found {
			for _, t := range slices.Backward(made) {
				c.exchange(t.with, t.taken, t.given)
			}
			return false
		}
		c.exchange(best.with, best.given, best.taken)
		made = append(made, best)
	}
	return true
}

// trade is a move, or a swap if something is taken in return. peak is the higher of
// the two carriers' levels after it.
type trade struct {
	with         *carrier
	given, taken weighed
	peak         float64
}

// bestTrade returns the trade that leaves the lowest peak, of those that lift nobody
// above the goal. A swap costs two handoffs, so it must beat a move by the least gain.
func bestTrade(busiest *carrier, partners []*carrier, goal float64, swaps bool) (best trade, found bool) {
	best.peak = busiest.level(0)
	consider := func(t trade, penalty float64) {
		shed := t.given.load - t.taken.load
		t.peak = max(busiest.level(-shed), t.with.level(shed)) + penalty
		better := t.peak < best.peak || found && t.peak == best.peak && t.with.level(0) < best.with.level(0)
		if better && !t.given.promised && !t.taken.promised && t.with.level(shed) <= goal {
			best, found = t, true
		}
	}
	// Of those with one capacity, only the least loaded can be the best for a move.
	var lightest []*carrier
	for _, p := range partners {
		if i := slices.IndexFunc(lightest, func(c *carrier) bool { return c.capacity == p.capacity }); i < 0 {
			lightest = append(lightest, p)
		} else if p.load < lightest[i].load {
			lightest[i] = p
		}
	}
	heaviest := 0.0
	for _, given := range busiest.partitions {
		heaviest = max(heaviest, given.load)
		for _, other := range lightest {
			consider(trade{with: other, given: given}, 0)
		}
	}
	if !swaps || found && best.peak == busiest.level(-heaviest) {
		return best, found // no swap sheds more
	}
	penalty := busiest.level(0) * leastGain
	for _, given := range busiest.partitions {
		for _, other := range partners {
			for _, taken := range other.partitions {
				consider(trade{with: other, given: given, taken: taken}, penalty)
			}
		}
	}
	return best, found
}
