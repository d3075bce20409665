package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/dispatch"
	"github.com/ehbaton/baton/internal/tenure"
)

// Partition tells a handler where its events are from.
type Partition struct {
	ID string
	// Epoch rises with each tenure of the partition. A sink that refuses a lower
	// epoch than it has seen is safe from a former owner.
	Epoch int64
}

// Handler is an [EventHandler], a [BatchHandler] or the handler of a postgres.Store.
//
// Returning nil says that the events are done with for good. An error, a panic or
// runtime.Goexit is a failure, and is retried. The context ends when the partition
// is lost or the drain timeout passes, not when a handoff begins. Different
// partitions are handled at the same time, but never two tenures of one.
type Handler interface {
	handle(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error
}

// EventHandler handles one event at a time.
type EventHandler func(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData) error

func (h EventHandler) handle(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error {
	return h(ctx, partition, events[0])
}

// BatchHandler handles one or more events of one partition, in order. After an
// error it gets the whole batch again. Once the attempts are used up it gets each
// half, and so on, until the event at fault is alone.
type BatchHandler func(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error

func (h BatchHandler) handle(ctx context.Context, partition Partition, events []*azeventhubs.ReceivedEventData) error {
	// The handler may keep or reorder its slice.
	return h(ctx, partition, append([]*azeventhubs.ReceivedEventData(nil), events...))
}

// ProcessOptions configures [Processor.Process]. A zero field means its default.
type ProcessOptions struct {
	// MaxBatchSize is the most events in one call of a [BatchHandler]. The
	// default is 100.
	MaxBatchSize int
	// MaxBatchWait is how long after its first event a batch waits to fill. The
	// default is no wait: a batch is what is ready.
	MaxBatchWait time.Duration

	// HandlerTimeout ends the context of each call of the handler or of DeadLetter
	// after this long. An error is then a failure that matches
	// context.DeadlineExceeded, and nil is still a success. The call is always waited
	// for, so order is kept. One that goes on for the drain timeout more fails
	// liveness until it returns. It does not cover OnStart or OnEnd. The default is none.
	HandlerTimeout time.Duration
	// MaxAttempts is how often a batch is tried before it is halved, and an event
	// on its own before it goes to DeadLetter. The default is 5.
	MaxAttempts int
	// RetryDelay is the pause after a first failure, which doubles up to
	// MaxRetryDelay. The defaults are 100 ms and 10 s.
	RetryDelay, MaxRetryDelay time.Duration
	// DeadLetter takes an event that failed with a [Permanent] error, or with another
	// that DeadLetterIf chooses. Once it returns nil, the event counts as processed.
	// While it fails the partition holds, and it is tried again. So is the handler,
	// unless its error was permanent.
	//
	// With none, nothing is skipped: the partition holds at the event and reports
	// itself unhealthy. Unless the error is permanent the event is still tried
	// every MaxRetryDelay, so a partition heals when its sink does.
	DeadLetter func(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData, cause error) error
	// DeadLetterIf chooses the failures that go to DeadLetter, once the event has used
	// up its attempts. One that it declines, or panics on, holds the partition as if there
	// were no DeadLetter, and it is asked again about each later failure. The default is
	// [IsPermanent], so that an outage of the sink gives up no good event.
	DeadLetterIf func(cause error) bool

	// Concurrency is how many handler calls may run at once in one partition.
	// Events with the same key stay in order, and the checkpoint stays below the
	// lowest unfinished event. The default is 1.
	Concurrency int
	// Key returns an event's key. The default is its partition key, or else its
	// Kafka key, or else its IoT Hub device. Events that have none stay in order. If
	// it panics, the event has failed, and is retried and dead-lettered like any other.
	Key func(event *azeventhubs.ReceivedEventData) string
	// Window bounds how far concurrent work runs ahead of the lowest unfinished
	// event. A handoff finishes the window. The default is Concurrency times 8
	// events, or times 2 batches, and less while one key has more events waiting
	// than it would finish in half the drain timeout.
	Window int

	// OnStart runs before a tenure's first event, and after every call for the
	// partition's previous tenure has returned. An error is retried, and holds the
	// partition.
	OnStart func(ctx context.Context, partition Partition) error
	// OnEnd runs after the last handler call of a tenure whose OnStart succeeded,
	// and before the final checkpoint and the release. The reason matches
	// partitionclient.ErrDisconnected. If it fails, or the drain timeout cuts it
	// short, the checkpoint stays where the timer last saved it, which may be past
	// events that the handler only buffered. Its context is the handler's, so it
	// has ended if the partition is lost.
	OnEnd func(ctx context.Context, partition Partition, reason error) error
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

// forever stands for any longer delay, and leaves room to add to it or double it.
const forever = 100 * 365 * 24 * time.Hour

// resolve returns the options with their defaults for handler, or what is wrong.
func (o ProcessOptions) resolve(handler Handler) (ProcessOptions, error) {
	var errs []error
	perCall := 8
	switch h := handler.(type) {
	case EventHandler:
		if h == nil {
			handler = nil
		}
		if o.MaxBatchSize > 1 || o.MaxBatchWait > 0 {
			errs = append(errs, errors.New("MaxBatchSize and MaxBatchWait need a BatchHandler"))
		}
		o.MaxBatchSize = cmp.Or(o.MaxBatchSize, 1)
	case BatchHandler:
		if h == nil {
			handler = nil
		}
		o.MaxBatchSize = cmp.Or(o.MaxBatchSize, 100)
		perCall = product(2, o.MaxBatchSize)
	case tenure.Committer:
		o.MaxBatchSize = cmp.Or(o.MaxBatchSize, 100)
		perCall = product(2, o.MaxBatchSize)
	case nil:
	default:
		return o, fmt.Errorf("the handler is a %T: pass the Handler itself, not a pointer to it or a type that embeds it", h)
	}
	if handler == nil {
		return o, errors.New("the handler is missing: pass an EventHandler or a BatchHandler")
	}
	o.MaxAttempts = cmp.Or(o.MaxAttempts, 5)
	o.RetryDelay = cmp.Or(o.RetryDelay, min(100*time.Millisecond, cmp.Or(o.MaxRetryDelay, time.Hour)))
	o.MaxRetryDelay = cmp.Or(o.MaxRetryDelay, max(10*time.Second, o.RetryDelay))
	o.Concurrency = cmp.Or(o.Concurrency, 1)
	o.Window = cmp.Or(o.Window, product(o.Concurrency, perCall))
	if o.Key == nil {
		o.Key = dispatch.DefaultKey
	}
	if o.DeadLetterIf != nil && o.DeadLetter == nil {
		errs = append(errs, errors.New("DeadLetterIf needs a DeadLetter to take the events that it chooses"))
	}
	if o.DeadLetterIf == nil {
		o.DeadLetterIf = IsPermanent
	}
	switch {
	case min(o.MaxBatchSize, o.MaxAttempts, o.Concurrency, o.Window) < 0 || min(o.MaxBatchWait, o.HandlerTimeout, o.RetryDelay, o.MaxRetryDelay) < 0:
		errs = append(errs, errors.New("no size, count or delay in ProcessOptions may be negative"))
	case o.MaxRetryDelay < o.RetryDelay:
		errs = append(errs, fmt.Errorf("MaxRetryDelay (%s) must be at least RetryDelay (%s)", o.MaxRetryDelay, o.RetryDelay))
	case o.Window < max(o.Concurrency, o.MaxBatchSize):
		errs = append(errs, fmt.Errorf("the Window (%d) must be at least the Concurrency (%d) and MaxBatchSize (%d)", o.Window, o.Concurrency, o.MaxBatchSize))
	}
	o.MaxBatchWait, o.RetryDelay, o.MaxRetryDelay = min(o.MaxBatchWait, forever), min(o.RetryDelay, forever), min(o.MaxRetryDelay, forever)
	o.HandlerTimeout = min(o.HandlerTimeout, forever)
	return o, errors.Join(errs...)
}

// product stops at math.MaxInt, which callers pass to mean no limit.
func product(a, b int) int {
	if b > 0 && a > math.MaxInt/b {
		return math.MaxInt
	}
	return a * b
}
