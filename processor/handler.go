package processor

import (
	"context"
	"errors"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/dispatch"
)

// Partition tells a handler where its events are from.
type Partition struct {
	ID string
	// Epoch rises with each tenure of the partition. A sink that refuses a lower
	// epoch than it has seen is safe from a former owner.
	Epoch int64
}

// Handler is one of these, or the handler of a postgres.Store:
//
//   - [EventHandler] or [BatchHandler], if the events are done with when a call returns;
//   - [AsyncHandler], if a callback says so later;
//   - [SinkHandler], if they are buffered and flushed.
//
// Success says that the events are done with for good. An error, a panic or
// runtime.Goexit is a failure, and is retried. The context ends when the partition
// is lost or the drain timeout passes, not when a handoff begins. Different
// partitions are handled at the same time, but never two tenures of one.
type Handler interface {
	configure(*dispatch.Config[Partition])
}

// EventHandler handles one event at a time. It must not return nil for an event that it has only
// buffered or queued: a crash would lose that.
type EventHandler func(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData) error

func (h EventHandler) configure(c *dispatch.Config[Partition]) {
	c.Handle = func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error {
		return h(ctx, partition, events[0])
	}
}

// BatchHandler handles one or more events of one partition, in order. After an
// error it gets the whole batch again. Once the attempts are used up it gets each
// half, and so on, until the event at fault is alone. A batch must fit in the partition's
// share of [Options.MemoryBudget]; for larger ones use a [SinkHandler].
type BatchHandler func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error

func (h BatchHandler) configure(c *dispatch.Config[Partition]) {
	c.Handle = func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error {
		return h(ctx, partition, slices.Clone(events)) // the handler may keep or reorder its slice
	}
}

// AsyncHandler starts the work on an event, and calls done when that has ended: with nil if
// the event is done with for good. It may call done at any time, from any goroutine, and
// only the first call counts. The checkpoint stays before the first event that is not done,
// and a handoff or a shutdown waits for them all.
//
// A partition's events come one call at a time, in order, until [ProcessOptions.Window] is
// full. One that fails comes again, after later ones.
type AsyncHandler func(ctx context.Context, from Partition, event *azeventhubs.ReceivedEventData, done func(error))

func (h AsyncHandler) configure(c *dispatch.Config[Partition]) { c.Async = h }

// SinkHandler opens a partition's [Sink]: when a tenure starts, and after each failure of the last.
// An error is retried, and holds the partition. The sink may keep the context.
type SinkHandler func(ctx context.Context, from Partition) (Sink, error)

func (h SinkHandler) configure(c *dispatch.Config[Partition]) {
	c.OpenSink = func(ctx context.Context, from Partition) (dispatch.Sink, error) { return h(ctx, from) }
}

// Sink takes one partition's events in order, and makes them durable in bulk. Its methods are
// called one at a time. It is flushed by [ProcessOptions.FlushInterval] and FlushBytes, and before a
// handoff or a shutdown, and the checkpoint is saved straight after. So a crash repeats one
// flush at most, and the repeat begins with the same event.
//
// After a failure the sink is closed, another is opened, and the events since the last flush
// are read again from the hub. Once the attempts are used up, it is flushed after ever fewer
// events, until the one at fault is alone.
type Sink interface {
	// Write may only buffer. A [Permanent] error blames this event alone, and the
	// sink goes on, so it must have kept nothing of the event.
	Write(ctx context.Context, event *azeventhubs.ReceivedEventData) error
	// Flush returns nil once all that was written is durable. More is written afterwards.
	Flush(ctx context.Context) error
	// Close discards what was not flushed.
	Close() error
}

// ErrStop is for a handler to return. It leaves the handler's events unprocessed
// and shuts the processor down. [Processor.Process] returns nil for ErrStop itself, and
// otherwise the error that wraps it.
var ErrStop = dispatch.ErrStop

// Permanent marks an error that no retry can mend. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// IsPermanent reports whether err is or wraps an error marked by [Permanent].
func IsPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}
