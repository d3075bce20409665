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
	// attachGrace is how long a link that has delivered nothing may still be
	// attaching. The SDK does not say when it is done, and cancelling it midway
	// can drop the shared connection.
	attachGrace = 2 * time.Second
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
	r := &receiver{link: link, sink: sink, caller: ctx, opened: time.Now()}
	ended, end := context.WithCancelCause(context.Background())
	if _, err := b.spawn(func(c *connection) { end(r.run(c)) }); err != nil {
		end(nil)
		return err
	}
	select {
	case <-ended.Done():
		return context.Cause(ended)
	case <-ctx.Done():
		if r.graceLeft() <= 0 {
			retry.Sleep(ended, detachWait)
		}
		return ctx.Err()
	}
}

// receiver is one link. Only its own goroutine touches the SDK's client, so Close
// never races with a receive, which can panic.
type receiver struct {
	link     Link
	sink     Sink
	caller   context.Context
	opened   time.Time
	attached atomic.Bool
}

func (r *receiver) graceLeft() time.Duration {
	if r.attached.Load() {
		return 0
	}
	return attachGrace - time.Since(r.opened)
}

func (r *receiver) run(c *connection) error {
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
		retry.Sleep(ctx, r.graceLeft())
		cancel()
	})
	err = r.pump(ctx, c, client)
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
func (r *receiver) pump(ctx context.Context, c *connection, client *azeventhubs.PartitionClient) error {
	count, limit := 1, min(bulkSize, r.link.Prefetch)
	for {
		events, err := receive(ctx, client, count)
		if err != nil && (count == 1 || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return err
		}
		if len(events) < count {
			// Compaction or expiry took events that were counted on.
			limit = 1
		}
		count = 1
		if len(events) == 0 {
			continue
		}
		r.attached.Store(true)
		if !c.heard.Load() {
			c.heard.Store(true)
		}
		following, more := r.sink(events)
		if !more {
			return context.Canceled
		}
		count = int(max(1, min(following, int64(limit))))
	}
}

func receive(ctx context.Context, client *azeventhubs.PartitionClient, count int) ([]*Event, error) {
	if count > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, bulkWait)
		defer cancel()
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
