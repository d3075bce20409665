// Package partitionclient delivers the events of one partition for one tenure,
// the stretch between a claim and its release or loss. Clients come from a
// processor.
//
// A client hides link failures: it reattaches after the last event it had, so the
// application sees each event once and in order. It cannot recall an event that it
// has returned. If the tenure is lost meanwhile, the next owner delivers that event
// again, and [Client.Epoch] lets the application's sink reject the older writer.
package partitionclient

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// Position names an event in a partition. Its Offset, a string, is opaque, and empty
// if unknown. Its SequenceNumber, an int64, is -1 if unknown. With neither, the
// position is [BeforeFirst].
type Position records.Position

// Client is an application's side of one tenure of one partition. It is safe for
// concurrent use.
type Client tenure.Tenure

func (c *Client) tenure() *tenure.Tenure { return (*tenure.Tenure)(c) }

// PartitionID returns the partition's id.
func (c *Client) PartitionID() string { return c.tenure().Partition() }

// Epoch returns a number that rises with each tenure of the partition. A sink
// that refuses writes with a lower epoch than it has seen is safe from a former
// owner.
func (c *Client) Epoch() int64 { return c.tenure().Epoch() }

// Context returns a context for work on this client's events. It outlives the
// start of a handoff or shutdown, and ends when that work can no longer be saved:
// the partition is lost, the drain timeout has passed, or the tenure is over.
func (c *Client) Context() context.Context { return c.tenure().Working() }

// ReceiveEvents waits for one event and returns it with those that are ready
// behind it, up to maxEvents in all.
//
// It waits through link failures and store outages. It fails with ctx's error,
// which leaves the client usable, or with one that matches [ErrDisconnected],
// after which no event comes.
func (c *Client) ReceiveEvents(ctx context.Context, maxEvents int) ([]*azeventhubs.ReceivedEventData, error) {
	return c.tenure().Receive(ctx, maxEvents)
}

// MarkProcessed says that event and all before it are done with. The mark is saved
// on a timer and before the partition is released. An event that this client did
// not deliver is ignored.
//
// It is for events that finish in order. For callbacks and goroutines, use [Client.Ack]. If
// a mark goes back to an event that was never marked, the client logs an error, takes back
// the marks that it has not saved, and from then on treats each as an Ack. That is no
// substitute: what was saved before then may have passed an unfinished event, which a crash loses.
func (c *Client) MarkProcessed(event *azeventhubs.ReceivedEventData) { c.tenure().Mark(event) }

// Ack says that this event alone is done with. Call it for every event, in any order and
// from any goroutine. The checkpoint stays before the first event that is not acknowledged,
// and a handoff or a shutdown waits for them all. A second call for an event does nothing.
//
// An event that goes without for 30 s is reported by its number. ReceiveEvents waits once it
// is 262,144 events ahead of that one.
func (c *Client) Ack(event *azeventhubs.ReceivedEventData) { c.tenure().Ack(event) }

// UpdateCheckpoint saves now that event and all before it are done with. It works while
// a handoff or a shutdown waits for work in hand. Once the tenure is over it writes
// nothing, and fails with the reason unless the event was saved already.
//
// It is for events that finish in order. From callbacks or a pool of goroutines it would pass
// unfinished events, so use [Client.Ack] there. A call for an earlier event draws a warning.
//
// A call that fails marks nothing, so nothing saves the event later. If its write was sent
// and may have landed, the error says so. Call it again, or call [Client.MarkProcessed].
func (c *Client) UpdateCheckpoint(ctx context.Context, event *azeventhubs.ReceivedEventData) error {
	return c.tenure().Save(ctx, event)
}

// Close stops delivery, saves the mark and ends the tenure. No client needs it, since the
// processor ends each one. It does not wait for work in hand, unless the program uses [Client.Ack]:
// then the tenure waits for those calls, within the drain timeout, even if ctx ends first. If the processor keeps the partition it issues a new client, with
// a new epoch, that starts after the checkpoint. Close is safe to repeat, and
// returns nil for a tenure that had already ended. After an error the client is closed
// all the same, and the processor goes on trying to save the mark.
func (c *Client) Close(ctx context.Context) error { return c.tenure().Close(ctx) }
