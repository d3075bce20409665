package partitionclient

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/tenure"
)

// Position names an event in a partition. If neither field is known, it is [BeforeFirst].
type Position struct {
	// Offset is the hub's opaque name for the event. It is empty if unknown.
	Offset string
	// SequenceNumber is the event's number in its partition. It is -1 if unknown.
	SequenceNumber int64
}

// Client delivers the events of one partition for one tenure. Get one from a processor's
// NextPartitionClient: the zero value is not usable. It is safe for concurrent use.
type Client tenure.Tenure

func (c *Client) tenure() *tenure.Tenure { return (*tenure.Tenure)(c) }

// PartitionID returns the partition's id.
func (c *Client) PartitionID() string { return c.tenure().Partition() }

// Epoch returns a number that rises with each tenure of the partition. A destination that keeps
// the highest epoch of each partition, and refuses writes with a lower one, is safe from a
// former owner.
func (c *Client) Epoch() int64 { return c.tenure().Epoch() }

// Context returns a context for work on this client's events. It outlives the
// start of a handoff or shutdown, and ends when that work can no longer be saved:
// the partition is lost, the drain timeout has passed, or the tenure is over.
func (c *Client) Context() context.Context { return c.tenure().Working() }

// ReceiveEvents waits for one event and returns it with those that are ready behind it, up to
// maxEvents in all, which must be at least 1. It does not wait to fill the slice, and returns
// at least one event unless it fails.
//
// It waits through link failures and store outages. It fails with ctx's error, which leaves the
// client usable, or with one that matches [ErrDisconnected], after which no event comes.
func (c *Client) ReceiveEvents(ctx context.Context, maxEvents int) ([]*azeventhubs.ReceivedEventData, error) {
	return c.tenure().Receive(ctx, maxEvents)
}

// MarkProcessed says that event and all before it are finished. The mark is saved on a timer,
// every 5 s by default, and before the partition is released. An event that this client did not
// deliver is ignored, with a warning.
//
// It is for events that finish in order. From callbacks or a pool of goroutines, use
// [Client.Ack].
//
// A mark that goes back to an event which was never marked shows that events finish out of
// order. The client then logs an error, takes back the marks that it has not saved, and treats
// each further mark as an Ack. Once that has moved the mark past those it took back, the
// processor's other clients do the same. Do not rely on this: a mark that was saved earlier may
// have passed an unfinished event, which a crash then loses.
func (c *Client) MarkProcessed(event *azeventhubs.ReceivedEventData) { c.tenure().Mark(event) }

// Ack says that this event alone is finished. Call it for every event, in any order and from
// any goroutine. The checkpoint stays before the first event that is not acknowledged, and a
// handoff or a shutdown waits for them all. A second call for an event does nothing.
//
// Once the program has called Ack at all, an event that goes unacknowledged for 30 s is
// reported by its sequence number. ReceiveEvents waits once it is 262,144 events ahead of that
// one.
func (c *Client) Ack(event *azeventhubs.ReceivedEventData) { c.tenure().Ack(event) }

// UpdateCheckpoint saves at once that event and all before it are finished. It still works
// while a handoff or a shutdown waits for work in hand. Once the tenure is over it writes
// nothing, and fails with the reason unless the event was saved already. For an event that this
// client did not deliver it fails with [ErrNotDelivered].
//
// It is for events that finish in order. From callbacks or a pool of goroutines it would pass
// unfinished events, so use [Client.Ack] there. A call for an earlier event draws a warning.
//
// A call that fails marks nothing, so nothing saves the event later. If its write was sent and
// may have landed, the error says so. Call it again, or call [Client.MarkProcessed].
func (c *Client) UpdateCheckpoint(ctx context.Context, event *azeventhubs.ReceivedEventData) error {
	return c.tenure().Save(ctx, event)
}

// Close stops delivery, saves the mark and ends the tenure. If the processor keeps the
// partition, it issues a new client after a backoff, which has a new epoch and starts after the
// checkpoint. So Close is the way to get unfinished events again. A client that is read until
// delivery ends needs no Close.
//
// Close does not wait for work in hand, unless the program uses [Client.Ack]. Then the tenure
// waits for the missing acknowledgements, within the drain timeout, even if ctx ends first.
//
// It is safe to repeat, and returns nil for a tenure that had already ended. After an error the
// client is closed all the same, and the processor goes on trying to save the mark.
func (c *Client) Close(ctx context.Context) error { return c.tenure().Close(ctx) }
