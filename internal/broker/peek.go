package broker

import (
	"context"
	"errors"
	"time"

	"github.com/ehbaton/baton/internal/records"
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

// LastBefore bisects a partition for the last event before a link's start time, and
// waits at most patience for each event. One that cannot be read counts as not before.
func LastBefore(ctx context.Context, b Broker, link Link, end Partition, patience time.Duration) (records.Position, error) {
	last := records.Beginning
	for low, high := end.First, end.Last; low <= high; {
		middle := low + (high-low)/2
		waiting, cancel := context.WithTimeout(ctx, patience)
		event, err := Peek(waiting, b, Link{Partition: link.Partition, Sequence: middle - 1, OwnerLevel: link.OwnerLevel, Plain: link.Plain})
		cancel()
		if err != nil {
			return last, err
		}
		if event == nil || !Precedes(event, link.Time) {
			high = middle - 1
		} else {
			last, low = records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}, event.SequenceNumber+1
		}
	}
	return last, nil
}
