package admin

import (
	"slices"

	"github.com/ehbaton/baton/internal/records"
)

// admit says whether the members allow checkpoints to be moved.
func (g *Group) admit(snapshot records.Snapshot, live bool) error {
	if live {
		return g.checkCapable(snapshot, true)
	}
	if running := slices.DeleteFunc(g.members(snapshot), func(m Member) bool { return !m.live() }); len(running) > 0 {
		return &LiveError{Members: running}
	}
	return nil
}

// checkCapable returns an [IncapableError] if a live member would ignore a suspension or, with
// moves, a checkpoint that has been moved.
func (g *Group) checkCapable(snapshot records.Snapshot, moves bool) error {
	incapable := slices.DeleteFunc(g.members(snapshot), func(m Member) bool {
		return !m.live() || m.Kind == KindBaton && (!moves || slices.Contains(snapshot.Members[m.ID].Features, records.Seeks))
	})
	if len(incapable) > 0 {
		return &IncapableError{Members: incapable}
	}
	return nil
}
