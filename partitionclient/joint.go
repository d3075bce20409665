package partitionclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// joint implements tenure.Joint. A handler's commit is one of the checkpointer's
// writes, so neither ever finds the other's by a conflict.
//
// Such a checkpoint says which effects exist, so the store is right wherever it differs
// from the tenure. Every doubt is therefore settled by a new tenure: its fence waits
// for a commit in flight, defeats one that comes later, and reads the position.
type joint struct{ *checkpointer }

func (j joint) Record() string                 { return j.Group.CheckpointName(j.Partition) }
func (j joint) Warn(message string, err error) { j.warn(message, err) }
func (j joint) Abandon(why error) error        { return j.abandon(why) }
func (j joint) Settle() error                  { return j.save(j.gate.work, everything) }

func (j joint) Commit(events []*broker.Event, write tenure.Write) error {
	if err := j.writing.Acquire(j.gate.work, 1); err != nil {
		return context.Cause(j.gate.work)
	}
	defer j.writing.Release(1)
	ctx, cancel := context.WithTimeout(j.gate.work, j.Timings.Commit())
	defer cancel()

	from, to, fresh := j.step(events)
	if !fresh {
		return j.abandon(errors.New("the handler was given an event that is already committed"))
	}
	etag, err := write(ctx, j.Group.Move(from, to))
	switch {
	case err == nil:
		to.Version = records.Version{ETag: etag}
		j.mu.Lock()
		defer j.mu.Unlock()
		j.stored, j.failure = stored{Checkpoint: to, under: j.buffer.place().starts}, nil
	case errors.Is(err, tenure.ErrMoved):
		if found, readErr := j.Group.Checkpoint(ctx, j.Partition); readErr == nil && found.Epoch > j.Epoch {
			return j.gate.lose("the checkpoint has a higher epoch")
		}
		return j.abandon(err)
	case errors.Is(err, tenure.ErrInDoubt), errors.Is(err, tenure.ErrRefused):
		return j.abandon(err)
	}
	return err
}

// step returns the stored checkpoint, and the one that a mark after events would make of
// it. It reports whether they all lie beyond the stored one.
func (j joint) step(events []*broker.Event) (from, to records.Checkpoint, fresh bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	p, last := j.buffer.place(), events[len(events)-1]
	if p.marked = positionOf(last); last.EnqueuedTime != nil {
		p.enqueued = records.Enqueued{Sequence: last.SequenceNumber, Time: *last.EnqueuedTime}
	}
	to, fresh = j.stored.due(p, events[0].SequenceNumber, false)
	return j.stored.Checkpoint, to, fresh
}

// evictFormer goes on without the right to end a transaction: the handler warns of that.
func (c *checkpointer) evictFormer(ctx context.Context) error {
	if c.Evict == nil {
		return nil
	}
	err := c.Evict(ctx, c.Group.CheckpointName(c.Partition), c.Epoch)
	if errors.Is(err, checkpointstore.ErrAccessDenied) {
		return nil
	}
	return err
}

// commits reports whether the tenure's handler commits with the checkpoint.
func (p place) commits() bool { return p.handler != nil && p.handler.Commits }

// explains reports whether found can be the tenure's latest write, or a save of its
// mark whose reply was lost.
func (c *checkpointer) explains(found records.Checkpoint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.buffer.place()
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
