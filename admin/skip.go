package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
)

// SkipOptions configures [Group.Skip].
type SkipOptions struct {
	// Preview checks the call as far as it can without disturbing a reader, and writes
	// nothing. The default is to skip the event.
	Preview bool
	// Keep is given the event before the checkpoint passes it, to save a copy. If it fails,
	// nothing is skipped. It is not called in a preview. The default is to keep no copy.
	Keep func(event *azeventhubs.ReceivedEventData) error
}

// SkipResult is what a skip did, or would do.
type SkipResult struct {
	// Event is nil in a preview while the partition is being read.
	Event   *azeventhubs.ReceivedEventData
	Written bool
}

// Skip moves a partition's checkpoint past exactly one event, in a running or a stopped
// group. It suspends the partition during the call. Nil options mean the defaults.
//
// It refuses with a [*NotNextError] unless the event is the next unprocessed one, so
// repeating a call never skips a second event. While a failing event holds the partition,
// only that event can be skipped. A partition with no checkpoint is taken to be at its
// earliest event. To pass events that have expired, use [Group.Reset]. Like Reset, it refuses
// with a [*RiskError] a group that the store has no state for, that is read on another store,
// or that was last read with a ResumeSource.
//
// With a nil result, the checkpoint was not changed. Once it has begun to write, the end
// of ctx does not stop it. A partition that [Group.Suspend] has suspended stays so.
func (g *Group) Skip(ctx context.Context, partition string, sequence int64, options *SkipOptions) (*SkipResult, error) {
	if err := place.Check(Place{Kind: AtSequence, Sequence: sequence}); err != nil {
		return nil, err
	}
	s, err := g.survey(ctx, partition)
	if err != nil {
		return nil, err
	}
	o, partitions := orZero(options), []string{s.partition}
	if _, err := g.checkHub(ctx, s.snapshot, partitions); err != nil {
		return nil, err
	}
	if err := cmp.Or(g.checkKnown(s.snapshot), g.checkCapable(s.snapshot, true), g.checkObeyed(s.snapshot, partitions),
		g.checkIdle(s.snapshot, partitions), s.checkPlausible(sequence)); err != nil {
		return nil, err
	}
	result := &SkipResult{}
	if !s.owned {
		// A member may have taken the partition since, and then the final check decides.
		if found, err := s.find(ctx, peeker{broker: g.broker, partition: s.partition, end: s.end}, sequence); err == nil {
			result = found
		} else if !errors.Is(err, broker.ErrStolen) {
			return nil, err
		}
	}
	if o.Preview {
		return result, nil
	}
	return g.skip(ctx, s.partition, sequence, s.reached(sequence), o)
}

// skip makes the final check as the partition's owner, when its checkpoint cannot move.
// Reached is what [survey.reached] said while there was another owner.
func (g *Group) skip(ctx context.Context, partition string, sequence int64, reached bool, o SkipOptions) (_ *SkipResult, err error) {
	v := g.join([]string{partition}, true, fmt.Sprintf("event %d is being skipped", sequence))
	defer func() { err = errors.Join(err, v.leave(context.WithoutCancel(ctx))) }()
	if err := v.claim(ctx); err != nil {
		return nil, err
	}
	s, err := g.survey(ctx, partition)
	if err != nil {
		return nil, err
	}
	if err := s.checkRange(sequence, reached); err != nil {
		return nil, err
	}
	result, err := s.find(ctx, peeker{broker: g.broker, partition: partition, epoch: v.epochs[0], end: s.end}, sequence)
	if err != nil {
		return nil, err
	}
	offset := result.Event.Offset // Keep may change the event
	if o.Keep != nil {
		if err := o.Keep(result.Event); err != nil {
			return nil, fmt.Errorf("the event was not skipped, since its copy could not be kept: %w", err)
		}
	}
	if err := v.checkMembers(ctx); err != nil {
		return nil, err
	}
	change := step{End: s.end, To: records.Checkpoint{
		Partition: partition, Position: records.Position{Offset: offset, SequenceNumber: sequence}, Epoch: v.epochs[0], HubCreated: s.hub.Created,
	}}
	if err = v.write(context.WithoutCancel(ctx), &change); err != nil {
		return result, fmt.Errorf("partition %s: %w", partition, err)
	}
	result.Written = true
	return result, nil
}

func (s survey) notNext(sequence, next int64, format string, args ...any) error {
	return &NotNextError{Partition: s.partition, Sequence: sequence, Next: next, detail: fmt.Sprintf(format, args...)}
}

// reached reports whether the owner is stuck at the event, and so has itself gone past
// any that expired before it.
func (s survey) reached(sequence int64) bool {
	return s.trouble.Sequence == sequence && (s.trouble.State == records.Held || s.trouble.State == records.Unread)
}

// checkRange refuses an event that the partition does not have after its checkpoint, or
// that would take expired ones with it.
func (s survey) checkRange(sequence int64, reached bool) error {
	if err := s.checkCheckpoint(); err != nil {
		return fmt.Errorf("partition %s: %w", s.partition, err)
	}
	next, held := s.held()
	if !held {
		next = -1
	}
	switch {
	case sequence > s.end.Last && s.end.Last < 0:
		return s.notNext(sequence, next, "the partition has no event yet")
	case sequence > s.end.Last:
		return s.notNext(sequence, next, "the partition ends at %d", s.end.Last)
	case sequence <= s.checkpoint.SequenceNumber:
		return s.notNext(sequence, next, "the checkpoint is already at %d", s.checkpoint.SequenceNumber)
	case sequence < s.oldest():
		return s.notNext(sequence, next, "it has expired; a live reset to earliest goes on from event %d", s.oldest())
	}
	if first, expired := s.expired(); expired && !reached {
		return s.notNext(sequence, next, "events %d to %d expired unread, and a skip does not pass them; a live reset to earliest does", first, s.oldest()-1)
	}
	return nil
}

// checkPlausible refuses, with nothing suspended, an event that the owner is plainly not at.
func (s survey) checkPlausible(sequence int64) error {
	switch event, held := s.held(); {
	case held && event < s.oldest():
		return s.notNext(sequence, event, "the partition is held at event %d, which has expired, and only its owner still has it: mend the handler's failure, "+
			"or give up the events before %d with a live reset to earliest", event, s.oldest())
	case held && event != sequence:
		return s.notNext(sequence, event, "the partition is held at event %d", event)
	case held && s.trouble.Earlier:
		return s.notNext(sequence, -1, "earlier events are still being handled; try again once they have finished")
	}
	if err := s.checkRange(sequence, s.reached(sequence)); err != nil {
		return err
	}
	c := s.checkpoint
	if !s.owned || c.SequenceNumber < 0 && (c.Offset != "" || !c.StartTime.IsZero()) {
		return nil // only reading can tell
	}
	next := max(c.Unused.Past(c.SequenceNumber)+1, s.end.First)
	if s.trouble.State != "" {
		next = max(next, s.trouble.Sequence)
	}
	if sequence > next {
		return s.notNext(sequence, next, "the partition is not held at an event, and was last known to be at event %d; if it has only just stopped, try again, or suspend it first", next)
	}
	return nil
}

// find reads the first event after the checkpoint, and refuses unless it is the one named.
func (s survey) find(ctx context.Context, p peeker, sequence int64) (*SkipResult, error) {
	var event *broker.Event
	start, err := p.after(ctx, s.checkpoint)
	if err == nil {
		event, err = p.next(ctx, start)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("partition %s: reading the event after the checkpoint: %w", s.partition, err)
	case event == nil:
		return nil, s.notNext(sequence, -1, "no event follows the checkpoint")
	case event.SequenceNumber != sequence:
		return nil, s.notNext(sequence, event.SequenceNumber, "that is event %d", event.SequenceNumber)
	}
	return &SkipResult{Event: event}, nil
}
