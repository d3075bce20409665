package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// Status is a consumer group at one moment. Its JSON is the output of "baton status --json".
type Status struct {
	Group      string      `json:"group"` // "namespace/hub/group"
	Time       time.Time   `json:"time"`  // by the store's clock
	Members    []Member    `json:"members"`
	Partitions []Partition `json:"partitions"`
	Notes      []string    `json:"notes"` // sentences for people, about anything unusual
	// Balance is "load" while every live member asks for that, and otherwise "count".
	// It is empty if none is alive.
	Balance string `json:"balance,omitempty"`
}

// Partition is one partition in a [Status].
type Partition struct {
	ID string `json:"id"`
	// Owner is empty unless a live member owns the partition.
	Owner      string      `json:"owner"`
	Epoch      int64       `json:"epoch,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint"`
	// Lag counts the retained events after the checkpoint. End and Lag are nil if the
	// hub did not answer.
	End *End   `json:"end"`
	Lag *int64 `json:"lag"`
	// LagIsBound says that the true lag may be lower.
	LagIsBound bool `json:"lag_is_bound,omitempty"`
	// Problem says what is wrong with the checkpoint.
	Problem string `json:"problem,omitempty"`
	// The oldest unprocessed event is between MinLagSeconds and MaxLagSeconds old.
	// Each is nil if it is not known.
	MinLagSeconds *int64 `json:"min_lag_seconds"`
	MaxLagSeconds *int64 `json:"max_lag_seconds"`
	// Load is the events that arrive in a second, times their weight, as its owner last
	// stored that. It is nil without an owner that measures it.
	Load *float64 `json:"load"`

	// State is one of these, or another trouble that a later release reports:
	//   - "receiving": its owner reports no trouble.
	//   - "unknown": its owner is an official processor, which cannot report any.
	//   - "unowned": no live member owns it.
	//   - "suspended": an operator has stopped it. It is "suspending" until its owner has let go.
	//   - "held", "failed", "stalled", "unread", "unsaved", "recovering" or "starting": its owner
	//     reports that state of package processor, and that it is unhealthy.
	State string `json:"state"`
	// Since is when a trouble or a suspension began, or the last owner was last heard
	// of, by the store's clock.
	Since time.Time `json:"since,omitzero"`
	// Event is the sequence number of the first unprocessed event of a partition that
	// is in trouble, unowned or suspended, if that is known. For a held partition it is
	// the lowest event that keeps failing, and nil if no event is at fault.
	Event *int64 `json:"event,omitempty"`
	// EarlierUnfinished says that events before a held one are still being handled, so
	// that it cannot be skipped yet.
	EarlierUnfinished bool `json:"earlier_unfinished,omitempty"`
	// Reason is the owner's error, or the reason given for a suspension. Of an application's
	// error it has only the type, unless the owner sets processor.Options.DescribeError. Like every id
	// here it is stored text, which may have control characters.
	Reason string `json:"reason,omitempty"`
	// SuspendedBy is the member id of the running command that a suspension will end
	// with. It is empty for one that stands until it is resumed.
	SuspendedBy string `json:"suspended_by,omitempty"`
	// IgnoredBy lists the live official processors, which do not obey the partition's suspension.
	// If one of them owns it, State is "unknown".
	IgnoredBy []string `json:"ignored_by,omitempty"`
}

// Checkpoint is a stored position. Sequence and Offset name the last processed event, and
// Sequence is negative if there is none or only its offset is known. If StartTime is set,
// reading starts at that time. Modified is the last write, by the store's clock.
type Checkpoint struct {
	Sequence  int64     `json:"sequence"`
	Offset    string    `json:"offset,omitempty"`
	StartTime time.Time `json:"start_time,omitzero"`
	Modified  time.Time `json:"modified"`
}

// End is a partition's last event, and how many it retains.
type End struct {
	Sequence int64     `json:"sequence"`
	Offset   string    `json:"offset,omitempty"`
	Enqueued time.Time `json:"enqueued,omitzero"`
	Retained int64     `json:"retained"`
}

// Status reports the group's members and partitions. It writes nothing and attaches no
// receiver. It reads the checkpoints before the partitions' ends, so that a busy partition's
// checkpoint never seems to be past its end. If only the hub fails, it returns both the
// error and a status with what the store knows.
func (g *Group) Status(ctx context.Context) (*Status, error) {
	hub, hubErr := g.broker.Hub(ctx)
	if hubErr != nil {
		hub = broker.Hub{}
	}
	snapshot, err := g.records.List(ctx)
	if err != nil {
		return nil, err
	}
	ends, err := g.ends(ctx, hub.Partitions)
	endOf := map[string]*broker.Partition{}
	for id := range snapshot.Checkpoints {
		endOf[id] = nil
	}
	for id := range snapshot.Ownerships {
		endOf[id] = nil
	}
	for id := range snapshot.Suspensions {
		endOf[id] = nil
	}
	for i, id := range hub.Partitions {
		endOf[id] = ends[i]
	}

	status := &Status{Group: g.Path(), Time: snapshot.Time, Members: g.members(snapshot), Partitions: []Partition{}, Notes: g.notes(snapshot)}
	for _, id := range slices.SortedFunc(maps.Keys(endOf), records.ComparePartitions) {
		p := Partition{ID: id}
		if o := snapshot.Ownerships[id]; g.owned(snapshot, o) {
			p.Owner, p.Epoch = o.Owner, o.Epoch
		}
		checkpoint := snapshot.Checkpoints[id]
		if checkpoint.Exists() && checkpoint.Unreadable == nil {
			p.Checkpoint = &Checkpoint{Sequence: checkpoint.SequenceNumber, Offset: checkpoint.Offset, StartTime: checkpoint.StartTime, Modified: checkpoint.Modified}
		}
		switch end := endOf[id]; {
		case end != nil:
			p.measure(checkpoint, hub, *end)
		case len(hub.Partitions) > 0 && !slices.Contains(hub.Partitions, id):
			p.Lag, p.Problem = new(int64(0)), "the event hub has no such partition"
		case checkpoint.Unreadable != nil:
			p.Problem = unreadable(checkpoint)
		}
		p.describe(snapshot, status.Members)
		p.measureTime(snapshot)
		status.Partitions = append(status.Partitions, p)
	}
	status.weigh(snapshot)
	return status, errors.Join(hubErr, err)
}

func (p *Partition) measure(checkpoint records.Checkpoint, hub broker.Hub, end broker.Partition) {
	p.End = &End{Sequence: end.Last, Offset: end.End().Offset, Retained: end.After(-1)}
	if end.Last >= 0 {
		p.End.Enqueued = end.LastEnqueued.UTC()
	}
	lag, exact := lagOf(checkpoint, hub, end)
	p.Lag, p.LagIsBound = &lag, !exact
	expired := end.Last - checkpoint.Unused.Past(checkpoint.SequenceNumber) - lag
	switch {
	case !checkpoint.Exists():
	case checkpoint.Unreadable != nil:
		p.Problem = unreadable(checkpoint)
	case hub.GeoReplicated && checkpoint.Replicated() && checkpoint.SequenceNumber > end.Last:
		p.LagIsBound, p.Problem = true, "the partition ends before the checkpoint, as after a forced geo failover: its owner goes on from there"
	case fromAnotherHub(checkpoint, hub, end):
		p.Problem = "the checkpoint is not from this event hub, which was probably recreated: see `baton reset`"
	case checkpoint.SequenceNumber >= 0 && expired > 0:
		p.Problem = fmt.Sprintf("events after the checkpoint expired unread: %d", expired)
	}
}

func unreadable(checkpoint records.Checkpoint) string {
	return fmt.Sprintf("the checkpoint is unreadable (%v): see `baton reset`", checkpoint.Unreadable)
}

func fromAnotherHub(checkpoint records.Checkpoint, hub broker.Hub, end broker.Partition) bool {
	return hub.Postdates(checkpoint) || checkpoint.Position != records.Beginning && checkpoint.SequenceNumber > end.Last
}

// lagOf counts the retained events after a checkpoint, which need not exist. Where
// only a receiver could tell, it counts all that are retained and reports false.
func lagOf(checkpoint records.Checkpoint, hub broker.Hub, end broker.Partition) (lag int64, exact bool) {
	retained := end.After(-1)
	switch {
	case retained == 0, checkpoint.Partition == "", fromAnotherHub(checkpoint, hub, end):
		return retained, true
	case checkpoint.Unreadable != nil:
		return retained, false
	case checkpoint.SequenceNumber >= 0:
		return end.After(checkpoint.Unused.Past(checkpoint.SequenceNumber)), true
	case checkpoint.Offset != "" && checkpoint.Offset == end.LastOffset, checkpoint.StartTime.After(end.LastEnqueued):
		return 0, true
	}
	return retained, checkpoint.Offset == "" && checkpoint.StartTime.IsZero()
}

func (g *Group) notes(snapshot records.Snapshot) []string {
	if isBlank(snapshot) {
		// The hub's management requests name no consumer group. Only a receiver could tell whether this
		// one exists, and it would count as a reader of its partition.
		return []string{"The store has no state for this group. The group's name may be wrong, since the hub is not asked whether it has such a group. " +
			"If the group has run before, check the store's name too."}
	}
	// KEDA lower-cases the group, and keeps the namespace and the hub as it was given them.
	storedHub, storedGroup := splitGroup(g.Path())
	givenHub, _ := splitGroup(g.target.Path())
	switch {
	case storedGroup != strings.ToLower(storedGroup):
		return []string{fmt.Sprintf("KEDA's blobMetadata strategy cannot see these checkpoints: it looks under %q, but they are under %q. It counts every retained event as backlog.",
			strings.ToLower(storedGroup), storedGroup)}
	case storedHub != givenHub:
		return []string{fmt.Sprintf("KEDA's blobMetadata strategy sees these checkpoints only if its settings spell the namespace and the hub %q, not %q.", storedHub, givenHub)}
	}
	return []string{}
}

func isBlank(snapshot records.Snapshot) bool {
	return len(snapshot.Members)+len(snapshot.Ownerships)+len(snapshot.Checkpoints)+len(snapshot.Suspensions) == 0
}

func splitGroup(path string) (hub, group string) {
	slash := strings.LastIndex(path, "/")
	return path[:slash], path[slash+1:]
}
