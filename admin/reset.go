package admin

import (
	"context"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
)

// ResetOptions configures [Group.Reset].
type ResetOptions struct {
	// Partitions are the ids to reset. The default, nil, is all of them.
	Partitions []string
	// Live allows a running group. The chosen partitions are suspended during the call, and
	// the others do not pause. The default is to refuse a running group with a [*LiveError].
	Live bool
	// Preview checks the call and says what it would do, but writes nothing. The default
	// is to write.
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
	// From and To are the positions before and after. Until it is written, To may lack
	// an offset or a sequence number that only reading an event can find.
	From, To Position
	// Written says that To was stored. It is false in a preview.
	Written bool
	// NeedsBaton says that what was written has no offset, so an official processor
	// would start at the earliest event instead.
	NeedsBaton bool
}

// Position is a checkpoint and the events that follow it.
type Position struct {
	// Checkpoint is nil if there is none, or if it is Unreadable.
	Checkpoint *Checkpoint
	// Unreadable says that the store has a checkpoint that cannot be parsed.
	Unreadable bool
	// Lag counts the retained events after the checkpoint.
	Lag int64
	// LagIsBound says that the true lag may be lower.
	LagIsBound bool
}

// Reset moves checkpoints so that the event at a place is the first one delivered. Nil
// options mean all partitions of a stopped group.
//
// It refuses with a [*RiskError] in these cases:
//
//   - The store has no state for the group, as when a name is mistyped.
//   - The group is being read by workers on another store, which would not see the change.
//   - The group was last read with a ResumeSource, which decides the start in place of
//     the checkpoint.
//   - It could move back the checkpoint of an exactly-once handler, which would then apply
//     events a second time.
//
// With a nil result, no checkpoint was changed. Otherwise the result says which were, even
// with an error. A preview can return both a result and the refusal that the real call would meet.
//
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
