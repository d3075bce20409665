package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// ownSessions are those of $cbs, $management and a ping.
	ownSessions = 3
	// assumedTrip stands for the round trip until one has been measured.
	assumedTrip = 1250 * time.Millisecond
	// answerTimeout outlasts the minute after which the service gives up by itself.
	answerTimeout = 75 * time.Second
	// queueTimeout is the longest that an answer is believed to be queued behind events.
	queueTimeout = 10 * time.Minute
	watchTick    = 250 * time.Millisecond
	// goodbyeWait is how long a connection gets to close in good order.
	goodbyeWait = 250 * time.Millisecond
)

// connection is one AMQP connection, with its links to $cbs and $management.
type connection struct {
	client *Client
	life   context.Context // its cause is why the connection ended
	end    context.CancelCauseFunc
	// opened is closed once amqp and room are set.
	opened chan struct{}
	amqp   *amqp.Conn
	room   int // for links that read partitions
	links  int // guarded by Client.mu

	tap             tap
	cbs, management node
	grants          grants

	awaited  atomic.Int32 // calls that have no answer yet
	shortest atomic.Int64 // of the exchanges so far, which is the network's round trip

	mu     sync.Mutex
	pinged *future[struct{}] // the latest ping
}

func newConnection(b *Client) *connection {
	c := &connection{client: b, opened: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(b.life)
	c.tap.waits = &b.waits
	c.cbs = node{connection: c, address: "$cbs"}
	c.management = node{connection: c, address: "$management", tokenPath: b.target.Name + "/$management", desires: []string{geoReplication}}
	c.grants = grants{connection: c, added: retry.NewSignal(), held: map[*grant]struct{}{}}
	return c
}

// fits needs Client.mu.
func (c *connection) fits(links int) bool { return !retry.Closed(c.opened) || c.links+links <= c.room }

// run is the connection's whole life.
func (c *connection) run(delay time.Duration) {
	if !retry.Sleep(c.life, delay) {
		return
	}
	c.client.spawn(c.watch)
	if err := c.exchange(c.open); err != nil {
		c.end(err)
	} else {
		close(c.opened)
		c.client.spawn(c.grants.renew)
		select {
		case <-c.amqp.Done():
			c.end(classify(cmp.Or(c.amqp.Err(), io.EOF)))
		case <-c.life.Done():
		}
	}
	if c.amqp != nil {
		defer time.AfterFunc(goodbyeWait, func() { _ = c.tap.Close() }).Stop() // a dead network takes no goodbye
		_ = c.amqp.Close()                                                     // the connection's cause is known
	}
}

func (c *connection) open() error {
	// A user's WebSocket may last only as long as the context that it was opened with.
	socket, err := c.client.target.Dial(c.life)
	if err != nil {
		return err
	}
	c.tap.listen(socket)
	c.amqp, err = amqp.NewConn(c.life, &c.tap, &amqp.ConnOptions{
		SASLType: amqp.SASLTypeAnonymous(), HostName: c.client.target.Namespace, MaxSessions: math.MaxUint16,
		Properties: map[string]any{
			"product": "baton", "version": "0", "platform": runtime.GOOS, "framework": runtime.Version(),
			"user-agent": strings.TrimSpace(fmt.Sprintf("%s baton (%s; %s)", c.client.options.ApplicationID, runtime.Version(), runtime.GOOS)),
		},
	})
	if err != nil {
		return err
	}
	// go-amqp closes a connection that is asked for a session too many.
	if c.room = c.tap.channels() - ownSessions; c.room < 1 {
		return fmt.Errorf("the event hub offers only %d channels on a connection", c.tap.channels())
	}
	return nil
}

// exchange makes a call that waits for the service. No call of go-amqp is ever cancelled, since
// an answer that then comes late can break the connection. One that gets none ends the connection.
func (c *connection) exchange(call func() error) error {
	defer c.expectAnswer(answerTimeout, func() { c.end(errTimeout) })()
	return c.explain(call())
}

// expectAnswer has the watch look out for silence until answered is called. It calls giveUp once
// the timeout has passed and a later ping has come back. On a narrow network an answer queues
// behind events, and only the ping, which queues behind it, shows that it is not on its way.
func (c *connection) expectAnswer(timeout time.Duration, giveUp func()) (answered func()) {
	c.awaited.Add(1)
	awaited, cancel := context.WithCancel(c.life)
	timer := time.AfterFunc(timeout, func() {
		queued, cancel := context.WithTimeout(awaited, queueTimeout)
		defer cancel()
		// The first ping may be one that was sent earlier.
		for pings := 0; pings < 2 && queued.Err() == nil && retry.Closed(c.opened); pings++ {
			_, _ = c.ping().wait(queued) // one that fails has also had its turn
		}
		if awaited.Err() == nil {
			giveUp()
		}
	})
	return func() {
		cancel()
		timer.Stop()
		c.awaited.Add(-1)
	}
}

// explain classifies an error of go-amqp, and gives the connection's own cause where that has ended.
func (c *connection) explain(err error) error {
	if _, lost := errors.AsType[*amqp.ConnError](err); lost {
		c.end(classify(err))
	}
	if err != nil && c.life.Err() != nil {
		return context.Cause(c.life)
	}
	return classify(err)
}

// beginSession also measures the round trip.
func (c *connection) beginSession() (session *amqp.Session, err error) {
	began := time.Now()
	err = c.exchange(func() error {
		session, err = c.amqp.NewSession(context.Background(), nil)
		return err
	})
	if err == nil {
		c.measured(time.Since(began))
	}
	return session, err
}

func (c *connection) endSession(session *amqp.Session) {
	_ = c.exchange(func() error { return session.Close(context.Background()) }) // its channel is free either way
}

func (c *connection) measured(trip time.Duration) {
	if shortest := c.shortest.Load(); shortest == 0 || int64(trip) < shortest {
		c.shortest.Store(int64(trip))
	}
}

func (c *connection) roundTrip() time.Duration {
	return cmp.Or(time.Duration(c.shortest.Load()), assumedTrip)
}

// watch ends a connection that has fallen silent. When an answer is late and no byte comes,
// it sends a ping. It counts ticks and not the time, so that a process which wakes from a
// freeze does not blame the network.
func (c *connection) watch() {
	var silent time.Duration
	for reads := int64(0); retry.Sleep(c.life, watchTick); {
		if now := c.tap.reads.Load(); now != reads || c.awaited.Load() == 0 {
			reads, silent = now, 0
			continue
		}
		switch silent += watchTick; {
		case silent >= 3500*time.Millisecond+6*c.roundTrip():
			c.end(errSilent)
		case silent >= time.Second+2*c.roundTrip() && retry.Closed(c.opened):
			c.ping()
		}
	}
}

// ping begins a session, which even a busy service answers at once. It joins one that is under way.
func (c *connection) ping() *future[struct{}] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pinged.running() {
		c.pinged = begin(c.client.spawn, func() (none struct{}, _ error) {
			session, err := c.beginSession()
			if err == nil {
				c.endSession(session)
			}
			return none, err
		})
	}
	return c.pinged
}
