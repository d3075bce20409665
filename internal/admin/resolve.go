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
	peekTimeout  = 30 * time.Second
	peekAttempts = 3
)

var errNoEvent = errors.New("the event hub delivered no event in time")

// resolve completes a drafted checkpoint by reading single events, because
// official processors resume by offset and KEDA counts by sequence number. The
// caller holds the partition under epoch.
func (g *Group) resolve(ctx context.Context, c records.Checkpoint, end broker.Partition, epoch int64) (records.Checkpoint, error) {
	link := broker.Link{Partition: c.Partition, Sequence: -1, OwnerLevel: epoch, Prefetch: 1}
	if end.After(-1) == 0 || !c.StartTime.IsZero() && !reaches(end, c.StartTime) {
		return c, nil
	}
	if !c.StartTime.IsZero() || c.Offset != "" && c.SequenceNumber < 0 {
		after := link
		after.Offset, after.Time = c.Offset, c.StartTime
		next, err := g.peek(ctx, after)
		if err != nil {
			return c, err
		}
		c.SequenceNumber, c.StartTime = next.SequenceNumber-1, time.Time{}
	}
	// The offset of an event that has expired is not to be had. Without one,
	// official processors start at the oldest event, which is the same place.
	if c.Offset == "" && c.SequenceNumber >= max(0, end.First) {
		link.Sequence = c.SequenceNumber - 1
		last, err := g.peek(ctx, link)
		if err != nil {
			return c, err
		}
		if last.SequenceNumber == c.SequenceNumber {
			c.Offset = last.Offset
		}
	}
	return c, nil
}

// peek returns the position of a link's first event, which must exist.
func (g *Group) peek(ctx context.Context, link broker.Link) (records.Position, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, peekTimeout, errNoEvent)
	defer cancel()
	from := link.Time.Truncate(time.Millisecond)
	for attempt := 1; ; attempt++ {
		found := make(chan records.Position, 1)
		err := g.config.Broker.Stream(ctx, link, func(events []*broker.Event) (int64, bool) {
			for _, event := range events {
				if event.SequenceNumber > link.Sequence && (event.EnqueuedTime == nil || !event.EnqueuedTime.Before(from)) {
					found <- records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}
					return 0, false
				}
			}
			return 0, true
		})
		select {
		case position := <-found:
			return position, nil
		default:
		}
		if ctx.Err() != nil {
			return records.Position{}, context.Cause(ctx)
		}
		if attempt == peekAttempts || broker.IsSetup(err) || !retry.Sleep(ctx, pause) {
			return records.Position{}, fmt.Errorf("reading an event to find its position: %w", err)
		}
	}
}
