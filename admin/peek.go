package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
)

const defaultPeekEvents = 10

// PeekOptions configures [Group.Peek].
type PeekOptions struct {
	// From is the first event to return. The default is the event that holds the
	// partition, or else the first after the checkpoint.
	From *Place
	// MaxEvents is the most events to return. The default is 10.
	MaxEvents int
	// Via is another consumer group of the same hub to read through, which lets Peek work
	// while the partition has an owner. The checkpoint is still this group's. The default is
	// to read through this group.
	Via string
}

// Peek returns some of a partition's events, and does not wait for new ones. It writes
// nothing and displaces no reader, so it fails with [ErrBeingRead] while the partition has
// an owner in the consumer group that it reads through. If it fails part-way, it also returns
// the events read so far. Nil options mean the defaults.
func (g *Group) Peek(ctx context.Context, partition string, options *PeekOptions) ([]*azeventhubs.ReceivedEventData, error) {
	o := orZero(options)
	if o.MaxEvents < 0 {
		return nil, fmt.Errorf("the most events to peek at must not be negative, but is %d", o.MaxEvents)
	}
	if err := place.Check(orZero(o.From)); err != nil {
		return nil, err
	}
	via := g.target
	via.ConsumerGroup = cmp.Or(strings.TrimSpace(o.Via), via.ConsumerGroup)
	via, err := via.Resolve()
	if err != nil {
		return nil, err
	}
	s, err := g.survey(ctx, partition)
	if err != nil {
		return nil, err
	}
	p := peeker{broker: g.broker, partition: s.partition, end: s.end}
	if via.ConsumerGroup != g.target.ConsumerGroup {
		p.broker = g.dial(via)
		defer p.broker.Close()
	}
	if o.From == nil {
		g.noteExpired(s)
	}
	var events []*broker.Event
	start, err := s.peekStart(ctx, p, o.From)
	if err == nil {
		events, err = p.read(ctx, start, cmp.Or(o.MaxEvents, defaultPeekEvents))
	}
	switch {
	case err == nil:
		return events, nil
	case errors.Is(err, broker.ErrNoEvent):
		g.notef("no further event came: the sequence numbers up to %d may be unused, as a transaction's markers are", s.end.Last)
		return events, nil
	case errors.Is(err, broker.ErrNotFound):
		err = noSuchGroupError(via.ConsumerGroup)
	case errors.Is(err, broker.ErrStolen):
		err = fmt.Errorf("%w, %s", ErrBeingRead, via.ConsumerGroup)
	default:
		if broker.IsSetup(err) {
			err = fmt.Errorf("reading through consumer group %s: %w", via.ConsumerGroup, err)
		}
	}
	return events, fmt.Errorf("partition %s: %w", s.partition, err)
}

// survey is one partition as the store and the hub show it.
type survey struct {
	partition  string
	hub        broker.Hub
	snapshot   records.Snapshot
	checkpoint records.Checkpoint // at the beginning if there is none
	end        broker.Partition
	// owned says that it has a live owner, and trouble is what that one publishes.
	owned   bool
	trouble records.Trouble
}

// survey reads the end last, so that no sound checkpoint is past it.
func (g *Group) survey(ctx context.Context, partition string) (survey, error) {
	hub, chosen, err := g.choose(ctx, []string{partition})
	if err != nil {
		return survey{}, err
	}
	s := survey{partition: chosen[0], hub: hub}
	if s.snapshot, err = g.list(ctx); err != nil {
		return s, err
	}
	if s.checkpoint = s.snapshot.Checkpoints[s.partition]; !s.checkpoint.Exists() {
		s.checkpoint.Position = records.Beginning
	}
	if o := s.snapshot.Ownerships[s.partition]; g.owned(s.snapshot, o) {
		s.owned, s.trouble = true, o.Trouble
	}
	s.end, err = g.broker.Partition(ctx, s.partition)
	return s, err
}

// held returns the event that holds the partition. The checkpoint may be seconds behind it.
func (s survey) held() (int64, bool) {
	return s.trouble.Sequence, s.trouble.State == records.Held && s.trouble.Sequence > s.checkpoint.SequenceNumber
}

// oldest returns the first retained event, or else the next to come.
func (s survey) oldest() int64 { return s.end.Last + 1 - s.end.After(-1) }

// expired returns the first event that the checkpoint owes, and whether it has expired.
func (s survey) expired() (int64, bool) {
	c := s.checkpoint
	first := c.Unused.Past(c.SequenceNumber) + 1
	return first, (c.SequenceNumber >= 0 || c.FromZero) && first < s.oldest()
}

// noteExpired says if the event that a peek would start at is gone.
func (g *Group) noteExpired(s survey) {
	if event, held := s.held(); held && event < s.oldest() {
		g.notef("event %d, which holds the partition, has expired; these are later ones, from %d", event, s.oldest())
	} else if first, expired := s.expired(); expired && !held {
		g.notef("events %d to %d, after the checkpoint, have expired", first, s.oldest()-1)
	}
}

// checkCheckpoint refuses one that names no place in this hub.
func (s survey) checkCheckpoint() error {
	if s.checkpoint.Unreadable != nil {
		return fmt.Errorf("the checkpoint is unreadable (%w): reset the partition", s.checkpoint.Unreadable)
	}
	if fromAnotherHub(s.checkpoint, s.hub, s.end) {
		return errors.New("the checkpoint is past the partition's end, or from an earlier hub of this name: reset the partition")
	}
	return nil
}

func (s survey) peekStart(ctx context.Context, p peeker, from *Place) (broker.Link, error) {
	if from != nil {
		c, err := move{Place: new(place.Fix(*from, s.snapshot.Time))}.draft(s.hub, s.end, s.snapshot.Time)
		return broker.Link{Sequence: c.SequenceNumber, Time: c.StartTime}, err
	}
	if event, held := s.held(); held {
		return broker.Link{Sequence: event - 1}, nil
	}
	if err := s.checkCheckpoint(); err != nil {
		return broker.Link{}, fmt.Errorf("%w, or give a place to start from", err)
	}
	return p.after(ctx, s.checkpoint)
}
