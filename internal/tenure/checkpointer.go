package tenure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// conflictRounds bounds how often one save is repeated after a conflict.
const conflictRounds = 5

var errContended = errors.New("another writer keeps changing the checkpoint")

// everything is a sequence number that no checkpoint covers.
const everything = math.MaxInt64

// checkpointer makes every write of the checkpoint that says what this tenure has finished. Other
// writers only create a missing one, undo a lost one's restart or count expired events, each by
// compare-and-swap, and never move it past an event.
type checkpointer struct {
	*env
	gate    *gate
	buffer  *buffer
	writing *semaphore.Weighted // one write at a time

	mu      sync.Mutex
	stored  stored
	failure error // of the latest save
}

// stored is the checkpoint as last seen.
type stored struct {
	records.Checkpoint
	// under is the value of positions.starts when this position last was the tenure's own. It
	// differs once the tenure has moved its start back, as a ResumeSource or a failover can.
	under int
}

// covers reports whether a sequence number needs no write. A position that the tenure
// started before covers nothing, so the first mark replaces it.
func (s stored) covers(p positions, sequence int64) bool {
	return sequence <= s.SequenceNumber && (s.under == p.starts || sequence <= p.start.SequenceNumber)
}

func (s stored) lacksMark(p positions) bool {
	return p.marked != p.start && !s.covers(p, p.marked.SequenceNumber)
}

// due returns the checkpoint to write, and whether it is needed to cover a sequence
// number or, with tidy, to correct its details. A checkpoint only ever moves to a mark.
func (s stored) due(p positions, sequence int64, tidy bool) (records.Checkpoint, bool) {
	next := s.Checkpoint
	next.HubCreated, next.Unused, next.Missed = p.created, p.unused, p.missed
	if s.lacksMark(p) {
		next.Position = p.marked
		if next.Enqueued = p.enqueued; next.Pinned == records.Unpinned {
			next.Pinned = p.firstInTime
		}
		return next, !s.covers(p, sequence)
	}
	if !tidy {
		return next, false
	}
	// Without this, events that expire before the group's first is read would go unreported.
	next.FromZero = s.FromZero || p.fromZero && s.Position == records.Beginning
	// Some official SDKs cannot resume by sequence number, so fill in the offset
	// of a partition that is idle at such a checkpoint.
	at := next.SequenceNumber
	if next.Offset == "" && at == p.end.Last {
		next.Offset = p.end.End().Offset
	}
	// Once geo-replication ends, only its time shows that a number still names the same event.
	undated := next.Replicated() && next.Position == p.end.End() && next.Enqueued.Of(at).IsZero() && !p.end.LastEnqueued.IsZero()
	if undated {
		next.Enqueued = records.Enqueued{Sequence: at, Time: p.end.LastEnqueued}
	}
	return next, undated || next.FromZero != s.FromZero || next.Offset != s.Offset || !next.HubCreated.Equal(s.HubCreated) || next.Unused.Past(at) != s.Unused.Past(at)
}

// fence stamps the tenure's epoch on the checkpoint and returns what it wrote.
// Every write is conditional, so from then on a former owner's write fails, and
// the position in this one is the last word on where to start.
func (c *checkpointer) fence(ctx context.Context, hub broker.Hub, checkResumable func(context.Context, records.Checkpoint, broker.Hub) error) (records.Checkpoint, error) {
	for range conflictRounds {
		checkpoint, err := c.group.Checkpoint(ctx, c.Partition)
		if err == nil && !checkpoint.Exists() {
			checkpoint, err = c.firstCheckpoint(ctx, c.Partition)
		}
		if err != nil {
			return records.Checkpoint{}, err
		}
		if checkpoint.Epoch > c.Epoch {
			return records.Checkpoint{}, c.gate.lose("the checkpoint has a higher epoch")
		}
		c.setStored(checkpoint, noMark)

		err = checkResumable(ctx, checkpoint, hub)
		if errors.Is(err, ErrHubRecreated) && c.RestartRecreated {
			c.Log.Warn("the checkpoint is not from this event hub; restarting from the earliest event")
			checkpoint, err = records.Checkpoint{Version: checkpoint.Version, Partition: checkpoint.Partition, Position: records.Beginning}, nil
		}
		if err != nil || checkpoint.Epoch == c.Epoch { // an earlier attempt may have landed
			return checkpoint, err
		}
		if checkpoint.Epoch, checkpoint.Use = c.Epoch, c.use(); hub.GeoReplicated {
			checkpoint.HubCreated = time.Time{}
		} else {
			checkpoint.HubCreated = cmp.Or(hub.Created, checkpoint.Created())
		}
		checkpoint, written, err := c.group.PutCheckpoint(ctx, checkpoint)
		if written {
			c.setStored(checkpoint, noMark)
		}
		if written || err != nil {
			return checkpoint, err
		}
	}
	return records.Checkpoint{}, errContended
}

// use is what the checkpoint means to this processor, for an operator's command to read.
func (c *checkpointer) use() records.Use {
	switch {
	case c.Committer != nil:
		return records.Transactional
	case c.Resume != nil:
		return records.Advisory
	}
	return ""
}

// setStored takes the checkpoint, and the mark that the tenure is about to have.
func (c *checkpointer) setStored(checkpoint records.Checkpoint, next mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.buffer.positions()
	if p.raise(next); checkpoint.Position != c.stored.Position || checkpoint.Position == p.marked {
		c.stored.under = p.starts
	}
	c.stored.Checkpoint = checkpoint
}

// status returns the stored checkpoint, and the latest save's error.
func (c *checkpointer) status() (records.Checkpoint, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored.Checkpoint, c.failure
}

// goal is what a save must achieve.
type goal struct {
	// sequence is what the checkpoint must cover.
	sequence int64
	// mark is written in place of the tenure's, if it is later.
	mark mark
}

func (c *checkpointer) due(g goal) (records.Checkpoint, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tidy := g.sequence == everything && c.stored.Epoch == c.Epoch && c.gate.live.Err() == nil
	p := c.buffer.positions()
	p.raise(g.mark)
	next, due := c.stored.due(p, g.sequence, tidy)
	// A failed UpdateCheckpoint leaves nothing due, and only a write can show that the fault is over.
	return next, due || tidy && c.failure != nil
}

// save stores the mark, unless the checkpoint already covers sequence.
func (c *checkpointer) save(ctx context.Context, sequence int64) error {
	return c.reach(ctx, goal{sequence: sequence, mark: noMark})
}

func (c *checkpointer) reach(ctx context.Context, g goal) error {
	if _, due := c.due(g); !due {
		return nil
	}
	if err := c.writing.Acquire(ctx, 1); err != nil { // as it does for a ctx that has ended
		return c.notSaved(cmp.Or(context.Cause(c.gate.owned), err)) // ctx may have ended for that reason
	}
	unanswered, err := c.write(ctx, g)
	c.writing.Release(1)
	if ctx.Err() == nil {
		c.noteSave(err)
	}
	switch {
	case err == nil:
		return nil
	case unanswered:
		return c.notSaved(fmt.Errorf("%w (unless the write landed and its reply was lost)", err))
	}
	return c.notSaved(err)
}

func (c *checkpointer) noteSave(err error) {
	c.mu.Lock()
	c.failure = err
	c.mu.Unlock()
	if err != nil {
		if c.report(err); !errors.Is(err, ErrDisconnected) {
			c.warn("could not save the checkpoint; retrying", err)
		}
	}
}

// awaitWrites proves, once the right to write has ended, that no write is in flight or will begin.
func (c *checkpointer) awaitWrites() {
	_ = c.writing.Acquire(context.Background(), 1) // cannot fail
	c.writing.Release(1)
}

// write also reports whether it failed without learning what became of a request.
func (c *checkpointer) write(ctx context.Context, g goal) (unanswered bool, err error) {
	// A write in flight must not delay the end of the tenure.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.gate.owned, cancel)()

	restamp := false
	for range conflictRounds {
		next, due := c.due(g)
		if !due && !restamp {
			return false, nil
		}
		if c.gate.owned.Err() != nil {
			return false, context.Cause(c.gate.owned)
		}
		next.Epoch = c.Epoch
		next, written, err := c.group.PutCheckpoint(ctx, next)
		if written {
			c.setStored(next, g.mark)
			c.buffer.update(func(at *cursor) { at.ledger.saved = min(next.SequenceNumber, at.marked.SequenceNumber) })
			return false, nil
		}
		if err == nil {
			restamp, err = c.reconcile(ctx)
		}
		if err != nil {
			return true, cmp.Or(context.Cause(c.gate.owned), err)
		}
	}
	return false, errContended
}

// reconcile reads the checkpoint after a conflict, and reports whether it has
// lost this tenure's stamp.
func (c *checkpointer) reconcile(ctx context.Context) (bool, error) {
	found, err := c.group.Checkpoint(ctx, c.Partition)
	if err != nil {
		return false, err
	}
	if found.Epoch > c.Epoch {
		return false, c.gate.lose("the checkpoint has a higher epoch")
	}
	if c.Committer != nil && !c.explains(found) {
		return false, c.abandon(ErrMoved)
	}
	// The same epoch is a write of ours whose reply was lost. Any other is an
	// official processor's, or the record was deleted.
	erased := found.Epoch != c.Epoch
	if erased {
		if err := c.gate.confirm(ctx); err != nil {
			return false, err
		}
		c.Log.Warn("another writer changed the checkpoint; keeping the later position", zap.Int64("found", found.SequenceNumber))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored.Version = found.Version
	if found.SequenceNumber > c.stored.SequenceNumber || !erased && found.Position != c.stored.Position {
		c.stored.Position, c.stored.under = found.Position, c.buffer.positions().starts
	}
	if !erased {
		c.stored.HubCreated, c.stored.Unused = found.HubCreated, found.Unused
	}
	return erased, nil
}
