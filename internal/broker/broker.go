package broker

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/records"
)

// Event is an event as applications get it.
type Event = azeventhubs.ReceivedEventData

// Message is an event as it arrived: its AMQP encoding, and what the hub stamped on it.
type Message struct {
	decode.Stamp
	Bytes  []byte
	tag    []byte
	buffer *[]byte // which Bytes is in, if that can be used again
}

// Event decodes the message anew, so the result has no change that was made to an earlier one.
func (m Message) Event() *Event {
	event, _ := m.Weighed()
	return event
}

// Weighed is [Message.Event], with the estimate of [decode.Weighed].
func (m Message) Weighed() (_ *Event, memory int) {
	event, memory := decode.Weighed(m.Bytes)
	event.RawAMQPMessage.DeliveryTag = slices.Clone(m.tag)
	return event, memory
}

// Position returns the message's place in its partition.
func (m Message) Position() records.Position {
	return records.Position{Offset: m.Offset, SequenceNumber: m.SequenceNumber}
}

// Precedes reports whether the message was enqueued before start. Enqueue times are whole milliseconds.
func (m Message) Precedes(start time.Time) bool {
	return !m.Enqueued.IsZero() && m.Enqueued.Before(start.Truncate(time.Millisecond))
}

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

// Postdates reports whether a checkpoint is from an earlier hub of the same name. Baton's own
// name their hub. An official processor's is judged by when it was written.
func (h Hub) Postdates(c records.Checkpoint) bool {
	if c.Position == records.Beginning {
		return false
	}
	foreign := c.Exists() && c.Epoch == 0 && c.HubCreated.IsZero() && !c.Replicated()
	return h.Replaces(c.Created()) || foreign && h.Replaces(c.Modified.Add(records.ClockGrain-1))
}

// CheckPartition refuses an id that the hub does not have.
func (h Hub) CheckPartition(id string) error {
	if slices.Contains(h.Partitions, id) {
		return nil
	}
	return fmt.Errorf("the event hub has no partition %.40q: it has %s to %s", id, h.Partitions[0], h.Partitions[len(h.Partitions)-1])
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
	// Plain attaches with no owner level. Such a link takes no other reader's place,
	// and fails with [ErrStolen] while one with a level is in its consumer group.
	Plain bool
	// Credit, if set, limits how far the link asks ahead. The link starts with one event. After
	// each call of the sink, Credit is told how many more it has asked for, and returns how
	// many it may have. With none left it may wait for room.
	Credit func(left int) int
	// Attached, if set, is called once the hub has accepted the link, and before any event. An
	// error ends the link.
	Attached func() error
}

// Sink takes a link's events in order, in a slice that the link will use again. It returns how
// many events are known to follow, and whether to go on.
type Sink func(messages []Message) (following int64, more bool)

// Broker is one consumer group's way to one hub. Every method returns
// soon after its context ends, and its errors match those of this package.
type Broker interface {
	Hub(ctx context.Context) (Hub, error)
	Partition(ctx context.Context, id string) (Partition, error)
	// Stream attaches a link and feeds sink until the link fails, sink declines
	// or ctx ends. It never attaches a second time.
	Stream(ctx context.Context, link Link, sink Sink) error
	// LongestWait is how long the hub has lately kept a link waiting for an event that it had,
	// as it does when links take turns behind a limit. It is zero if that was under a second.
	LongestWait() time.Duration
	// Close ends every call and connection.
	Close()
}
