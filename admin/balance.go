package admin

import (
	"slices"
	"strings"

	"github.com/ehbaton/baton/internal/records"
)

const (
	byCount = "count"
	byLoad  = "load"
)

// weigh adds the loads, and how the live members share the partitions.
func (s *Status) weigh(snapshot records.Snapshot) {
	carried := map[string]float64{}
	for i, p := range s.Partitions {
		if load := snapshot.Ownerships[p.ID].Load; snapshot.Members[p.Owner].Exists() {
			s.Partitions[i].Load = &load
			carried[p.Owner] += load
		}
	}
	asking := map[string][]string{}
	for i := range s.Members {
		m, record := &s.Members[i], snapshot.Members[s.Members[i].ID]
		if m.Balance, m.Capacity = byCount, record.Capacity; slices.Contains(record.Features, records.Loads) {
			m.Balance = byLoad
		}
		if m.live() {
			asking[m.Balance] = append(asking[m.Balance], m.ID)
			if m.Kind == KindBaton {
				m.Load = new(carried[m.ID])
			}
		}
	}
	switch counting, weighing := len(asking[byCount]) > 0, len(asking[byLoad]) > 0; {
	case counting && weighing:
		s.Notes = append(s.Notes, "Some members ask to share by load, which takes them all. These do not: "+strings.Join(asking[byCount], ", ")+".")
		s.Balance = byCount
	case counting:
		s.Balance = byCount
	case weighing:
		s.Balance = byLoad
	}
}
