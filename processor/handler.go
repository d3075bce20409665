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
	// ID is the partition's id, such as "0".
	ID string
	// Epoch rises with each tenure of the partition. A destination that keeps the highest epoch
	// of each partition, and refuses writes with a lower one, is safe from a former owner. The
	// epochs of different partitions are unrelated.
	Epoch int64
}

// Handler is your code that takes the events. Choose its kind by when an event is finished:
//
//   - [EventHandler] or [BatchHandler], if it is finished when the call returns.
//   - [AsyncHandler], if a callback says so later.
//   - [SinkHandler], if events are buffered and flushed, as for files or bulk loads.
//   - The Handler of a [github.com/ehbaton/baton/postgres.Store], if it is finished when a
//     transaction commits.
//
// Report success only once the events are finished for good, since the checkpoint may pass them
// from then on. An event is the Azure SDK's ReceivedEventData. A value in it that could not be
// decoded is a [partitionclient.Undecoded].
//
// Different partitions are handled at the same time, so a handler must be safe for concurrent
// use. Two tenures of one partition never overlap in a process. If a call outlives its tenure,
// the next tenure waits for it and for OnStop, and the partition is held meanwhile.
//
// A call's context ends when the partition is lost or the drain timeout passes, not when a
// handoff begins. A call that hangs is reported after 30 s and fails readiness. It fails
// liveness only under [ProcessOptions.HandlerTimeout].
//
// # Failures
//
// A failure is an error, a panic or runtime.Goexit (as in t.Fatal), in the handler or in
// [ProcessOptions.Key]. So is an error that panics when it is read, such as a nil
// *os.PathError. A panic's stack is logged once for each event. Other partitions go on, and the
// one that failed takes these steps:
//
//  1. The call is retried with backoff, for [ProcessOptions.MaxAttempts] in all. A [Permanent]
//     error skips the retries. Each attempt gets the events as they arrived, whatever an
//     earlier call did to them.
//  2. A batch is then halved until the event at fault is alone, and that event gets attempts of
//     its own. Each part that succeeds is finished at once. One bad event in 2,000 costs 22
//     more calls.
//  3. The event goes to [ProcessOptions.DeadLetter], if that is set and the error is permanent.
//     DeadLetterIf can choose other errors instead.
//  4. Otherwise nothing is skipped. The partition is held at the event, names it, and reports
//     itself unhealthy. Unless the error is permanent, the event is still tried with up to
//     MaxRetryDelay between attempts, so the partition goes on by itself after an outage.
//
// A handoff leaves a failing event to the next owner. The exception is an event that later ones
// have passed, as under Concurrency, since the next owner would repeat those too. Its attempts
// go on during the handoff. If it is held, it gets at least one more attempt, and is left once
// the hold is half the drain timeout old.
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

// BatchHandler handles one or more events of one partition, in order.
// [ProcessOptions.MaxBatchSize] and MaxBatchWait shape the batches. The handler may keep or
// reorder the slice.
//
// After an error it gets the whole batch again, so it must be safe to repeat the part that had
// succeeded. Once the attempts are used up it gets each half, and so on, until the event at
// fault is alone.
//
// A batch must fit in the partition's share of [Options.MemoryBudget]. One that has filled the
// share does not wait for MaxBatchWait, and the first that is cut short draws a warning. For
// larger batches use a [SinkHandler].
type BatchHandler func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error

func (h BatchHandler) configure(c *dispatch.Config[Partition]) {
	c.Handle = func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error {
		return h(ctx, partition, slices.Clone(events)) // the handler may keep or reorder its slice
	}
}

// AsyncHandler starts the work on an event, and calls done when that has ended: with nil if the
// event is finished for good, and otherwise with the error. It may call done at any time, from
// any goroutine, and only the first call counts.
//
// The checkpoint stays before the first event that is not done, and a handoff or a shutdown
// waits for them all. So keep whatever calls done running until [Processor.Process] has
// returned. A crash, or a handoff while an event keeps failing, also repeats the finished
// events after that one.
//
// A partition's events come one call at a time, in order, up to [ProcessOptions.Window] events
// ahead of the first unfinished one and within the memory budget. If your producer waits for a
// full batch, make the window larger than that batch, or both will wait for ever.
//
// An event that fails comes again, after later ones. Each has its own attempts, so several
// calls of DeadLetter may run at once. An event that is not done for 30 s is reported by its
// sequence number, together with any limit that keeps further events back. Set
// [ProcessOptions.HandlerTimeout] to have it retried.
type AsyncHandler func(ctx context.Context, from Partition, event *azeventhubs.ReceivedEventData, done func(error))

func (h AsyncHandler) configure(c *dispatch.Config[Partition]) { c.Async = h }

// SinkHandler opens a partition's [Sink]. It is called when a tenure starts, and again whenever
// the sink has failed. An error is retried, and holds the partition. The sink may keep the
// context.
type SinkHandler func(ctx context.Context, from Partition) (Sink, error)

func (h SinkHandler) configure(c *dispatch.Config[Partition]) {
	c.OpenSink = func(ctx context.Context, from Partition) (dispatch.Sink, error) { return h(ctx, from) }
}

// Sink takes one partition's events in order, and makes them durable in bulk. Its methods are
// called one at a time.
//
// Flush is called as [ProcessOptions.FlushInterval] and FlushBytes say, and before a handoff or
// a shutdown, where it must fit in the drain timeout. The checkpoint is saved straight after.
// Until then the events count as lag. They do not count against the memory budget, so a file
// may be larger than that, but you must allow for one sink's buffer in each partition.
//
// # Repeats
//
// A crash repeats one flush at most, and the repeat begins with the same event, though it may
// end with another. An operator's reset can repeat any number, from any event. So never replace
// a file, and pass over the events that a file already has. A replay that replaced a file with
// a shorter one would lose the rest of it if the operator then called the replay off. Refusing a
// lower [Partition.Epoch] does not prevent that, since the replay has the higher one.
//
// Record each file's range of sequence numbers and its latest enqueue time, and read those when
// a sink starts. The time keeps you from passing over the events of a recreated hub, whose
// numbers start again. A former owner that was frozen can then repeat events, but not lose
// them. To stop those repeats too, name each file by its first event, and fail the flush if
// that name exists. The program in examples/archiver does so.
//
// # Failures
//
// After a failed Write or Flush the sink is closed, another is opened, and the events since the
// last flush are read again from the hub. Once the attempts are used up, ever fewer events are
// flushed at a time, until the one at fault is alone and is held or dead-lettered as [Handler]
// describes. An outage can therefore leave a few small files.
type Sink interface {
	// Write takes the next event, and need only buffer it. A [Permanent] error blames this
	// event alone, and the sink goes on, so it must have kept nothing of the event.
	Write(ctx context.Context, event *azeventhubs.ReceivedEventData) error
	// Flush returns nil once all that was written is durable. More is written afterwards. It
	// is also called when Write has passed over every event, and then has nothing to do.
	Flush(ctx context.Context) error
	// Close discards what was not flushed.
	Close() error
}

// ErrStop lets a handler shut the processor down. The events of the call that returns it stay
// unfinished. [Processor.Process] returns nil if the handler returned ErrStop itself. If the
// handler returned an error that wraps it, Process returns that error.
var ErrStop = dispatch.ErrStop

// Permanent marks an error that no retry can mend, such as a malformed body. The event goes to
// [ProcessOptions.DeadLetter] without further attempts. With no DeadLetter it holds its
// partition and is not tried again in that tenure. Permanent returns nil for nil.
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
