package ownership

import (
	"time"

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
	ours  map[string]time.Time // by partition: when a member was last seen to own it
	until time.Time
}

// Yields reports whether links should attach with owner level 0.
func (m *Member) Yields() bool { return m.yields.Load() }

func (m *Member) watchGuests(view View) {
	g, now := &m.roster.guests, time.Now()
	if g.ours == nil {
		g.ours = map[string]time.Time{}
	}
	held, knocked := map[string]int{}, false
	for _, p := range view.Partitions {
		switch record := p.record; {
		case record.Foreign():
			held[p.Owner]++
		case record.Owner != "":
			g.ours[p.ID] = now
		case record.Exists() && record.Epoch == 0:
			knocked = knocked || now.Sub(g.ours[p.ID]) < m.config.Lease
		}
	}
	was := now.Before(g.until)
	for _, peer := range view.Peers {
		knocked = knocked || was && peer.State == loadbalancer.Foreign && held[peer.ID] < len(view.Partitions)/(len(view.Peers)+1)
	}
	if knocked {
		g.until = now.Add(m.config.ForeignExpiry)
	}
	inviting := now.Before(g.until)
	yields := inviting
	for _, member := range view.Members {
		yields = yields || member.Yields && !member.Late(view.Time)
	}
	if m.yields.Swap(yields) != yields {
		if yields {
			m.log.Info("an official processor was refused a partition; links attach with owner level 0 until it has its share")
		} else {
			m.log.Info("links attach with their epochs again")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inviting != inviting {
		m.inviting = inviting
		m.beatNow.Raise()
	}
}
