package records

import (
	"cmp"
	"time"

	"github.com/ehbaton/baton/internal/timing"
)

// Life is the one judgement of who is alive, for members and for operators alike.
// It compares only the store's own times, never a wall clock of ours.
type Life struct {
	// Remaining is how long until the owner has surely expired.
	Remaining time.Duration
	// Late says that it has missed a write, and so may be dead. A member is late in the last
	// third of its lease, and an official processor after a third of its expiry.
	Late bool
}

// Expired reports whether the owner may be expelled, or its partitions taken.
func (l Life) Expired() bool { return l.Remaining <= 0 }

// Life judges the member at the store's time now. A record that names no lease gets ours.
func (m Member) Life(now time.Time, t timing.Timings) Life {
	t.Lease = cmp.Or(m.Lease, t.Lease)
	remaining := t.Lease + ClockGrain - now.Sub(m.Modified)
	return Life{Remaining: remaining, Late: remaining < t.Lease/3}
}

// Takes reports whether the member would take a partition that was given up.
func (m Member) Takes(life Life) bool {
	return !life.Late && (m.State == Active || m.State == Waiting)
}

// OwnerLife judges whoever an ownership names. It reports false if that is nobody,
// or a member that the snapshot lacks.
func (s Snapshot) OwnerLife(o Ownership, t timing.Timings) (Life, bool) {
	if o.Foreign() {
		age := s.Time.Sub(o.Modified)
		return Life{Remaining: t.ForeignExpiry - age + 1, Late: age > t.ForeignExpiry/3}, true
	}
	member, listed := s.Members[o.Owner]
	if !listed {
		return Life{}, false
	}
	return member.Life(s.Time, t), true
}
