package admin

import (
	"slices"

	"github.com/ehbaton/baton/internal/records"
)

// What every live member must do before partitions are suspended, or their checkpoints moved.
var (
	toSuspend = []records.Feature{records.Suspends}
	toMove    = []records.Feature{records.Suspends, records.Seeks}
)

// admit says whether the members but self allow checkpoints to be moved.
func (g *Group) admit(snapshot records.Snapshot, self string, live bool) error {
	if live {
		return g.checkCapable(snapshot, toMove)
	}
	running := slices.DeleteFunc(g.members(snapshot), func(m Member) bool { return !m.live() || m.ID == self })
	if len(running) > 0 {
		return &LiveError{Members: running}
	}
	return nil
}

// checkCapable returns an [IncapableError] if a live member lacks a feature.
func (g *Group) checkCapable(snapshot records.Snapshot, needs []records.Feature) error {
	refusal := &IncapableError{causes: map[string]string{}}
	for _, m := range g.members(snapshot) {
		cause := lack(snapshot.Members[m.ID], needs)
		if m.Kind == KindOfficial {
			cause = "an official processor"
		}
		if m.live() && cause != "" {
			refusal.Members, refusal.causes[m.ID] = append(refusal.Members, m), cause
		}
	}
	if len(refusal.Members) > 0 {
		return refusal
	}
	return nil
}

// lack says why a member does not have every feature, or is empty.
func lack(m records.Member, needs []records.Feature) string {
	switch i := slices.IndexFunc(needs, func(f records.Feature) bool { return !slices.Contains(m.Features, f) }); {
	case i < 0:
		return ""
	case needs[i] == records.Seeks:
		return "its ResumeSource, not the checkpoint, says where it starts"
	}
	return "an older Baton"
}
