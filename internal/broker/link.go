package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// bulkSize is the most events waited for in one call. Their sizes are unknown until
	// it returns.
	bulkSize = 16
	// BulkWait is how long a bulk call may take before the link settles for what
	// has come.
	BulkWait = time.Second
	// BulkDelay is the longest that a link keeps events back while it counts on numbers
	// that are unused: one bulk call, and as long again for a busy machine.
	BulkDelay = 2 * BulkWait
)

// Stream implements [Broker].
func (b *SDK) Stream(ctx context.Context, link Link, sink Sink) error {
	number, yield, err := b.reserve(ctx, link.Partition)
	if err != nil {
		return err
	}
	r := &receiver{broker: b, link: link, sink: sink, caller: ctx, changed: retry.NewSignal()}
	r.attaching.Store(true)
	ended, result := make(chan struct{}), error(nil)
	if _, err := b.spawn(number, func(c *connection) {
		defer close(ended)
		result = r.run(c, yield)
	}); err != nil {
		yield()
		return err
	}
	select {
	case <-ended:
		return result
	case <-ctx.Done():
		b.mu.Lock()
		b.abandoned[link.Partition] = ended
		b.mu.Unlock()
		if !r.attaching.Load() {
			retry.SleepOrWake(context.Background(), detachWait, ended)
		}
		return ctx.Err()
	}
}

// receiver is one link. Only its own goroutine touches the SDK's client, so Close
// never races with a receive, which can panic.
type receiver struct {
	broker     *SDK
	link       Link
	sink       Sink
	caller     context.Context
	connection *connection
	// From a sign of an attach, attaching is set until the attach is over. signalled
	// is set by the SDK's sign, until the first event after it.
	attaching, signalled atomic.Bool
	changed              retry.Signal // raised with attaching
	begun                bool
	last                 stamp // of the latest event
}

// run calls yield once the connection is free for another attach.
func (r *receiver) run(c *connection, yield func()) error {
	defer yield()
	r.connection = c
	r.setAttaching(true)
	client, err := c.client.NewPartitionClient(r.link.Partition, &azeventhubs.PartitionClientOptions{
		StartPosition: r.link.start(),
		OwnerLevel:    r.link.ownerLevel(),
		Prefetch:      r.link.prefetch(),
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(c.life)
	var escort sync.WaitGroup
	escort.Go(func() {
		defer cancel()
		r.escort(ctx, yield)
	})
	err = r.pump(ctx, client)
	cancel()
	escort.Wait()

	closing, stop := context.WithTimeout(context.Background(), requestTimeout)
	defer stop()
	_ = client.Close(closing) // a link that cannot detach ends with its connection
	if c.life.Err() != nil {
		return errClosed
	}
	return Classify(err)
}

// pump waits for one event at a time, because the SDK holds events back until the
// count is full. Where a backlog is known to fill the count it waits for more,
// which costs less.
func (r *receiver) pump(ctx context.Context, client *azeventhubs.PartitionClient) error {
	var credit credit
	count, hasty, limit := 1, false, min(bulkSize, r.link.Prefetch)
	for after := r.link.Sequence; ; {
		events, err := r.receive(ctx, client, count, hasty)
		if err != nil && (count == 1 || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return err
		}
		if r.signalled.Load() {
			credit.left = 0 // it went with the link that was detached
		}
		credit.spend(count, events, after)
		short := len(events) < count
		if short && !hasty {
			limit = 1 // the link is slow, or events that were counted on are gone
		}
		if count, hasty = 1, false; len(events) == 0 {
			continue
		}
		after = events[len(events)-1].SequenceNumber
		following, err := r.hand(events, short)
		if err != nil {
			return err
		}
		count = int(max(1, min(following, int64(limit))))
		if r.link.Credit == nil {
			continue
		}
		allowed := r.link.Credit(credit.left)
		if r.caller.Err() != nil {
			return context.Canceled
		}
		if count, hasty = min(count, max(1, credit.left)), credit.due(allowed); hasty {
			count = min(allowed, maxCredit)
		}
	}
}

// hand gives events to the sink, and returns how many are known to follow.
func (r *receiver) hand(events []*Event, short bool) (following int64, err error) {
	if err := r.vet(events); err != nil {
		return 0, err
	}
	r.connection.events.Add(1)
	following, more := r.sink(events)
	if !more {
		return 0, context.Canceled
	}
	if short && r.link.Short != nil {
		r.link.Short()
	}
	return following, nil
}

// receive waits for count events, unless it is hasty. BulkWait limits a hasty call too,
// for an SDK whose habits differ.
func (r *receiver) receive(ctx context.Context, client *azeventhubs.PartitionClient, count int, hasty bool) ([]*Event, error) {
	if count > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, BulkWait)
		defer cancel()
	}
	ctx = watch(ctx, r)
	if watched, ok := ctx.(*watchedContext); ok && hasty {
		ctx = hastyContext{watched}
	}
	return client.ReceiveEvents(ctx, count, nil)
}

// prefetch is negative where each receive gives the credit.
func (l Link) prefetch() int32 {
	if l.Credit != nil {
		return -1
	}
	return int32(l.Prefetch)
}

func (l Link) ownerLevel() *int64 {
	if l.Plain {
		return nil
	}
	return &l.OwnerLevel
}

func (l Link) start() azeventhubs.StartPosition {
	switch {
	case l.Offset != "":
		return azeventhubs.StartPosition{Offset: &l.Offset, Inclusive: l.Replay}
	case l.Sequence >= 0:
		return azeventhubs.StartPosition{SequenceNumber: &l.Sequence, Inclusive: l.Replay}
	case !l.Time.IsZero():
		// Enqueue times are whole milliseconds, and ">" is the filter that every broker knows.
		return azeventhubs.StartPosition{EnqueuedTime: new(l.Time.Add(-time.Millisecond))}
	}
	return azeventhubs.StartPosition{Earliest: new(true)}
}
