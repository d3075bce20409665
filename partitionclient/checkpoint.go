package partitionclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// conflictRounds bounds how often one save is repeated after a conflict.
const conflictRounds = 5

var errContended = errors.New("another writer keeps changing the checkpoint")

// fence stamps the tenure's epoch on the checkpoint and returns what it wrote.
// Every write is conditional, so from then on a former owner's write fails, and
// the position in this one is the last word on where to start.
func (c *Client) fence(ctx context.Context, hub broker.Hub) (records.Checkpoint, error) {
	for range conflictRounds {
		checkpoint, err := c.config.Group.Checkpoint(ctx, c.config.Partition)
		if err == nil && !checkpoint.Exists() {
			checkpoint, err = c.config.Start(ctx, c.config.Partition)
		}
		if err != nil {
			return records.Checkpoint{}, err
		}
		if checkpoint.Epoch > c.config.Epoch {
			return records.Checkpoint{}, c.lose("the checkpoint has a higher epoch")
		}
		c.setStored(checkpoint)

		err = c.vet(ctx, checkpoint, hub)
		if errors.Is(err, ErrHubRecreated) && c.config.RestartRecreated {
			c.log.Warn("the checkpoint is not from this event hub; restarting from the earliest event")
			checkpoint, err = records.Checkpoint{Version: checkpoint.Version, Partition: checkpoint.Partition, Position: records.Beginning}, nil
		}
		if err != nil {
			return records.Checkpoint{}, err
		}
		if checkpoint.Epoch == c.config.Epoch {
			return checkpoint, nil // an earlier attempt landed
		}
		if checkpoint.Epoch = c.config.Epoch; hub.GeoReplicated {
			checkpoint.HubCreated = time.Time{}
		} else {
			checkpoint.HubCreated = cmp.Or(hub.Created, checkpoint.Created())
		}
		checkpoint, written, err := c.config.Group.PutCheckpoint(ctx, checkpoint)
		if err != nil {
			return records.Checkpoint{}, err
		}
		if written {
			c.setStored(checkpoint)
			return checkpoint, nil
		}
	}
	return records.Checkpoint{}, errContended
}

func (c *Client) refusal(cause error, detail string) *CheckpointError {
	return &CheckpointError{Partition: c.config.Partition, Cause: cause, detail: detail}
}

func (c *Client) setStored(checkpoint records.Checkpoint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.superseded = c.superseded && checkpoint.Position == c.stored.Position && checkpoint.Position != c.terminus.marked
	c.stored = checkpoint
}

// markUnsaved reports whether this tenure has a mark that the checkpoint does not
// cover. The caller holds c.mu.
func (c *Client) markUnsaved() bool {
	t := &c.terminus
	return t.marked != t.start && !c.covers(t.marked.SequenceNumber)
}

func (c *Client) covers(sequence int64) bool {
	if c.superseded {
		return sequence <= c.terminus.start.SequenceNumber
	}
	return sequence <= c.stored.SequenceNumber
}

// due returns the checkpoint to write, and whether it is needed to cover a
// sequence number. A checkpoint only ever moves to a mark.
func (c *Client) due(sequence int64) (records.Checkpoint, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.stored
	next.HubCreated, next.Unused = c.created, c.health.unused
	if c.markUnsaved() {
		next.Position = c.terminus.marked
		return next, !c.covers(sequence)
	}
	if next.Epoch != c.config.Epoch || c.live.Err() != nil || sequence != everything {
		return next, false
	}
	// Some official SDKs cannot resume by sequence number, so fill in the offset
	// of a partition that is idle at such a checkpoint.
	if next.Offset == "" && next.SequenceNumber == c.health.end.Last {
		next.Offset = c.health.end.End().Offset
	}
	at := next.SequenceNumber
	return next, next.Offset != c.stored.Offset || !next.HubCreated.Equal(c.stored.HubCreated) || next.Unused.Past(at) != c.stored.Unused.Past(at)
}

// save stores the mark, unless the checkpoint already covers sequence.
func (c *Client) save(ctx context.Context, sequence int64) error {
	if _, due := c.due(sequence); !due {
		return nil
	}
	err := c.writing.Take(ctx)
	if err == nil {
		err = c.write(ctx, sequence)
		c.writing.Yield()
		if ctx.Err() == nil {
			c.noteSave(err)
		}
	}
	if err != nil {
		return c.notSaved(err)
	}
	return nil
}

func (c *Client) notSaved(cause error) error {
	return fmt.Errorf("partition %s: checkpoint not saved: %w", c.config.Partition, cause)
}

func (c *Client) write(ctx context.Context, sequence int64) error {
	// A write in flight must not hold up the end of the tenure.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.owned, cancel)()

	restamp := false
	for range conflictRounds {
		next, due := c.due(sequence)
		if !due && !restamp {
			return nil
		}
		if c.owned.Err() != nil {
			return context.Cause(c.owned)
		}
		next.Epoch = c.config.Epoch
		next, written, err := c.config.Group.PutCheckpoint(ctx, next)
		if written {
			c.setStored(next)
			return nil
		}
		if err == nil {
			restamp, err = c.reconcile(ctx)
		}
		if err != nil {
			if c.owned.Err() != nil {
				return context.Cause(c.owned)
			}
			return err
		}
	}
	return errContended
}

// reconcile reads the checkpoint after a conflict, and reports whether it has
// lost this tenure's stamp.
func (c *Client) reconcile(ctx context.Context) (bool, error) {
	found, err := c.config.Group.Checkpoint(ctx, c.config.Partition)
	if err != nil {
		return false, err
	}
	if found.Epoch > c.config.Epoch {
		return false, c.lose("the checkpoint has a higher epoch")
	}
	// The same epoch is a write of ours whose reply was lost. Any other is an
	// official processor's, or the record was deleted.
	erased := found.Epoch != c.config.Epoch
	if erased {
		if err := c.confirm(ctx); err != nil {
			return false, err
		}
		c.log.Warn("another writer changed the checkpoint; keeping the later position", zap.Int64("found", found.SequenceNumber))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored.Version = found.Version
	if found.SequenceNumber > c.stored.SequenceNumber || !erased && found.Position != c.stored.Position {
		c.stored.Position, c.superseded = found.Position, false
	}
	if !erased {
		c.stored.HubCreated, c.stored.Unused = found.HubCreated, found.Unused
	}
	return erased, nil
}
