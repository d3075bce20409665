package ownership

import (
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

// imbalance says when to act on uneven loads. Owners find and store a change at different
// moments, and moves that are made on half of it have to be made again.
type imbalance struct {
	since time.Time // zero while the loads are even
	// steady is when a load last shifted, and loads are as they were then.
	steady time.Time
	loads  map[string]float64
}

// note begins or ends an imbalance.
func (u *imbalance) note(uneven bool, f facts) {
	if !uneven {
		*u = imbalance{}
	} else if u.since.IsZero() {
		u.since = f.now
		u.watch(f)
	}
}

// watch notices loads that shift during one.
func (u *imbalance) watch(f facts) {
	shifted := func(p partitionView) bool { return loadbalancer.Shifted(p.record.Load, u.loads[p.ID]) }
	if u.since.IsZero() || u.loads != nil && !slices.ContainsFunc(f.view.Partitions, shifted) {
		return
	}
	u.steady, u.loads = f.now, map[string]float64{}
	for _, p := range f.view.Partitions {
		u.loads[p.ID] = p.record.Load
	}
}

// due leaves every owner time to probe and to store what it found: 30 s by default. On a large
// hub some load is always shifting, so the wait ends after three times that.
func (u imbalance) due(t timing.Timings) time.Time {
	settle := t.Probe + t.OwnershipRefresh
	return u.since.Add(min(u.steady.Sub(u.since)+settle, 3*settle))
}
