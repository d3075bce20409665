package admin

import (
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/records"
)

// These are the values of [Member.Kind], and the [Member.State] of a member that has fallen silent.
const (
	KindBaton    = "baton"
	KindOfficial = "official"
	StateExpired = "expired"
)

// Member is a Baton instance, or an official processor that owns a partition.
type Member struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	// State is one of these:
	//   - "active": it has its share of the partitions.
	//   - "waiting": it has less than its share, and claims what others release.
	//   - "leaving": it wants its partitions taken.
	//   - "impaired": it takes no share, since it cannot read or is Joining.
	//   - "expired": it has been silent for too long.
	State string `json:"state"`
	// Joining says that it is impaired only because it is new, and is waiting to learn
	// whether the members before it are alive.
	Joining bool `json:"joining,omitempty"`
	// Seen is its last write, by the store's clock.
	Seen       time.Time `json:"last_seen"`
	Partitions []string  `json:"partitions"`
	// Balance is what it asks to share partitions by: "count" or "load".
	Balance string `json:"balance"`
	// Load is the sum of its partitions' loads. It is nil if it has expired, and for an official processor.
	Load *float64 `json:"load"`
	// Capacity is zero unless it states one.
	Capacity float64 `json:"capacity,omitempty"`

	life records.Life
}

func (m Member) live() bool { return m.State != StateExpired }

// members returns all that a snapshot shows, in order of id.
func (g *Group) members(snapshot records.Snapshot) []Member {
	byID := map[string]Member{}
	for id, m := range snapshot.Members {
		byID[id] = Member{ID: id, Kind: KindBaton, State: string(m.State), Seen: m.Modified, life: m.Life(snapshot.Time, g.timings)}
	}
	for _, o := range snapshot.Ownerships {
		m, known := byID[o.Owner]
		if o.Foreign() && (!known || m.Kind == KindOfficial && o.Modified.After(m.Seen)) {
			m.ID, m.Kind, m.State, m.Seen = o.Owner, KindOfficial, string(records.Active), o.Modified
			m.life, _ = snapshot.OwnerLife(o, g.timings)
		}
		if g.owned(snapshot, o) {
			m.Partitions = append(m.Partitions, o.Partition)
		}
		if m.ID != "" {
			byID[m.ID] = m
		}
	}
	members := make([]Member, 0, len(byID))
	for _, m := range byID {
		if m.life.Expired() {
			m.State = StateExpired
		} else if m.State == string(records.Joining) {
			m.State, m.Joining = string(records.Impaired), true
		}
		m.Partitions = append([]string{}, m.Partitions...)
		slices.SortFunc(m.Partitions, records.ComparePartitions)
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
	return members
}

// owned reports whether an ownership names an owner that is alive.
func (g *Group) owned(snapshot records.Snapshot, o records.Ownership) bool {
	life, _ := snapshot.OwnerLife(o, g.timings)
	return !life.Expired()
}
