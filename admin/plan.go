package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// move asks for a partition's checkpoint to be replaced.
type move struct {
	Partition string
	// Place, if not nil, is the first event to deliver. Otherwise Checkpoint gives
	// the position, the start time and the hub that they are from.
	Place      *Place
	Checkpoint records.Checkpoint
	// Source says where the move was read, for errors. It may be empty.
	Source string
}

// plan is a list of moves that have been checked against the hub.
type plan struct {
	Hub   broker.Hub
	Steps []step // in order of partition
	// Live says that members may be running.
	Live bool
	// Refusal says what rules the plan out, though each move is sound.
	Refusal error
	// Strangers says that readers on another store may have the partitions' links.
	Strangers bool
	// New is set if the store has no state for the group, as when its name is mistyped.
	New bool
	// Begun is set once execute has tried to write a checkpoint.
	Begun bool

	moves []move // by index in Steps
}

// step is one partition's part of a plan.
type step struct {
	// From may not exist. Until it is written, To may lack what only a receiver can find.
	From, To records.Checkpoint
	End      broker.Partition
	Written  bool
	// Disagreed is the imported position, if its two parts named different events.
	// To then has the earlier.
	Disagreed *records.Position
}

// NeedsBaton reports whether an official processor, which resumes by offset,
// would start before the place that To names.
func (c step) NeedsBaton() bool {
	return c.To.Offset == "" && (!c.To.StartTime.IsZero() || c.End.After(c.To.SequenceNumber) < c.End.After(-1))
}

// plan checks every move, and reports all that are wrong. It writes nothing and
// takes no reader's link. With mustExist, it refuses a group that the store has nothing of.
func (g *Group) plan(ctx context.Context, hub broker.Hub, moves []move, live, mustExist bool) (*plan, error) {
	moves = slices.SortedFunc(slices.Values(moves), func(a, b move) int { return records.ComparePartitions(a.Partition, b.Partition) })
	var errs []error
	for _, move := range moves {
		errs = append(errs, move.blame(hub.CheckPartition(move.Partition)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	snapshot, err := g.list(ctx)
	if err != nil {
		return nil, err
	}
	p := &plan{Hub: hub, Live: live, Refusal: g.admit(snapshot, live), New: isBlank(snapshot), moves: moves}
	if live && p.Refusal == nil {
		p.Refusal = g.checkIdle(snapshot, p.partitions())
	}
	for i, move := range moves {
		if move.Place != nil {
			moves[i].Place = new(place.Fix(*move.Place, snapshot.Time))
		}
	}
	if err := g.draft(ctx, p, snapshot); err != nil {
		return nil, err
	}
	if p.Refusal == nil {
		p.Strangers, p.Refusal = g.checkHub(ctx, snapshot, p.partitions())
	}
	if p.Refusal == nil && mustExist {
		p.Refusal = g.checkKnown(snapshot)
	}
	p.Refusal = cmp.Or(p.Refusal, g.checkObeyed(snapshot, p.partitions()), g.checkOnce(p))
	return p, nil
}

func (p *plan) partitions() []string {
	partitions := make([]string, len(p.moves))
	for i, move := range p.moves {
		partitions[i] = move.Partition
	}
	return partitions
}

// draft gives a plan its steps, from the partitions as they are at this moment.
func (g *Group) draft(ctx context.Context, p *plan, snapshot records.Snapshot) error {
	now := outwaitGrain(ctx, snapshot.Time, p.moves)
	ends, err := g.ends(ctx, p.partitions())
	if err != nil {
		return err
	}
	var errs []error
	p.Steps = nil
	for i, move := range p.moves {
		to, err := move.draft(p.Hub, *ends[i], now)
		if err != nil {
			errs = append(errs, move.blame(fmt.Errorf("partition %s: %w", move.Partition, err)))
		}
		to.Partition, to.HubCreated = move.Partition, p.Hub.Created
		p.Steps = append(p.Steps, step{From: snapshot.Checkpoints[move.Partition], To: to, End: *ends[i]})
	}
	return errors.Join(errs...)
}

// outwaitGrain returns a time that has surely passed. The store rounds its clock
// down, so a time of "just now" may look like the future, and is waited for.
func outwaitGrain(ctx context.Context, now time.Time, moves []move) time.Time {
	passed := now
	for _, move := range moves {
		if p := move.Place; p != nil && p.Time.After(passed) && p.Time.Sub(now) <= records.ClockGrain {
			passed = p.Time
		}
	}
	retry.Sleep(ctx, passed.Sub(now))
	return passed
}

func (m move) blame(err error) error {
	if err == nil || m.Source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", m.Source, err)
}

// draft gives as much of the new checkpoint as the partition's properties tell.
func (m move) draft(hub broker.Hub, end broker.Partition, now time.Time) (records.Checkpoint, error) {
	switch c := m.Checkpoint; {
	case m.Place == nil && !c.StartTime.IsZero():
		return draftTime(c.StartTime, end, now), nil
	case m.Place == nil:
		return draftImported(c, hub, end)
	}
	oldest := end.Last + 1 - end.After(-1)
	next := oldest
	switch m.Place.Kind {
	case AtTime:
		return draftTime(m.Place.Time, end, now), nil
	case Latest:
		next = end.Last + 1
	case AtSequence:
		next = m.Place.Sequence
	case Earliest, Ago: // a plan has turned an age into a time
	}
	switch {
	case next > end.Last+1:
		return records.Checkpoint{}, fmt.Errorf("sequence number %d is past the end: the next event will be %d", next, end.Last+1)
	case next < oldest:
		return records.Checkpoint{}, fmt.Errorf("event %d has expired: the earliest is now %d", next, oldest)
	case next == end.Last+1:
		return records.Checkpoint{Position: end.End()}, nil
	}
	return records.Checkpoint{Position: records.Position{SequenceNumber: next - 1}}, nil
}

// draftTime keeps a time in the future as a time, since events before it are still to come.
func draftTime(t time.Time, end broker.Partition, now time.Time) records.Checkpoint {
	if !t.After(now) && !reaches(end, t) {
		return records.Checkpoint{Position: end.End()}
	}
	return records.Checkpoint{Position: records.Beginning, StartTime: t}
}

// reaches reports whether the partition has an event at or after t. Enqueue
// times are whole milliseconds.
func reaches(end broker.Partition, t time.Time) bool {
	return end.After(-1) > 0 && !end.LastEnqueued.Before(t.Truncate(time.Millisecond))
}

func draftImported(c records.Checkpoint, hub broker.Hub, end broker.Partition) (records.Checkpoint, error) {
	const advice = "the checkpoint is from another event hub, or from before this one was recreated"
	offset, offsetErr := strconv.ParseInt(c.Offset, 10, 64)
	lastOffset, lastErr := strconv.ParseInt(end.LastOffset, 10, 64)
	switch {
	case c.Position == records.Beginning:
	case hub.Replaces(c.HubCreated):
		return c, fmt.Errorf("%s: its hub was created at %s, and this one at %s", advice, c.HubCreated.UTC().Format(time.RFC3339), hub.Created.UTC().Format(time.RFC3339))
	case c.SequenceNumber > end.Last:
		return c, fmt.Errorf("%s: sequence number %d is past the end, %d", advice, c.SequenceNumber, end.Last)
	case offsetErr == nil && lastErr == nil && offset > lastOffset:
		return c, fmt.Errorf("%s: offset %d is past the end, %d", advice, offset, lastOffset)
	case c.Offset == "" && c.SequenceNumber == end.Last, c.SequenceNumber < 0 && c.Offset == end.LastOffset:
		c.Position = end.End()
	}
	return records.Checkpoint{Position: c.Position}, nil
}
