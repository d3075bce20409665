package loadbalancer

import "slices"

// State is an instance's part in the group.
type State int

// The states of an instance.
const (
	// Active instances have a quota.
	Active State = iota
	// Waiting instances are active, and claim a released partition at once.
	Waiting
	// Leaving instances have no quota.
	Leaving
	// Impaired instances have a quota only while no healthy instance exists.
	Impaired
	// Foreign instances are official processors. They never give, and expect
	// to be stolen from.
	Foreign
)

// Instance is a live member or a live foreign owner.
type Instance struct {
	ID    string
	State State
}

// Suspended stands as the owner of a partition that nobody may read. It is counted
// against the quota of an instance that lacks one, so no other partition moves when it
// is suspended or resumed, and no instance has more than its usual share.
const Suspended = "/suspended"

// Partition is one partition and who owns it.
type Partition struct {
	ID string
	// Owner is empty for a free partition. A partition whose owner is not among
	// the instances counts towards the quotas but is left alone.
	Owner string
	// Stopping marks a partition that its owner is already giving up.
	Stopping bool
	// Overdue marks a partition that has been free for so long that quotas no
	// longer apply to it.
	Overdue bool
}

// View is the group as one instance sees it.
type View struct {
	// Self is the deciding instance, one of Instances.
	Self      string
	Instances []Instance
	// Partitions are in the same order for every instance.
	Partitions []Partition
	// Loads, if set, has the group share by load. The view must then have no [Foreign] instance.
	Loads *Loads
}

// Plan is what the deciding instance should do now.
type Plan struct {
	// Claim lists free partitions, and partitions of foreign owners over their quota.
	Claim []string
	// Give lists partitions to hand over, those already stopping included.
	Give []string
	// Surplus is the instance's share, with Claim and before Give, less its
	// quota. Below zero it should say that it is waiting.
	Surplus int
	// Owed lists the instances that should claim a free partition.
	Owed []string
	// Moving says that the group is not yet as it should be.
	Moving bool

	// Heirs names, by partition, the instance that should own it. It is nil when sharing by count.
	Heirs map[string]string
	// Uneven says that loads call for moves between instances that could keep what they have.
	Uneven bool
}

// Decide returns the plan for view.Self.
func Decide(view View) Plan {
	decide := byCount
	if view.Loads != nil {
		decide = byLoad
	}
	plan := decide(view)
	plan.Moving = plan.Moving || plan.Surplus != 0 || slices.ContainsFunc(view.Partitions, func(p Partition) bool { return p.Owner == "" || p.Stopping })
	return plan
}

func byCount(view View) Plan {
	shares := divide(view)
	me := slices.IndexFunc(shares, func(s *share) bool { return s.ID == view.Self })
	if me < 0 {
		return Plan{}
	}
	var free, stealable []Partition
	for _, p := range view.Partitions {
		if p.Owner == "" {
			free = append(free, p)
		}
	}
	var plan Plan
	for _, s := range shares {
		if s.State == Foreign {
			stealable = append(stealable, s.owned[len(s.owned)-s.surplus():]...)
		}
		if len(free) > 0 && s.lack() > 0 {
			plan.Owed = append(plan.Owed, s.ID)
		}
	}
	plan.Claim, plan.Give = claims(shares, me, free, stealable), gifts(shares, me, len(free)+len(stealable))
	plan.Surplus = len(shares[me].owned) + len(plan.Claim) - shares[me].quota
	return plan
}

// claims takes free partitions before any foreign owner's. Each instance starts
// where those before it will end, so that they seldom race for the same one.
func claims(shares []*share, me int, free, stealable []Partition) []string {
	if !shares[me].eligible {
		return nil
	}
	start := 0
	for _, s := range shares[:me] {
		if s.State != Foreign {
			start += s.lack()
		}
	}
	var claim []string
	for _, pool := range [][]Partition{free, stealable} {
		for i := range pool {
			if p := pool[(start+i)%len(pool)]; len(claim) < shares[me].lack() || p.Overdue {
				claim = append(claim, p.ID)
			}
		}
	}
	return claim
}

// gifts gives up only what waiting instances lack and cannot get otherwise, so
// that a released partition is claimed at once. Givers serve that need in order
// of id, so that together they do not exceed it.
func gifts(shares []*share, me, available int) []string {
	need := -available
	for i, s := range shares {
		if s.State == Waiting {
			need += s.lack()
		}
		if i < me && s.State != Foreign {
			need -= s.surplus()
		}
	}
	count := min(need, shares[me].surplus())
	var give []string
	for _, stopping := range []bool{true, false} {
		for _, p := range slices.Backward(shares[me].owned) {
			if p.Stopping == stopping && len(give) < count {
				give = append(give, p.ID)
			}
		}
	}
	return give
}
