// Package broker is the only code that talks to Event Hubs. It hides the SDK's
// habits behind an interface that tests can also implement in memory.
package broker

import (
	"context"
	"fmt"
	"slices"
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
	Plain    bool
	Prefetch int
	// Credit, if set, decides how far the link asks ahead, which is otherwise Prefetch. The
	// link starts with one event. After each call of the sink, Credit is told how many more
	// it has asked for, and returns how many it may have. With none left it may wait for room.
	Credit func(left int) int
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
