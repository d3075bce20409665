package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// firstEventWait outlasts a throttled link's first event.
	firstEventWait = 15 * time.Second
	peekAttempts   = 3
)

// peeker reads a few events of a partition: as its owner under epoch, or with no owner
// level if that is zero.
type peeker struct {
	broker    broker.Broker
	partition string
	epoch     int64
	end       broker.Partition
}

// exhausted reports whether the partition's end shows that no event follows start.
func (p peeker) exhausted(start broker.Link) bool {
	if start.Offset != "" {
		return p.end.After(-1) == 0 || start.Offset == p.end.LastOffset && !start.Replay
	}
	return p.end.After(start.Sequence) == 0 || !start.Time.IsZero() && !reaches(p.end, start.Time)
}

// read returns up to limit events from start, and stops at the partition's end. The
// error that cuts them short is broker.ErrNoEvent if the link only fell silent.
func (p peeker) read(ctx context.Context, start broker.Link, limit int) ([]*broker.Event, error) {
	if p.exhausted(start) {
		return nil, nil
	}
	start.Partition, start.OwnerLevel, start.Plain = p.partition, p.epoch, p.epoch == 0
	for attempt := 1; ; attempt++ {
		messages, err := broker.Read(ctx, p.broker, start, limit, p.end.Last, firstEventWait)
		answered := broker.IsSetup(err) || isRefusedOffset(err) || errors.Is(err, broker.ErrNoEvent)
		if err == nil || answered || len(messages) > 0 || attempt == peekAttempts || !retry.Sleep(ctx, retryDelay) {
			var events []*broker.Event
			for _, m := range messages {
				events = append(events, m.Event())
			}
			return events, err
		}
	}
}

func isRefusedOffset(err error) bool {
	return errors.Is(err, broker.ErrOffsetRetired) || errors.Is(err, broker.ErrPosition)
}

// next returns the first event from start, or nil if there is none.
func (p peeker) next(ctx context.Context, start broker.Link) (*broker.Event, error) {
	events, err := p.read(ctx, start, 1)
	if len(events) > 0 {
		return events[0], nil
	}
	if errors.Is(err, broker.ErrNoEvent) {
		err = nil
	}
	return nil, err
}

// first returns the position of the first event that a link from start delivers.
// After the partition's last offset, that is the next sequence number. It reports
// false, with no error, if none comes.
func (p peeker) first(ctx context.Context, start broker.Link) (records.Position, bool, error) {
	if start.Offset != "" && start.Offset == p.end.LastOffset {
		return records.Position{SequenceNumber: p.end.Last + 1}, true, nil
	}
	switch event, err := p.next(ctx, start); {
	case event != nil:
		return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}, true, nil
	case err == nil:
		return records.Beginning, false, nil
	default:
		return records.Beginning, false, fmt.Errorf("reading an event to find its position: %w", err)
	}
}

// after returns a link that starts where a tenure would start from a checkpoint, by
// sequence number wherever one can be found.
func (p peeker) after(ctx context.Context, c records.Checkpoint) (broker.Link, error) {
	start := broker.Link{Sequence: c.SequenceNumber, Time: c.StartTime}
	if c.Offset == "" {
		return start, nil
	}
	byOffset := broker.Link{Offset: c.Offset, Sequence: -1}
	event, err := p.next(ctx, byOffset)
	switch {
	case event != nil && (c.SequenceNumber < 0 || event.SequenceNumber <= c.SequenceNumber):
		// Where the two disagree, the earlier counts.
		return broker.Link{Sequence: event.SequenceNumber - 1}, nil
	case err != nil && (c.SequenceNumber < 0 || !isRefusedOffset(err)):
		return start, err
	case c.SequenceNumber >= 0:
		return start, nil
	}
	return byOffset, nil
}
