package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// maxConnections is above one because the SDK attaches one link at a time on each,
	// at about seven round trips, which would make a start or a takeover serial.
	maxConnections = 8
	// mainConnection carries the management requests, and stays open.
	mainConnection = 0
	// linger is how long another connection stays open with no link. The service
	// would close it after a minute or five, and fail the next attach.
	linger = 30 * time.Second
	// detachWait is how long a link gets to detach in good order.
	detachWait = 250 * time.Millisecond
)

// SDK is the [Broker] on the Azure SDK. Links are spread over a few numbered
// connections. Each is opened on first use and replaced when it stops answering.
type SDK struct {
	target                   Target
	name                     string // of its links on every connection, unless the options give one
	timeout, silence, linger time.Duration
	goroutines               sync.WaitGroup
	endTokens                context.CancelFunc
	unreserved               *semaphore.Weighted // counts the false in reserved
	signless                 atomic.Bool         // the SDK has attached a link and given no sign

	mu          sync.Mutex
	connections [maxConnections]*connection
	reserved    [maxConnections]bool // for an attach
	// abandoned has, by partition, a channel that is closed when the latest link that
	// its caller left has gone.
	abandoned map[string]chan struct{}
	closed    bool
}

// connection is one ConsumerClient. The SDK only ever sees contexts that descend
// from life: one that dies while a session begins corrupts the connection for
// every link on it.
type connection struct {
	number   int
	client   *azeventhubs.ConsumerClient
	life     context.Context
	end      context.CancelFunc
	users    sync.WaitGroup
	requests atomic.Int32
	stirred  atomic.Pointer[time.Time] // the latest sign of any link attaching
	events   atomic.Int64              // counts the arrivals on its links

	// Guarded by SDK.mu.
	uses int
	idle *time.Timer // runs while a connection other than the main one has no use
}

// New returns a broker for a resolved target. It makes no request.
func New(target Target) *SDK {
	life, end := context.WithCancel(context.Background())
	if target.Credential != nil {
		// It outlives connections, so a token that is slow to come is not asked for anew.
		target.Credential = newPatientCredential(life, target.Credential)
	}
	return &SDK{
		target: target, name: rand.Text(), timeout: requestTimeout, silence: attachSilence, linger: linger,
		endTokens: end, unreserved: semaphore.NewWeighted(maxConnections), abandoned: map[string]chan struct{}{},
	}
}

// spawn runs use on a connection, in a goroutine that Close waits for.
func (b *SDK) spawn(number int, use func(*connection)) (*connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, errClosed
	}
	if b.connections[number] == nil {
		c, err := b.connect(number)
		if err != nil {
			return nil, err
		}
		b.connections[number] = c
	}
	c := b.connections[number]
	c.uses++
	c.stopIdling()
	c.users.Go(func() {
		defer b.endUse(c)
		use(c)
	})
	return c, nil
}

func (b *SDK) endUse(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.uses--; c.uses > 0 || c.number == mainConnection || c.life.Err() != nil {
		return
	}
	c.idle = time.AfterFunc(b.linger, func() {
		b.retireIf(func(other *connection) bool { return other == c && c.uses == 0 })
	})
}

func (c *connection) stopIdling() {
	if c.idle != nil {
		c.idle.Stop()
	}
}

func (b *SDK) connect(number int) (*connection, error) {
	options := *cmp.Or(b.target.ClientOptions, &azeventhubs.ConsumerClientOptions{})
	options.InstanceID = cmp.Or(options.InstanceID, b.name)
	// The SDK's first retry waits 4 s. Callers retry sooner, and ask the store first.
	options.RetryOptions = azeventhubs.RetryOptions{MaxRetries: -1}

	c := &connection{number: number}
	var err error
	if t := b.target; t.ConnectionString != "" {
		c.client, err = azeventhubs.NewConsumerClientFromConnectionString(t.ConnectionString, t.Name, t.ConsumerGroup, &options)
	} else {
		c.client, err = azeventhubs.NewConsumerClient(t.Namespace, t.Name, t.ConsumerGroup, t.Credential, &options)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnauthorized, err)
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// retire closes c in the background. The next use of its number opens another.
func (b *SDK) retire(c *connection) {
	b.retireIf(func(other *connection) bool { return other == c })
}

func (b *SDK) retireIf(matches func(*connection) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for number, c := range b.connections {
		if c != nil && matches(c) {
			b.connections[number] = nil
			c.stopIdling()
			c.end()
			b.goroutines.Go(c.disconnect)
		}
	}
}

func (c *connection) disconnect() {
	retry.WaitFor(&c.users, detachWait)
	_ = c.client.Close(context.Background()) // it reports nothing
	c.users.Wait()
	// Closing the client leaves its management link's token renewal running.
	// A request that fails on the closed connection makes the SDK end it.
	_, _ = c.client.GetEventHubProperties(context.Background(), nil)
}

// Close implements [Broker].
func (b *SDK) Close() {
	b.mu.Lock()
	b.closed = true
	b.mu.Unlock()
	b.retireIf(func(*connection) bool { return true })
	b.endTokens()
	b.goroutines.Wait()
}

// arrivals returns each open connection's count of arrivals.
func (b *SDK) arrivals() map[*connection]int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := map[*connection]int64{}
	for _, c := range b.connections {
		if c != nil {
			counts[c] = c.events.Load()
		}
	}
	return counts
}
