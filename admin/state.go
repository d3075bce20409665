package admin

import (
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

// The values of [Partition.State] that are not an owner's own judgement.
const (
	stateUnknown    = "unknown"
	stateUnowned    = "unowned"
	stateSuspended  = "suspended"
	stateSuspending = "suspending"
)

// stateReceiving is that of an owner which stores no trouble.
const stateReceiving = string(records.Receiving)

// describe sets the state and its details, once the owner and the lag are known. Only an owner
// can judge its partition, so its stored trouble is passed on as it is.
func (p *Partition) describe(snapshot records.Snapshot, members []Member) {
	ownership, suspension := snapshot.Ownerships[p.ID], snapshot.Suspensions[p.ID]
	suspended := suspension.Exists() &&
		(suspension.Holder == "" || slices.ContainsFunc(members, func(m Member) bool { return m.ID == suspension.Holder && m.live() }))
	if suspended {
		p.Since, p.Reason, p.SuspendedBy = suspension.Modified, suspension.Reason, suspension.Holder
		for _, m := range members {
			if m.live() && m.Kind == KindOfficial {
				p.IgnoredBy = append(p.IgnoredBy, m.ID)
			}
		}
	}
	switch trouble := ownership.Trouble; {
	case suspended && (p.Owner == "" || p.Owner == suspension.Holder):
		p.State, p.Event = stateSuspended, p.firstWaiting()
	case p.Owner == "":
		p.State, p.Event, p.Since = stateUnowned, p.firstWaiting(), ownership.Modified
		if seen := snapshot.Members[ownership.Owner].Modified; seen.After(p.Since) {
			p.Since = seen
		}
	case ownership.Foreign():
		p.State = stateUnknown
	case suspended:
		p.State = stateSuspending
	case trouble.State == "":
		p.State = stateReceiving
	default:
		p.State, p.Since, p.Reason = string(trouble.State), trouble.Since, trouble.Error
		if trouble.Sequence != records.NoEvent {
			p.Event, p.EarlierUnfinished = &trouble.Sequence, trouble.Earlier
		}
	}
}

// firstWaiting returns the first retained event after the checkpoint, if there surely is one.
func (p *Partition) firstWaiting() *int64 {
	if p.End == nil || p.LagIsBound || *p.Lag == 0 {
		return nil
	}
	return new(p.End.Sequence - *p.Lag + 1)
}

// measureTime bounds the age of the oldest unprocessed event, which only a receiver
// could read. That event is no younger than the last, and no older than the checkpoint's.
func (p *Partition) measureTime(snapshot records.Snapshot) {
	age := func(t time.Time) *int64 {
		return new(int64(max(0, snapshot.Time.Sub(t).Round(time.Second)) / time.Second))
	}
	checkpoint, trouble := snapshot.Checkpoints[p.ID], snapshot.Ownerships[p.ID].Trouble
	exact := func(seconds *int64) { p.MinLagSeconds, p.MaxLagSeconds = seconds, new(*seconds) }
	switch {
	case p.State == string(trouble.State) && trouble.State != records.Unsaved && !trouble.Enqueued.IsZero():
		exact(age(trouble.Enqueued))
		return
	case p.End == nil:
		return
	case *p.Lag == 0:
		exact(new(int64(0)))
		return
	case p.LagIsBound || p.End.Enqueued.IsZero():
		p.MinLagSeconds = new(int64(0))
	case *p.Lag == 1:
		exact(age(p.End.Enqueued))
		return
	default:
		p.MinLagSeconds = age(p.End.Enqueued)
	}
	// An owner that is well and has not saved for long had nothing to read. The age
	// of its checkpoint's event is then that of the silence, and not of a backlog.
	quiet := p.State == stateReceiving && snapshot.Time.Sub(checkpoint.Modified) > timing.Default.Stall()
	switch before := checkpoint.Enqueued.Of(checkpoint.SequenceNumber); {
	case !checkpoint.StartTime.IsZero():
		p.MaxLagSeconds = new(max(*age(checkpoint.StartTime), *p.MinLagSeconds))
	case !before.IsZero() && !quiet && p.Problem == "":
		p.MaxLagSeconds = new(max(*age(before), *p.MinLagSeconds))
	}
}
