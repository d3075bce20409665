// Package partitionclient delivers the events of one partition for one tenure,
// the stretch between a claim and its release or loss. Clients come from a
// processor.
//
// A client hides link failures: it reattaches after the last event it had, so the
// application sees each event once and in order. It cannot recall an event that it
// has returned. If the tenure is lost meanwhile, the next owner delivers that event
// again, and [Client.Epoch] lets the application's sink reject the older writer.
package partitionclient

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
)

// Position names an event in a partition. Its Offset, a string, is opaque, and empty
// if unknown. Its SequenceNumber, an int64, is -1 if unknown. With neither, the
// position is [BeforeFirst].
type Position records.Position

// Client is one tenure of one partition. It is safe for concurrent use.
type Client struct {
	config tenure.Config
	log    *zap.Logger

	// Each context ends no sooner than the one before it.
	live    context.Context // events are delivered
	work    context.Context // work in hand can still be saved
	owned   context.Context // the partition is not known to be lost
	stop    context.CancelCauseFunc
	endWork context.CancelCauseFunc
	disown  context.CancelCauseFunc

	ready, done chan struct{}
	outcome     tenure.Outcome // written before done is closed

	arrived  retry.Signal // the buffer has events
	drained  retry.Signal // the buffer has room
	finished retry.Signal // work in hand may be done
	doubted  retry.Signal // the ownership needs confirming

	writing    retry.Turn // one checkpoint write at a time
	confirming retry.Turn // one question about a doubt at a time
	// doubt is written under mu, and read before each handler call.
	doubt atomic.Bool

	mu       sync.Mutex
	terminus terminus
	stored   records.Checkpoint // changed only with the writing turn
	// superseded says that the tenure began before the stored position, so that
	// its first mark replaces that.
	superseded bool
	created    time.Time // of the hub that the position belongs to; zero if unknown
	receivers  int       // blocked in ReceiveEvents
	closed     bool
	handler    *tenure.Handler         // nil unless Process reads the client
	unsaved    error                   // why marks were given up
	doubts     int                     // counts those raised
	dropLink   context.CancelCauseFunc // nil between links
	health     health
}

// Open starts a tenure for the processor; applications cannot build its
// argument. Delivery stops when ctx ends, with its cause as the reason.
func Open(ctx context.Context, config tenure.Config) (*Client, tenure.Control) {
	c := &Client{
		config: config, log: config.Logger,
		ready: make(chan struct{}), done: make(chan struct{}),
		arrived: retry.NewSignal(), drained: retry.NewSignal(), finished: retry.NewSignal(), doubted: retry.NewSignal(),
		writing: retry.NewTurn(1), confirming: retry.NewTurn(1),
		terminus: newTerminus(records.Beginning),
		stored:   records.Checkpoint{Position: records.Beginning},
		health:   health{end: broker.Partition{Last: -1}},
	}
	c.health.trouble, c.health.lastError = c.previousRefusal(), c.previousRefusal()
	c.live, c.stop = context.WithCancelCause(ctx)
	c.owned, c.disown = context.WithCancelCause(context.Background())
	c.work, c.endWork = context.WithCancelCause(c.owned)
	go c.run()
	return c, control{c}
}

// PartitionID returns the partition's id.
func (c *Client) PartitionID() string { return c.config.Partition }

// Epoch returns a number that rises with each tenure of the partition. A sink
// that refuses writes with a lower epoch than it has seen is safe from a former
// owner.
func (c *Client) Epoch() int64 { return c.config.Epoch }

// Context returns a context for work on this client's events. It outlives the
// start of a handoff or shutdown, and ends when that work can no longer be saved:
// the partition is lost, the drain timeout has passed, or the tenure is over.
func (c *Client) Context() context.Context { return c.work }

// ReceiveEvents waits for one event and returns it with those that are ready
// behind it, up to maxEvents in all.
//
// It waits through link failures and store outages. It fails with ctx's error,
// which leaves the client usable, or with one that matches [ErrDisconnected],
// after which no event comes.
func (c *Client) ReceiveEvents(ctx context.Context, maxEvents int) ([]*azeventhubs.ReceivedEventData, error) {
	if maxEvents < 1 {
		return nil, fmt.Errorf("partition %s: the most events to receive must be at least 1, not %d", c.config.Partition, maxEvents)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if c.live.Err() != nil {
			return nil, context.Cause(c.live)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var resumed <-chan struct{}
		if c.terminus.buffered() > 0 {
			// The lease is checked here, at the last step, and not left to a timer.
			if c.config.Lease.Held() {
				return c.take(maxEvents), nil
			}
			_, resumed = c.config.Lease.Term()
		}
		c.receivers++
		c.mu.Unlock()
		select {
		case <-c.arrived:
		case <-resumed:
		case <-c.live.Done():
		case <-ctx.Done():
		}
		c.mu.Lock()
		c.receivers--
		if c.receivers > 0 && ctx.Err() != nil {
			c.arrived.Raise() // in case this call took the signal meant for them
		}
	}
}

func (c *Client) take(maxEvents int) []*azeventhubs.ReceivedEventData {
	before := c.terminus.buffered()
	events := c.terminus.deliver(maxEvents)
	left := before - len(events)
	if room := c.config.Prefetch / 2; before > room && left <= room {
		c.drained.Raise()
	}
	if left > 0 && c.receivers > 0 {
		c.arrived.Raise()
	}
	return events
}

// MarkProcessed says that event and all before it are done with. The mark is saved
// on a timer and before the partition is released. An event that this client did
// not deliver is ignored.
func (c *Client) MarkProcessed(event *azeventhubs.ReceivedEventData) {
	if err := c.mark(event); err != nil && c.work.Err() == nil {
		c.log.Warn("a mark was ignored", zap.Error(err))
	}
}

// UpdateCheckpoint marks event and saves the mark now. It works while a handoff or
// a shutdown waits for work in hand. Once the tenure is over it writes nothing,
// and fails with the reason unless the event was saved already.
func (c *Client) UpdateCheckpoint(ctx context.Context, event *azeventhubs.ReceivedEventData) error {
	if err := c.mark(event); err != nil {
		return c.notSaved(err)
	}
	return c.save(ctx, event.SequenceNumber)
}

func (c *Client) mark(event *azeventhubs.ReceivedEventData) error {
	if event == nil {
		return ErrNotDelivered
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if event.SequenceNumber > c.terminus.marked.SequenceNumber {
		if c.work.Err() != nil {
			return context.Cause(c.work)
		}
		if c.closed {
			return context.Cause(c.live)
		}
	}
	if !c.terminus.mark(event) {
		return fmt.Errorf("sequence number %d: %w", event.SequenceNumber, ErrNotDelivered)
	}
	if c.live.Err() != nil {
		c.finished.Raise()
	}
	return nil
}

// Close stops delivery, saves the mark and ends the tenure without waiting for
// work in hand. If the processor keeps the partition it issues a new client, with
// a new epoch, that starts after the checkpoint. Close is safe to repeat, and
// returns nil for a tenure that had already ended.
func (c *Client) Close(ctx context.Context) error {
	over := c.owned.Err() != nil
	c.stop(ErrClosed)
	c.mu.Lock()
	c.closed = true
	marked := c.terminus.marked.SequenceNumber
	c.mu.Unlock()
	c.finished.Raise()
	if over {
		return nil
	}
	return c.save(ctx, marked)
}
