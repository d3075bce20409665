package ownership

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// Status is an [Instance] at one moment.
type Status struct {
	OwnerID string
	// Joined says that its member has had a valid lease, and LeaseValid that it has one now.
	Joined, LeaseValid bool
	// Impaired is the fault for which the instance takes no share, if it has one.
	Impaired error
	// Trouble is its current trouble with the store or the hub. Lasting is that trouble
	// if it has kept the instance from its part in the group for longer than a blip.
	Trouble, Lasting error
	// Stuck is for how long its loop has been silent, or zero while that is no longer than it may be.
	Stuck time.Duration

	// Partitions are those that it owns, in numeric order.
	Partitions []Partition
	// Unowned and Suspended are the group's partitions that nobody reads.
	Unowned, Suspended []string
	// Backlogs has the suspended partitions that this instance watches for the group.
	Backlogs map[string]Backlog
	// ByLoad says that the group shares by load.
	ByLoad bool
}

// Partition is one that an instance owns.
type Partition struct {
	ID   string
	Load float64
	tenure.Condition
}

// OwnerID returns the id of the instance's current member.
func (i *Instance) OwnerID() string { return i.read().ownerID }

// Status reports what the instance is doing. It makes no request.
func (i *Instance) Status() Status {
	s, now := i.read(), time.Now()
	_, hub := i.broker.Known()
	status := Status{
		OwnerID: s.ownerID, Impaired: impairment(hub, s.decision.wait, i.timings, now), ByLoad: s.decision.byLoad,
		Unowned: slices.Clone(s.decision.idle.unowned), Suspended: slices.Clone(s.decision.idle.suspended), Backlogs: map[string]Backlog{},
	}
	if s.member != nil {
		status.LeaseValid, status.Joined = s.member.Valid(), s.member.joined.Load()
	}
	if status.Trouble = cmp.Or(s.trouble, hub.Err, status.Impaired); now.Sub(s.troubleSince) >= i.timings.Call() {
		status.Lasting = s.trouble
	}
	// Every call of a turn has a deadline, and at start the hub may take its own twice.
	if silent := now.Sub(s.turned); !s.turned.IsZero() && silent > s.decision.again+2*i.timings.Lease+30*time.Second {
		status.Stuck = silent
	}
	for _, id := range s.decision.idle.watched {
		if backlog, measured := s.backlogs[id]; measured {
			status.Backlogs[id] = backlog
		}
	}
	keepers := i.allKeepers()
	for _, id := range slices.SortedFunc(maps.Keys(keepers), records.ComparePartitions) {
		if k := keepers[id]; k.get().phase != ended {
			status.Partitions = append(status.Partitions, Partition{ID: id, Load: k.meter.Load(), Condition: k.condition()})
		}
	}
	return status
}

func (i *Instance) allKeepers() map[string]*keeper {
	i.mu.Lock()
	defer i.mu.Unlock()
	return maps.Clone(i.keepers)
}
