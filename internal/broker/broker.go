// Package broker is the only code that talks to Event Hubs. It hides the SDK's
// habits behind an interface that tests can also implement in memory.
package broker

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/records"
)

// Event is an event as the SDK delivers it.
type Event = azeventhubs.ReceivedEventData

// Hub describes an event hub.
type Hub struct {
	Created       time.Time
	Partitions    []string // in numeric order
	GeoReplicated bool
}

// Replaces reports whether this hub was made after deleting the one created at
// the given time. A geo-replicated hub's creation time depends on the region
// that answers, so it proves nothing.
func (h Hub) Replaces(created time.Time) bool {
	return !h.GeoReplicated && !created.IsZero() && h.Created.After(created)
}

// ProbeRound is how long one probe of each partition takes at a [Monitor]'s pace.
func (h Hub) ProbeRound() time.Duration { return time.Duration(len(h.Partitions)) * RequestSpacing }

// Partition describes the events that a partition retains.
type Partition struct {
	First, Last  int64 // sequence numbers; Last is -1 if nothing was ever sent
	LastOffset   string
	LastEnqueued time.Time
	Empty        bool
}

// End returns the position of the last event ever sent.
func (p Partition) End() records.Position {
	if p.Last < 0 {
		return records.Beginning
	}
	// With a sound sequence number, an unusable offset is only left out.
	end, _ := records.ParsePosition(p.LastOffset, strconv.FormatInt(p.Last, 10))
	return end
}

// After counts the retained events that follow a sequence number.
func (p Partition) After(sequence int64) int64 {
	if p.Empty {
		return 0
	}
	return max(0, p.Last-max(sequence, p.First-1, -1))
}

// Link says what to read. It starts after Offset if that is set, else after
// Sequence if that is not negative, else at Time if that is set, else at the
// oldest event. "Latest" cannot be said: it would mean a later place on every
// reconnect.
type Link struct {
	Partition string
	Offset    string
	Sequence  int64
	Time      time.Time
	// Replay starts at the event that Offset or Sequence names, and not after it.
	Replay     bool
	OwnerLevel int64
	Prefetch   int
	// Open, if set, is told when the link has attached, which may be long after it
	// was asked for, and when it is detached and attaches again.
	Open func(open bool)
	// Attached, if set, is called before the first events that may follow an attach,
	// and may end the link. The SDK reattaches once by itself after a detach; again
	// is true where it or the events show that.
	Attached func(again bool) error
	// Short, if set, is called after a batch that fell short. The SDK also cuts one
	// short, with no error, by dropping an event that it cannot convert.
	Short func()
}

// Sink takes a link's events in order. It returns how many events are known to
// follow, which lets the link fetch them in bulk, and whether to go on.
type Sink func(events []*Event) (following int64, more bool)

// Broker is one consumer group's way to one hub. Every method returns
// soon after its context ends, and its errors match those of this package.
type Broker interface {
	Hub(ctx context.Context) (Hub, error)
	Partition(ctx context.Context, id string) (Partition, error)
	// Stream attaches a link and feeds sink until the link fails, sink declines
	// or ctx ends. Once ctx has ended, sink may be called one last time.
	Stream(ctx context.Context, link Link, sink Sink) error
	// Close ends every call and connection.
	Close()
}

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
