package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	requestTimeout = 10 * time.Second
	// maxRequests bounds the management requests that wait for a reply, counting
	// those whose callers gave up. Only closing the connection ends one.
	maxRequests = 128
	// detachWait is how long a link gets to detach in good order.
	detachWait = 250 * time.Millisecond
)

// SDK is the [Broker] on the Azure SDK. All links share one connection, which is
// opened on first use and replaced when it stops answering.
type SDK struct {
	target     Target
	timeout    time.Duration
	goroutines sync.WaitGroup
	endTokens  context.CancelFunc

	mu      sync.Mutex
	current *connection
	closed  bool
}

// connection is one ConsumerClient. The SDK only ever sees contexts that descend
// from life: one that dies while a session begins corrupts the connection for
// every link on it.
type connection struct {
	client   *azeventhubs.ConsumerClient
	life     context.Context
	end      context.CancelFunc
	users    sync.WaitGroup
	requests atomic.Int32
	attached atomic.Pointer[time.Time] // the latest sign of any link attaching
	heard    atomic.Bool               // an event arrived since this was last cleared
}

// New returns a broker for a resolved target. It makes no request.
func New(target Target) *SDK {
	life, end := context.WithCancel(context.Background())
	if target.Credential != nil {
		// It outlives connections, so a token that is slow to come is not asked for anew.
		target.Credential = newPatientCredential(life, target.Credential)
	}
	return &SDK{target: target, timeout: requestTimeout, endTokens: end}
}

// spawn runs use on the current connection, in a goroutine that Close waits for.
func (b *SDK) spawn(use func(*connection)) (*connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errClosed
	}
	if b.current == nil {
		c, err := b.connect()
		if err != nil {
			return nil, err
		}
		b.current = c
	}
	c := b.current
	c.users.Go(func() { use(c) })
	return c, nil
}

func (b *SDK) connect() (*connection, error) {
	var options azeventhubs.ConsumerClientOptions
	if b.target.ClientOptions != nil {
		options = *b.target.ClientOptions
	}
	// The SDK's first retry waits 4 s. Callers retry sooner, and ask the store first.
	options.RetryOptions = azeventhubs.RetryOptions{MaxRetries: -1}

	c := &connection{}
	c.life, c.end = context.WithCancel(context.Background())
	var err error
	if t := b.target; t.ConnectionString != "" {
		c.client, err = azeventhubs.NewConsumerClientFromConnectionString(t.ConnectionString, t.Name, t.ConsumerGroup, &options)
	} else {
		c.client, err = azeventhubs.NewConsumerClient(t.Namespace, t.Name, t.ConsumerGroup, t.Credential, &options)
	}
	if err != nil {
		c.end()
		return nil, fmt.Errorf("%w: %w", ErrUnauthorized, err)
	}
	return c, nil
}

// retire closes c in the background. The next use opens another connection.
func (b *SDK) retire(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c == nil || b.current != c {
		return
	}
	b.current = nil
	c.end()
	idle, markIdle := context.WithCancel(context.Background())
	b.goroutines.Go(func() {
		c.users.Wait()
		markIdle()
	})
	b.goroutines.Go(func() {
		retry.Sleep(idle, detachWait)
		_ = c.client.Close(context.Background()) // it reports nothing
		<-idle.Done()
		// Closing the client leaves its management link's token renewal running.
		// A request that fails on the closed connection makes the SDK end it.
		_, _ = c.client.GetEventHubProperties(context.Background(), nil)
	})
}

// Close implements [Broker].
func (b *SDK) Close() {
	b.mu.Lock()
	b.closed = true
	c := b.current
	b.mu.Unlock()
	b.retire(c)
	b.endTokens()
	b.goroutines.Wait()
}

// request runs one management call in a goroutine of its own, because the SDK
// does not give up on every call when its context ends.
func request[T any](ctx context.Context, b *SDK, call func(*connection) (T, error)) (T, *connection, error) {
	var value, none T
	done := make(chan error, 1)
	c, err := b.spawn(func(c *connection) {
		defer c.requests.Add(-1)
		if c.requests.Add(1) > maxRequests {
			b.retire(c)
			done <- errTimeout
			return
		}
		var err error
		value, err = call(c)
		done <- err
	})
	if err != nil {
		return none, nil, err
	}
	timer := time.NewTimer(b.timeout)
	defer timer.Stop()
	select {
	case err := <-done:
		if err != nil && c.life.Err() != nil {
			return none, c, errClosed
		}
		return value, c, Classify(err)
	case <-timer.C:
		return none, c, errTimeout
	case <-ctx.Done():
		return none, c, ctx.Err()
	}
}

// Hub implements [Broker]. It is also the test of the connection's health.
func (b *SDK) Hub(ctx context.Context) (Hub, error) {
	get := func(c *connection) (azeventhubs.EventHubProperties, error) {
		c.heard.Store(false)
		return c.client.GetEventHubProperties(c.life, nil)
	}
	properties, c, err := request(ctx, b, get)
	if worthRepeating(ctx, err) {
		// The failure made the SDK drop a management link left from a lost connection.
		properties, c, err = request(ctx, b, get)
	}
	switch {
	case err == nil && len(properties.PartitionIDs) == 0:
		return Hub{}, fmt.Errorf("%w: it lists no partitions", ErrBusy)
	case err == nil:
		slices.SortFunc(properties.PartitionIDs, records.ComparePartitions)
		return Hub{Created: properties.CreatedOn, Partitions: properties.PartitionIDs, GeoReplicated: properties.GeoReplicationEnabled}, nil
	case ctx.Err() != nil || answered(err):
	case errors.Is(err, errTimeout) && c.heard.Load():
		err = fmt.Errorf("%w: %w", ErrBusy, err)
	default:
		b.retire(c)
	}
	return Hub{}, err
}

// Partition implements [Broker].
func (b *SDK) Partition(ctx context.Context, id string) (Partition, error) {
	get := func(c *connection) (azeventhubs.PartitionProperties, error) {
		return c.client.GetPartitionProperties(c.life, id, nil)
	}
	p, _, err := request(ctx, b, get)
	if worthRepeating(ctx, err) {
		// The SDK repairs a broken management link only when a hub request fails on it.
		if _, err = b.Hub(ctx); err == nil {
			p, _, err = request(ctx, b, get)
		}
	}
	if err != nil {
		return Partition{}, err
	}
	return Partition{
		First: p.BeginningSequenceNumber, Last: p.LastEnqueuedSequenceNumber,
		LastOffset: p.LastEnqueuedOffset, LastEnqueued: p.LastEnqueuedOn, Empty: p.IsEmpty,
	}, nil
}

func worthRepeating(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !answered(err) && !errors.Is(err, errTimeout)
}
