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

// shareOut is one member's part in evening out the group, by count or by load.
type shareOut struct {
	loadbalancer.Plan
	// owed are the instances that should claim a free partition, and short those that
	// should get any.
	owed, short []string
	// heirs names, by partition, whom a gift is for. By count it is for anyone.
	heirs map[string]string
	// uneven says that loads call for moves between instances that could keep what they have.
	uneven bool
}

func byCount(group loadbalancer.View) shareOut {
	s := shareOut{Plan: loadbalancer.Decide(group)}
	if anyFree(group) {
		s.owed = loadbalancer.Short(group)
	}
	if s.short = s.owed; s.owed == nil && len(s.Give) > 0 {
		s.short = loadbalancer.Short(group)
	}
	return s
}

func anyFree(group loadbalancer.View) bool {
	return slices.ContainsFunc(group.Partitions, func(p loadbalancer.Partition) bool { return p.Owner == "" })
}

// byLoad keeps the rule of a handoff: a partition is given up only once its heir says
// that it waits. Every load comes from the listing, so that members agree. While
// patient, it leaves the uneven as it is.
func byLoad(f facts, group loadbalancer.View, capacity float64, patient bool) shareOut {
	loads := loadbalancer.Loads{Partitions: map[string]float64{}, Capacities: map[string]float64{f.self: capacity}, Heirs: map[string]string{}}
	for _, p := range f.view.Partitions {
		loads.Partitions[p.ID], loads.Heirs[p.ID] = p.Load, p.Heir
	}
	maps.Copy(loads.Heirs, f.heirs)
	for id, member := range f.view.Members {
		loads.Capacities[id] = member.Capacity
	}

	states := map[string]loadbalancer.State{}
	for _, instance := range group.Instances {
		states[instance.ID] = instance.State
	}

	s := shareOut{heirs: loadbalancer.Assign(group, loads)}
	for _, p := range group.Partitions {
		heir := s.heirs[p.ID]
		if heir == "" || heir == p.Owner || p.Owner == loadbalancer.Suspended {
			continue
		}
		if state, owned := states[p.Owner]; owned && !p.Stopping && state != loadbalancer.Leaving && state != loadbalancer.Impaired {
			if s.uneven = true; patient && states[heir] != loadbalancer.Waiting { // one that waits has been patient
				continue
			}
		}
		if s.short = append(s.short, heir); p.Owner == "" {
			s.owed = append(s.owed, heir)
		}
		switch {
		case p.Owner == "" && (heir == f.self || p.Overdue && !f.leaving):
			s.Claim = append(s.Claim, p.ID)
		case heir == f.self:
			s.Balance = -1
		case p.Owner == f.self && states[heir] == loadbalancer.Waiting:
			s.Give = append(s.Give, p.ID)
		}
	}
	return s
}

// imbalance says when to act on uneven loads. Owners find and store a change at different
// moments, and moves that are made by half of it have to be made again.
type imbalance struct {
	since time.Time // zero while the loads are even
	// steady is when a load last shifted, and loads are as they were then.
	steady time.Time
	loads  map[string]float64
}

func (u *imbalance) watch(f facts) {
	if u.loads != nil && !slices.ContainsFunc(f.view.Partitions, func(p ownership.Partition) bool { return shifted(p.Load, u.loads[p.ID]) }) {
		return
	}
	u.steady, u.loads = f.now, map[string]float64{}
	for _, p := range f.view.Partitions {
		u.loads[p.ID] = p.Load
	}
}

func (u imbalance) due(t timing.Timings) time.Time {
	return u.since.Add(min(u.steady.Sub(u.since)+t.Uneven(), t.LongestUneven()))
}

// lacking returns a peer that does not have a feature, or "" if all do. An official
// processor has none.
func lacking(f facts, feature records.Feature) string {
	for _, peer := range f.view.Peers {
		if !slices.Contains(f.view.Members[peer.ID].Features, feature) {
			return peer.ID
		}
	}
	return ""
}
