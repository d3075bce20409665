package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/retry"
)

// dialSpacing keeps many links that fail together from dialling in a tight loop.
const dialSpacing = 100 * time.Millisecond

// Client is the [Broker] on AMQP. It has one connection, opened on first use and again after
// it has failed. It opens more only for links that the service has no channel for.
type Client struct {
	// Warn, if set before the first call, is told of each failure to renew a token.
	Warn func(err error)

	target     Target
	options    azeventhubs.ConsumerClientOptions
	credential *sharedCredential // unused with a connection string
	life       context.Context
	end        context.CancelCauseFunc
	goroutines sync.WaitGroup
	waits      longestWait

	mu          sync.Mutex
	connections []*connection
	nextDial    time.Time
	// detaching has, by partition, a channel that is closed when its latest link has gone.
	detaching map[string]<-chan struct{}
}

// New returns a broker for a resolved target. It makes no request.
func New(target Target) *Client {
	b := &Client{target: target, options: target.options(), detaching: map[string]<-chan struct{}{}}
	b.options.InstanceID = cmp.Or(b.options.InstanceID, rand.Text())
	b.life, b.end = context.WithCancelCause(context.Background())
	b.credential = newSharedCredential(b.life, target.Credential)
	return b
}

// Close implements [Broker].
func (b *Client) Close() {
	b.mu.Lock()
	b.end(errClosed)
	b.mu.Unlock()
	b.goroutines.Wait()
}

// LongestWait implements [Broker].
func (b *Client) LongestWait() time.Duration { return b.waits.at(time.Now()) }

// spawn starts a goroutine that Close waits for. One that starts later has only a closed
// connection to work on, and ends by itself.
func (b *Client) spawn(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		go work()
	} else {
		b.goroutines.Go(work)
	}
}

// connect returns the first connection that has room for so many more links, and counts them.
func (b *Client) connect(ctx context.Context, links int) (*connection, error) {
	for {
		c, err := b.choose(links)
		if err != nil {
			return nil, err
		}
		select {
		case <-c.opened:
		case <-c.life.Done():
			return nil, context.Cause(c.life)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		b.mu.Lock()
		fits := c.fits(links)
		if fits {
			c.links += links
		}
		b.mu.Unlock()
		if fits {
			return c, nil
		}
	}
}

// choose returns a connection that may have room, which shows only once it has opened.
func (b *Client) choose(links int) (*connection, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return nil, errClosed
	}
	b.connections = slices.DeleteFunc(b.connections, func(c *connection) bool { return c.life.Err() != nil })
	if i := slices.IndexFunc(b.connections, func(c *connection) bool { return c.fits(links) }); i >= 0 {
		return b.connections[i], nil
	}
	c, delay := newConnection(b), max(0, time.Until(b.nextDial))
	b.connections, b.nextDial = append(b.connections, c), time.Now().Add(delay+dialSpacing)
	b.goroutines.Go(func() { c.run(delay) })
	return c, nil
}

// release gives back a link's channel, and closes a further connection that is no longer needed.
func (b *Client) release(c *connection) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.links--; c.links == 0 && slices.Index(b.connections, c) > 0 {
		c.end(errClosed)
	}
}

// future is a result that several callers may wait for, and that none of them cancels.
type future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// begin has spawn run the work on a goroutine.
func begin[T any](spawn func(func()), work func() (T, error)) *future[T] {
	f := &future[T]{done: make(chan struct{})}
	spawn(func() {
		defer close(f.done)
		f.value, f.err = work()
	})
	return f
}

// running is false for nil.
func (f *future[T]) running() bool { return f != nil && !retry.Closed(f.done) }

func (f *future[T]) wait(ctx context.Context) (none T, _ error) {
	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
