package tenure

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// A [Committer]'s commit is one of the checkpointer's writes, so neither ever finds the
// other's by a conflict.
//
// Such a checkpoint says which effects exist, so the store is right wherever it differs
// from the tenure. A tenure that is unsure of it therefore ends. The next one's fence waits
// for a commit in flight, defeats one that comes later, and reads the position.

// Record returns the name of the partition's checkpoint in the store.
func (t *Tenure) Record() string { return t.env.group.CheckpointName(t.env.Partition) }

// Warn logs a fault that may last, at growing intervals.
func (t *Tenure) Warn(message string, err error) { t.env.warn(message, err) }

// Abandon ends the tenure without a further write, and returns the reason. The call
// in hand counts as no attempt, and the next tenure starts from the store.
func (t *Tenure) Abandon(why error) error { return t.checkpointer.abandon(why) }

// SaveMark saves a mark that no commit has covered, such as a dead letter's. Saved
// later, it would be hidden from a transaction's snapshot.
func (t *Tenure) SaveMark() error { return t.checkpointer.save(t.gate.work, everything) }

// Commit has write move the checkpoint past events, in turn with the tenure's other
// writes. It abandons the tenure if it cannot tell where that leaves the checkpoint.
func (t *Tenure) Commit(events []*broker.Event, write Write) error {
	c := t.checkpointer
	if err := c.writing.Acquire(c.gate.work, 1); err != nil {
		return context.Cause(c.gate.work)
	}
	defer c.writing.Release(1)
	// A commit may run deferred checks or wait for a standby. One that stalls is probably on a dead connection.
	ctx, cancel := context.WithTimeout(c.gate.work, c.Timings.Stall())
	defer cancel()

	from, to, fresh := c.step(events)
	if !fresh {
		return c.abandon(errors.New("the handler was given an event that is already committed"))
	}
	etag, err := write(ctx, c.group.Move(from, to))
	switch {
	case err == nil:
		to.Version = records.Version{ETag: etag}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.stored, c.failure = stored{Checkpoint: to, under: c.buffer.positions().starts}, nil
	case errors.Is(err, ErrMoved):
		if found, readErr := c.group.Checkpoint(ctx, c.Partition); readErr == nil && found.Epoch > c.Epoch {
			return c.gate.lose("the checkpoint has a higher epoch")
		}
		return c.abandon(err)
	case errors.Is(err, ErrUnknownOutcome), errors.Is(err, ErrRefused):
		return c.abandon(err)
	}
	return err
}

// step returns the stored checkpoint, and the one that a mark after events would make of
// it. It reports whether they all lie beyond the stored one.
func (c *checkpointer) step(events []*broker.Event) (from, to records.Checkpoint, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, last := c.buffer.positions(), events[len(events)-1]
	if p.marked = positionOf(last); last.EnqueuedTime != nil {
		p.enqueued = records.Enqueued{Sequence: last.SequenceNumber, Time: *last.EnqueuedTime}
	}
	to, fresh = c.stored.due(p, events[0].SequenceNumber, false)
	return c.stored.Checkpoint, to, fresh
}

// evictFormer goes on without the right to end a transaction: the handler warns of that.
func (c *checkpointer) evictFormer(ctx context.Context) error {
	if c.Committer == nil {
		return nil
	}
	err := c.Committer.Evict(ctx, c.group.CheckpointName(c.Partition), c.Epoch)
	if errors.Is(err, checkpointstore.ErrAccessDenied) {
		return nil
	}
	return err
}

// explains reports whether found can be the tenure's latest write, or a save of its
// mark whose reply was lost.
func (c *checkpointer) explains(found records.Checkpoint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.buffer.positions()
	return found.Epoch == c.Epoch && (found.Position == c.stored.Position || c.stored.lacksMark(p) && found.Position == p.marked)
}

// verify notices a database that has lost commits, even if no further event comes.
func (c *checkpointer) verify(ctx context.Context) {
	if c.writing.Acquire(ctx, 1) == nil {
		defer c.writing.Release(1)
		_, _ = c.reconcile(ctx) // the heartbeat reports an outage, and the next tick tries again
	}
}

func (c *checkpointer) abandon(why error) error {
	err := fmt.Errorf("%w: %w", ErrClosed, why)
	if c.gate.step(lost, err) {
		c.report(why)
		c.warn("starting again from the stored checkpoint", why)
	}
	return err
}
