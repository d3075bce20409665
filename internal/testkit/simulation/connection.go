package simulation

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// ErrUnreachable is a failure of the broker that may heal.
var ErrUnreachable = errors.New("connection refused")

const (
	brokerLatency = 3 * time.Millisecond
	// An attach takes attachTrips round trips.
	attachTrips = 2
	// plainCredit is that of a link that sets no limit.
	plainCredit = 300
)

// Connection is one machine's way to the hub. It implements broker.Broker.
type Connection struct {
	hub     *Hub
	machine *Machine

	mu                           sync.Mutex
	failure, linkOnly, probeOnly error
	roundTrip                    time.Duration
}

// SetRoundTrip puts the hub at a distance.
func (c *Connection) SetRoundTrip(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.roundTrip = d
}

func (c *Connection) trip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roundTrip
}

// Fail drops the links and fails every later call with err. Nil heals.
func (c *Connection) Fail(err error) {
	c.mu.Lock()
	c.failure = err
	c.mu.Unlock()
	if err != nil {
		c.drop(err)
	}
}

// FailAttaches fails every later attach with err. Nil heals.
func (c *Connection) FailAttaches(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.linkOnly = err
}

// FailProbes fails every later partition request with err. Nil heals.
func (c *Connection) FailProbes(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.probeOnly = err
}

func (c *Connection) drop(err error) {
	c.hub.locked(func() {
		for _, p := range c.hub.partitions {
			if p.link != nil && p.link.connection == c {
				p.end(err)
			}
			p.endPlain(err, func(l *link) bool { return l.connection == c })
		}
	})
}

// reach fails a call with the connection's failure, or else with the one for its kind.
func (c *Connection) reach(ctx context.Context, kind *error) error {
	retry.Sleep(ctx, max(brokerLatency, c.trip()))
	if err := c.machine.pass(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil && kind != nil {
		return *kind
	}
	return c.failure
}

// Hub implements broker.Broker.
func (c *Connection) Hub(ctx context.Context) (hub broker.Hub, err error) {
	if err := c.reach(ctx, nil); err != nil {
		return hub, err
	}
	c.hub.locked(func() {
		hub = broker.Hub{Created: c.hub.created, GeoReplicated: c.hub.geo, Partitions: make([]string, len(c.hub.partitions))}
	})
	for i := range hub.Partitions {
		hub.Partitions[i] = strconv.Itoa(i)
	}
	return hub, nil
}

// Partition implements broker.Broker.
func (c *Connection) Partition(ctx context.Context, id string) (end broker.Partition, err error) {
	if err := c.reach(ctx, &c.probeOnly); err != nil {
		return end, err
	}
	i, err := strconv.Atoi(id)
	c.hub.locked(func() {
		c.hub.requests++
		p := c.hub.partitions[i]
		last := int64(len(p.events)) - 1
		end = broker.Partition{First: min(p.first, last), Last: last, LastOffset: "-1", Empty: p.first > last}
		if last >= 0 {
			end.LastOffset, end.LastEnqueued = p.events[last].Offset, p.events[last].Enqueued
		}
	})
	return end, err
}

// Stream implements broker.Broker. It goes on delivering what was
// on its way after its link has been taken.
func (c *Connection) Stream(ctx context.Context, request broker.Link, sink broker.Sink) error {
	return c.stream(ctx, request, sink, false)
}

func (c *Connection) stream(ctx context.Context, request broker.Link, sink broker.Sink, otherGroup bool) error {
	c.hub.locked(func() {
		if c.hub.attaches++; !request.Plain {
			c.hub.withLevel++
		}
	})
	retry.Sleep(ctx, (attachTrips-1)*c.trip())
	if err := c.reach(ctx, &c.linkOnly); err != nil {
		return err
	}
	p, l, err := c.hub.attach(c, request, otherGroup)
	if err != nil {
		return err
	}
	defer c.hub.locked(func() {
		if p.link == l {
			p.link = nil
		}
		delete(p.plain, l)
	})
	if request.Attached != nil {
		if err := request.Attached(); err != nil {
			return err
		}
	}
	for time.Now().Before(l.warm) && c.hub.lives(l) && ctx.Err() == nil {
		retry.SleepOrWake(ctx, time.Until(l.warm), l.changed)
	}
	credit := plainCredit
	if request.Credit != nil {
		credit = 1
	}
	for {
		prefetched, linkErr := c.hub.fetch(p, l, credit)
		for i := range prefetched {
			if err := c.machine.pass(ctx); err != nil {
				return err
			}
			if _, more := sink(prefetched[i : i+1]); !more {
				return context.Canceled
			}
			if request.Credit != nil {
				credit = max(credit-1, request.Credit(credit-1))
			}
		}
		if len(prefetched) == 0 && linkErr == nil {
			select {
			case <-l.changed:
			case <-ctx.Done():
			}
		}
		if err := c.machine.pass(ctx); err != nil {
			return err
		}
		if linkErr != nil {
			return linkErr
		}
	}
}

// LongestWait implements broker.Broker. This hub is never busy.
func (*Connection) LongestWait() time.Duration { return 0 }

// Close implements broker.Broker.
func (c *Connection) Close() { c.Fail(errors.New("the connection is closed")) }

// Dial is a broker.Dialer on this connection. Closing what it returns leaves that open.
func (c *Connection) Dial(target broker.Target) broker.Broker {
	return dialed{c, target.ConsumerGroup != azeventhubs.DefaultConsumerGroup}
}

type dialed struct {
	*Connection
	otherGroup bool
}

func (d dialed) Stream(ctx context.Context, request broker.Link, sink broker.Sink) error {
	return d.stream(ctx, request, sink, d.otherGroup)
}

func (dialed) Close() {}
