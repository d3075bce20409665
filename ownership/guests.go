package ownership

import (
	"time"

	"github.com/ehbaton/baton/internal/timing"
	"github.com/ehbaton/baton/loadbalancer"
)

// guests is what a member remembers in order to let official processors in.
//
// They attach with owner level 0, which a link with an epoch refuses. Most keep
// their claim until the member sees it and lets go. Python's releases it at once,
// and would never get a partition. So a member that finds such a release asks the
// whole group to attach with level 0 until the guest has its share. The lease and
// the checkpoint's fence keep members apart meanwhile.
type guests struct {
	ours   map[string]time.Time // by partition: when a member was last seen to own it
	until  time.Time
	listed time.Time
}

// watch takes a listing. It returns whether this member asks the group to yield, and
// whether any does.
func (g *guests) watch(view groupView, t timing.Timings, now time.Time) (asksToYield, yields bool) {
	owned, knocked := map[string]int{}, false
	for _, p := range view.Partitions {
		switch record := p.record; {
		case record.Foreign():
			owned[p.Owner]++
		case record.Owner != "":
			g.ours[p.ID] = now
		case record.Exists() && record.Epoch == 0:
			knocked = knocked || !g.ours[p.ID].IsZero() && g.listed.Sub(g.ours[p.ID]) < t.Lease
		}
	}
	g.listed = now
	was := now.Before(g.until)
	for _, peer := range view.Peers {
		knocked = knocked || was && peer.State == loadbalancer.Foreign && owned[peer.ID] < len(view.Partitions)/(len(view.Peers)+1)
	}
	if knocked {
		g.until = now.Add(t.ForeignExpiry)
	}
	asksToYield = now.Before(g.until)
	for _, member := range view.Members {
		yields = yields || member.Yields && !member.Life(view.Time, t).Late
	}
	return asksToYield, asksToYield || yields
}
