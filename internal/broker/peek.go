package broker

import (
	"context"
	"errors"
	"time"
)

// Precedes reports whether an event was enqueued before start. Enqueue times are whole milliseconds.
func Precedes(event *Event, start time.Time) bool {
	return event.EnqueuedTime != nil && event.EnqueuedTime.Before(start.Truncate(time.Millisecond))
}

// Peek returns the first event after a link's start. It returns neither an event nor
// an error if that cannot be decoded, or if none comes by ctx's deadline.
func Peek(ctx context.Context, b Broker, link Link) (*Event, error) {
	link.Prefetch = 1 // so the sink gets one event at a time
	found := make(chan *Event, 1)
	err := b.Stream(ctx, link, func(events []*Event) (int64, bool) {
		early := events[0].SequenceNumber <= link.Sequence || Precedes(events[0], link.Time)
		if !early {
			found <- events[0]
		}
		return 0, early
	})
	switch {
	case len(found) > 0:
		return <-found, nil
	case errors.Is(err, ErrUndecodable), errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, nil
	}
	return nil, err
}
