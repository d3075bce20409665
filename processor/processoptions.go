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

// ProcessOptions configures [Processor.Process]. A zero field means its default. Process
// refuses a negative value, and an option that does not apply to its kind of handler.
type ProcessOptions struct {
	// MaxBatchSize is the most events in one call of a [BatchHandler]. The
	// default is 100.
	MaxBatchSize int
	// MaxBatchWait is how long after its first event a batch waits to fill. The
	// default is no wait: a batch is what is ready.
	MaxBatchWait time.Duration

	// HandlerTimeout ends the context of each call of the handler or of DeadLetter after this
	// long. It covers each Write and Flush of a [Sink], but not its opening, OnStart or OnStop.
	// The default is none.
	//
	// An error after the timeout is a failure that matches context.DeadlineExceeded, and nil is
	// still a success. The call is always waited for, so that neither a retry nor a later event
	// of its key runs beside it. If it goes on for the drain timeout more, liveness fails until
	// it returns.
	//
	// For an [AsyncHandler] the time runs until done is called. The event is then retried
	// without waiting any longer, though a late success still counts.
	HandlerTimeout time.Duration
	// MaxAttempts is how often a batch is tried before it is halved, and how often an event on
	// its own is tried before it goes to DeadLetter or holds its partition. The default is 5.
	MaxAttempts int
	// RetryDelay is the pause after a first failure, which doubles up to MaxRetryDelay. The
	// defaults are 100 ms and 10 s. RetryDelay must not exceed MaxRetryDelay. If you set only
	// one, the default of the other is adjusted to keep that so.
	RetryDelay, MaxRetryDelay time.Duration
	// DeadLetter sets aside an event that failed with a [Permanent] error, or with another that
	// DeadLetterIf chooses. It gets the event as it arrived, and once it returns nil the event
	// is finished. A crash can give it the same event again. [Processor.DeadLetterTo] makes one
	// that copies events to another hub.
	//
	// While DeadLetter fails, the partition is held and it is retried. From its second failure
	// on, the handler is tried first each time, unless the handler's error was permanent.
	//
	// The default is none, so nothing is skipped and a failing event holds its partition.
	DeadLetter func(ctx context.Context, partition Partition, event *azeventhubs.ReceivedEventData, cause error) error
	// DeadLetterIf chooses the failures that go to DeadLetter, once the event has used up its
	// attempts. One that it declines, or panics on, holds the partition as if there were no
	// DeadLetter, and it is asked again about each later failure. It needs a DeadLetter. The
	// default is [IsPermanent], so that an outage, a panic or a timeout gives up no good event.
	DeadLetterIf func(cause error) bool

	// Concurrency is how many calls of an [EventHandler] or a [BatchHandler] may run at once in
	// one partition. Events with the same Key stay in order, and the checkpoint stays before
	// the first unfinished event. The default is 1.
	Concurrency int
	// Key returns an event's key, for Concurrency. If it panics, the event has failed, and is
	// retried and dead-lettered like any other. The default is the partition key, or else the
	// Kafka key, or else the IoT Hub device.
	//
	// Events with an empty key stay in order too, so Concurrency does nothing for them. If the
	// first 50 events have no key, nor any in the next 10 s, one warning says so.
	Key func(event *azeventhubs.ReceivedEventData) string
	// Window is how many events concurrent work may run ahead of the first unfinished one. It
	// is at least Concurrency and MaxBatchSize. A handoff finishes all the events in the
	// window, so one that you set must fit in the drain timeout.
	//
	// The default is Concurrency times 8 events, or Concurrency times 2 batches. It narrows
	// while one key has more events waiting than it would finish in half the drain timeout. For
	// an [AsyncHandler] the default is 1,000.
	Window int

	// FlushInterval is how long after its first unflushed event a [Sink] is flushed, even if no
	// other event comes. The default is 5 s, or 10 minutes if FlushBytes is set.
	FlushInterval time.Duration
	// FlushBytes is after how many bytes of bodies a [Sink] is flushed. The default is 8 MiB,
	// or no limit if FlushInterval is set.
	FlushBytes int64

	// OnStart runs before a tenure's first event, and after every call for the partition's
	// previous tenure in this process has returned. An error is retried, and holds the
	// partition. The default is none.
	OnStart func(ctx context.Context, partition Partition) error
	// OnStop frees what OnStart took. It runs once a tenure whose OnStart succeeded has made
	// its last handler call and saved its last checkpoint, so it is too late to flush: use a
	// [SinkHandler] for that. The partition's release waits for it, within the drain timeout.
	// The reason matches [partitionclient.ErrDisconnected], whose documentation lists the
	// reasons. The default is none.
	OnStop func(ctx context.Context, partition Partition, reason error)
}

// forever stands for any longer delay, and leaves room to add to it or double it.
const forever = 100 * 365 * 24 * time.Hour

// resolve returns the options with their defaults for handler, or what is wrong.
func (o ProcessOptions) resolve(handler Handler) (ProcessOptions, error) {
	var errs []error
	refuse := func(set bool, option, needs string) {
		if set {
			errs = append(errs, fmt.Errorf("%s %s", option, needs))
		}
	}
	var missing, batches, async, sink bool
	switch h := handler.(type) {
	case EventHandler:
		missing = h == nil
	case BatchHandler:
		missing, batches = h == nil, true
	case AsyncHandler:
		missing, async = h == nil, true
	case SinkHandler:
		missing, sink = h == nil, true
	case tenure.Committer:
		batches = true
	case nil:
		missing = true
	default:
		return o, fmt.Errorf("the handler is a %T: pass the Handler itself, not a pointer to it or a type that embeds it", h)
	}
	if missing {
		return o, errors.New("the handler is missing: pass an EventHandler, a BatchHandler, an AsyncHandler or a SinkHandler")
	}
	refuse(!batches && (o.MaxBatchSize > 1 || o.MaxBatchWait > 0), "MaxBatchSize and MaxBatchWait", "need a BatchHandler")
	refuse(!sink && (o.FlushInterval != 0 || o.FlushBytes != 0), "FlushInterval and FlushBytes", "need a SinkHandler")
	refuse(async && (o.Concurrency > 1 || o.Key != nil), "Concurrency and Key", "do not apply to an AsyncHandler, which is called in order: Window bounds its unfinished events")
	refuse(sink && (o.Concurrency > 1 || o.Key != nil || o.Window != 0), "Concurrency, Key and Window", "do not apply to a SinkHandler, whose sink gets one event after another")

	perCall := 8
	switch {
	case batches:
		o.MaxBatchSize = cmp.Or(o.MaxBatchSize, 100)
		perCall = product(2, o.MaxBatchSize)
	case async:
		perCall = 1000
	case sink && o.FlushInterval == 0 && o.FlushBytes == 0:
		o.FlushInterval, o.FlushBytes = 5*time.Second, 8<<20
	case sink:
		// A default that came first would cut short the files that were asked for.
		o.FlushInterval, o.FlushBytes = min(cmp.Or(o.FlushInterval, 10*time.Minute), forever), cmp.Or(o.FlushBytes, math.MaxInt64)
	}
	o.MaxBatchSize = cmp.Or(o.MaxBatchSize, 1)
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
	case min(o.MaxBatchSize, o.MaxAttempts, o.Concurrency, o.Window) < 0 || min(o.MaxBatchWait, o.HandlerTimeout, o.RetryDelay, o.MaxRetryDelay, o.FlushInterval) < 0 || o.FlushBytes < 0:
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
