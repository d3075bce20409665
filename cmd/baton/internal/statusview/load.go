package statusview

import (
	"cmp"
	"slices"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

// describeLoad is empty for a load that is not known.
func describeLoad(load *float64) string {
	if load == nil {
		return ""
	}
	return rate{*load, true}.String()
}

func loadOf(m admin.Member) float64 { return *cmp.Or(m.Load, new(float64)) }

// loaded reports whether any member has measured a load.
func loaded(s *admin.Status) bool {
	return slices.ContainsFunc(s.Members, func(m admin.Member) bool { return loadOf(m) > 0 })
}

// describeBalance says how partitions are shared, and is empty while nobody is alive.
func describeBalance(s *admin.Status) string {
	if s.Balance == "" {
		return ""
	}
	return "Shared by " + s.Balance + "."
}

// memberLoads has the busiest first, since a screen may cut the line.
func memberLoads(s *admin.Status) string {
	text := "Load of members:"
	for _, m := range slices.SortedStableFunc(slices.Values(s.Members), func(a, b admin.Member) int { return cmp.Compare(loadOf(b), loadOf(a)) }) {
		if m.Load != nil {
			text += " " + terminal.Printable(m.ID) + "=" + describeLoad(m.Load)
		}
	}
	return text
}
