package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// attachGrace is how long after the last sign of attaching a link may still
	// be at it. The SDK does not say when it is done, and cancelling it midway
	// can drop the shared connection.
	attachGrace = 5 * time.Second
	// maxAttachGrace ends the grace on a connection where attaches never stop.
	maxAttachGrace = 30 * time.Second
	// bulkSize is the most events asked for in one call.
	bulkSize = 100
	// bulkWait is how long a bulk call may take before the link settles for what
	// has come.
	bulkWait = time.Second
)

// Stream implements [Broker].
func (b *SDK) Stream(ctx context.Context, link Link, sink Sink) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r, opened := &receiver{link: link, sink: sink, caller: ctx}, time.Now()
	r.attaching.Store(true)
	ended, end := context.WithCancelCause(context.Background())
	if _, err := b.spawn(func(c *connection) { end(r.run(c)) }); err != nil {
		end(nil)
		return err
	}
	select {
	case <-ended.Done():
		return context.Cause(ended)
	case <-ctx.Done():
		if !r.attaching.Load() || time.Since(opened) > attachGrace {
			retry.Sleep(ended, detachWait)
		}
		return ctx.Err()
	}
}

// receiver is one link. Only its own goroutine touches the SDK's client, so Close
// never races with a receive, which can panic.
type receiver struct {
	link       Link
	sink       Sink
	caller     context.Context
	connection *connection
	// attaching is set from a sign of an attach until an event shows that it is over.
	attaching atomic.Bool
}

// watchedContext notices the SDK attaching, of which it gives no other sign. It
// asks a context for its deadline when it negotiates a token or closes a link, and
// never while it only receives.
type watchedContext struct {
	context.Context
	receiver *receiver
}

func (w *watchedContext) Deadline() (time.Time, bool) {
	w.receiver.noteAttach()
	return w.Context.Deadline()
}

func (r *receiver) noteAttach() {
	r.attaching.Store(true)
	r.connection.attached.Store(new(time.Now()))
}

// awaitAttach waits until the link can be cancelled safely. Links negotiate their
// tokens one at a time, so any link's attach may be holding this one's back.
func (r *receiver) awaitAttach(ctx context.Context) {
	for limit := time.Now().Add(maxAttachGrace); r.attaching.Load() && time.Now().Before(limit); {
		left := attachGrace - time.Since(*r.connection.attached.Load())
		if left <= 0 || !retry.Sleep(ctx, left) {
			return
		}
	}
}

func (r *receiver) run(c *connection) error {
	r.connection = c
	r.noteAttach()
	client, err := c.client.NewPartitionClient(r.link.Partition, &azeventhubs.PartitionClientOptions{
		StartPosition: r.link.start(),
		OwnerLevel:    &r.link.OwnerLevel,
		Prefetch:      int32(r.link.Prefetch),
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(c.life)
	stopRelay := context.AfterFunc(r.caller, func() {
		r.awaitAttach(ctx)
		cancel()
	})
	err = r.pump(ctx, client)
	stopRelay()
	cancel()

	closing, stop := context.WithTimeout(context.Background(), requestTimeout)
	defer stop()
	_ = client.Close(closing) // a link that cannot detach ends with its connection
	if c.life.Err() != nil {
		return errClosed
	}
	return Classify(err)
}

// pump asks for one event at a time, because the SDK holds events back until the
// count is full. Where a backlog is known to fill the count it asks for more,
// which costs less.
func (r *receiver) pump(ctx context.Context, client *azeventhubs.PartitionClient) error {
	count, limit := 1, min(bulkSize, r.link.Prefetch)
	var expected int64 // the next sequence number, after a call that fell short
	watched, again := &watchedContext{ctx, r}, false
	for {
		events, err := receive(watched, client, count)
		if err != nil && (count == 1 || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return err
		}
		short := len(events) < count
		count = 1
		if short {
			limit = 1 // the link is slow, or events that were counted on are gone
		}
		if len(events) == 0 {
			continue
		}
		// The SDK also cuts a bulk call short, with no error, by dropping an event
		// that it cannot convert. A new link meets that event alone and reports it.
		if expected > 0 && events[0].SequenceNumber > expected {
			return errGap
		}
		expected = 0
		if short {
			expected = events[len(events)-1].SequenceNumber + 1
		}
		if r.attaching.Load() {
			if r.attaching.Store(false); r.link.Attached != nil {
				if err := r.link.Attached(again); err != nil {
					return err
				}
			}
			again = true
		}
		if heard := &r.connection.heard; !heard.Load() {
			heard.Store(true)
		}
		following, more := r.sink(events)
		if !more {
			return context.Canceled
		}
		count = int(max(1, min(following, int64(limit))))
	}
}

func receive(ctx *watchedContext, client *azeventhubs.PartitionClient, count int) ([]*Event, error) {
	if count > 1 {
		bounded, cancel := context.WithTimeout(ctx.Context, bulkWait)
		defer cancel()
		ctx = &watchedContext{bounded, ctx.receiver}
	}
	return client.ReceiveEvents(ctx, count, nil)
}

func (l Link) start() azeventhubs.StartPosition {
	switch {
	case l.Offset != "":
		return azeventhubs.StartPosition{Offset: &l.Offset}
	case l.Sequence >= 0:
		return azeventhubs.StartPosition{SequenceNumber: &l.Sequence}
	case !l.Time.IsZero():
		// Enqueue times are whole milliseconds, and ">" is the filter that every broker knows.
		return azeventhubs.StartPosition{EnqueuedTime: new(l.Time.Add(-time.Millisecond))}
	}
	return azeventhubs.StartPosition{Earliest: new(true)}
}
