package admin

import (
	"context"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
)

// ResetOptions configures [Group.Reset].
type ResetOptions struct {
	// Partitions are the ids to reset. Nil means all.
	Partitions []string
	// Live allows a running group. The partitions are suspended for the call, and others
	// do not pause. Without it, a running group is refused with a [*LiveError].
	Live bool
	// Preview checks the call and says what it would do, but writes nothing.
	Preview bool
}

// Result is what a reset or an import did, or would do.
type Result struct {
	// Changes are in order of partition.
	Changes []Change
	// New says that the store had no state for the group, as when its name is mistyped.
	New bool
}

// Change is one partition's part of a [Result].
type Change struct {
	Partition string
	// To may lack, until it is written, an offset or a sequence number that only
	// reading an event can find.
	From, To Position
	Written  bool
	// NeedsBaton says that what was written has no offset, so an official processor
	// would start at the earliest event instead.
	NeedsBaton bool
}

// Position is a checkpoint and the events that follow it.
type Position struct {
	// Checkpoint is nil if there is none, or if it is Unreadable.
	Checkpoint *Checkpoint
	Unreadable bool
	Lag        int64
	// LagIsBound says that the true lag may be lower.
	LagIsBound bool
}

// Reset moves checkpoints so that the event at a place is the first one delivered.
// It refuses with a [*RiskError] a group that the store has no state for, whose readers
// are on another store, or that was last read with a ResumeSource. So it does if it could
// move back a checkpoint that a handler commits with its own writes.
//
// With a nil result, no checkpoint was changed. Otherwise the result says which were,
// even with an error; a preview has one with the refusal that the real call would meet.
// Once it has begun to write, the end of ctx does not stop it. A partition that
// [Group.Suspend] has suspended stays so.
func (g *Group) Reset(ctx context.Context, to Place, options *ResetOptions) (*Result, error) {
	o := orZero(options)
	if err := place.Check(to); err != nil {
		return nil, err
	}
	hub, partitions, err := g.choose(ctx, o.Partitions)
	if err != nil {
		return nil, err
	}
	moves := make([]move, len(partitions))
	for i, id := range partitions {
		moves[i] = move{Partition: id, Place: &to}
	}
	p, err := g.plan(ctx, hub, moves, o.Live, true)
	if err != nil {
		return nil, err
	}
	return g.conclude(ctx, p, o.Preview)
}

// conclude previews or executes a plan.
func (g *Group) conclude(ctx context.Context, p *plan, preview bool) (*Result, error) {
	err := p.Refusal
	if !preview {
		if err = g.execute(ctx, p); !p.Begun {
			return nil, err
		}
	}
	result := &Result{New: p.New}
	for _, s := range p.Steps {
		result.Changes = append(result.Changes, Change{
			Partition: s.To.Partition, From: position(s.From, p.Hub, s.End), To: position(s.To, p.Hub, s.End),
			Written: s.Written, NeedsBaton: s.Written && s.NeedsBaton(),
		})
		if given := s.Disagreed; given != nil && s.Written {
			g.notef("partition %s: offset %s and sequence number %d name different events; the checkpoint is the earlier, event %d",
				s.To.Partition, given.Offset, given.SequenceNumber, s.To.SequenceNumber)
		}
	}
	return result, err
}

func position(c records.Checkpoint, hub broker.Hub, end broker.Partition) Position {
	lag, exact := lagOf(c, hub, end)
	p := Position{Unreadable: c.Unreadable != nil, Lag: lag, LagIsBound: !exact}
	if c.Partition != "" && !p.Unreadable {
		p.Checkpoint = &Checkpoint{Sequence: c.SequenceNumber, Offset: c.Offset, StartTime: c.StartTime, Modified: c.Modified}
	}
	return p
}
