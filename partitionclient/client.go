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
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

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
	// Each part guards its own state. Locks are taken in this order, and the first
	// two never together.
	linker       *linker
	checkpointer *checkpointer
	buffer       *buffer
	gate         *gate
	env          *env

	ready, done chan struct{}
	closed      retry.Signal
	outcome     tenure.Outcome // written before done is closed
	taken       atomic.Bool    // the application has the client
	holds       holds
}

// Open starts a tenure for the processor; applications cannot build its
// argument. Delivery stops when ctx ends, with its cause as the reason.
func Open(ctx context.Context, config tenure.Config) (*Client, tenure.Control) {
	c := &Client{env: &env{Config: config}, ready: make(chan struct{}), done: make(chan struct{}), closed: retry.NewSignal()}
	c.gate = newGate(ctx, c.env)
	c.buffer = newBuffer(c.env, c.gate)
	c.checkpointer = &checkpointer{env: c.env, gate: c.gate, buffer: c.buffer, writing: semaphore.NewWeighted(1)}
	c.checkpointer.stored.Position = records.Beginning
	c.linker = &linker{env: c.env, gate: c.gate, buffer: c.buffer, doubted: retry.NewSignal(), saveNow: retry.NewSignal()}
	c.linker.resetTrouble()
	// Tenures that keep being given up are short, so each begins with the reason of the last.
	if why := config.Previous.Reason; errors.Is(why, ErrClosed) && why != ErrClosed { //nolint:errorlint // the bare reason is no failure
		c.env.report(why)
	} else {
		c.env.report(c.env.previousRefusal())
	}
	go c.run()
	return c, control{c}
}

// PartitionID returns the partition's id.
func (c *Client) PartitionID() string { return c.env.Partition }

// Epoch returns a number that rises with each tenure of the partition. A sink
// that refuses writes with a lower epoch than it has seen is safe from a former
// owner.
func (c *Client) Epoch() int64 { return c.env.Epoch }

// Context returns a context for work on this client's events. It outlives the
// start of a handoff or shutdown, and ends when that work can no longer be saved:
// the partition is lost, the drain timeout has passed, or the tenure is over.
func (c *Client) Context() context.Context { return c.gate.work }

// ReceiveEvents waits for one event and returns it with those that are ready
// behind it, up to maxEvents in all.
//
// It waits through link failures and store outages. It fails with ctx's error,
// which leaves the client usable, or with one that matches [ErrDisconnected],
// after which no event comes.
func (c *Client) ReceiveEvents(ctx context.Context, maxEvents int) ([]*azeventhubs.ReceivedEventData, error) {
	if maxEvents < 1 {
		return nil, fmt.Errorf("partition %s: the most events to receive must be at least 1, not %d", c.env.Partition, maxEvents)
	}
	events, err := c.buffer.deliver(ctx, maxEvents)
	if c.env.Weigh != nil {
		c.env.Weigh(events)
	}
	return events, err
}

// MarkProcessed says that event and all before it are done with. The mark is saved
// on a timer and before the partition is released. An event that this client did
// not deliver is ignored.
func (c *Client) MarkProcessed(event *azeventhubs.ReceivedEventData) {
	if err := c.buffer.mark(event); err != nil && c.gate.work.Err() == nil {
		c.env.Logger.Warn("a mark was ignored", zap.Error(err))
	}
}

// UpdateCheckpoint saves now that event and all before it are done with. It works while
// a handoff or a shutdown waits for work in hand. Once the tenure is over it writes
// nothing, and fails with the reason unless the event was saved already.
//
// A call that fails marks nothing, so nothing saves the event later. If its write was sent
// and may have landed, the error says so. Call it again, or call [Client.MarkProcessed].
func (c *Client) UpdateCheckpoint(ctx context.Context, event *azeventhubs.ReceivedEventData) error {
	return c.buffer.markAfter(event, func(m mark) error {
		return c.checkpointer.reach(ctx, goal{sequence: m.SequenceNumber, mark: m})
	})
}

// Close stops delivery, saves the mark and ends the tenure without waiting for
// work in hand. If the processor keeps the partition it issues a new client, with
// a new epoch, that starts after the checkpoint. Close is safe to repeat, and
// returns nil for a tenure that had already ended. After an error the client is closed
// all the same, and the processor goes on trying to save the mark.
func (c *Client) Close(ctx context.Context) error {
	ended, patient := c.gate.owned.Err() != nil, ctx.Err() == nil
	c.gate.step(draining, ErrClosed)
	c.gate.step(saving, context.Cause(c.gate.live))
	c.closed.Raise()
	if ended {
		return nil
	}
	if patient && ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx) // it descends from Context, which has just ended
	}
	err := c.checkpointer.save(ctx, c.buffer.place().marked.SequenceNumber)
	if err != nil && !errors.Is(err, ErrDisconnected) {
		err = fmt.Errorf("%w; the client is closed, and what was marked may still be saved", err)
	}
	return err
}

// env is what a client's parts share: the configuration, which never changes, and
// the latest failure.
type env struct {
	tenure.Config
	lastError atomic.Pointer[error]
}

func (e *env) report(err error) { e.lastError.Store(&err) }

// warn logs a fault that may last, at growing intervals.
func (e *env) warn(message string, err error) {
	e.Spacing.Warn(e.Logger, e.Partition, message, zap.Error(err))
}

func (e *env) backoff() retry.Backoff {
	return retry.Backoff{First: e.Timings.FirstBackoff(), Max: e.Timings.Heartbeat}
}

func (e *env) refusal(cause error, detail string) *CheckpointError {
	return &CheckpointError{Partition: e.Partition, Cause: cause, detail: detail}
}

// previousRefusal is the last tenure's CheckpointError, if it had one.
func (e *env) previousRefusal() error {
	if refusal, refused := errors.AsType[*CheckpointError](e.Previous.Reason); refused {
		return refusal
	}
	return nil
}

func (e *env) notSaved(cause error) error {
	return fmt.Errorf("partition %s: checkpoint not saved: %w", e.Partition, cause)
}
