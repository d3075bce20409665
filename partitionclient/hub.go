package partitionclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

var (
	// errNotYet is a start that no instance could make now.
	errNotYet = errors.New("the partition cannot be read yet")
	// errEarlierHub ends a tenure, and vet then holds the next one.
	errEarlierHub = fmt.Errorf("%w: an earlier hub than the checkpoint's answers", ErrClosed)
)

// vet returns an error if resuming from checkpoint could skip events. That is a
// CheckpointError unless waiting may help.
func (c *Client) vet(ctx context.Context, checkpoint records.Checkpoint, hub broker.Hub) error {
	previous, refused := errors.AsType[*CheckpointError](c.config.Previous.Reason)
	created := checkpoint.Created()
	switch {
	case checkpoint.Unreadable != nil:
		return c.refusal(ErrBadCheckpoint, checkpoint.Unreadable.Error())
	case !hub.GeoReplicated && !hub.Created.IsZero() && hub.Created.Before(created):
		return fmt.Errorf("%w: its checkpoint is from a hub created at %s, later than the one that answers (%s); if that lasts, choose a position with `baton reset`",
			errNotYet, created.UTC(), hub.Created.UTC())
	case checkpoint.Position == records.Beginning:
		return nil
	case hub.Replaces(created):
		return c.recreated(created, hub)
	case refused && c.config.Resume == nil && checkpoint.Position == c.config.Previous.Checkpoint:
		// A partition that has since grown past the position would hide the fault.
		return previous
	case !checkpoint.Exists():
		end, err := c.probe(ctx)
		if err == nil && checkpoint.SequenceNumber > end.Last {
			err = fmt.Errorf("%w: the start is sequence number %d, but the next event will be %d", errNotYet, checkpoint.SequenceNumber+1, end.Last+1)
		}
		return err
	case hub.GeoReplicated && checkpoint.Offset != "":
		return nil // a failover may have cut the log, and the offset says where to go on
	case created.IsZero():
		return c.checkWithinEnd(ctx, checkpoint.SequenceNumber)
	}
	return nil
}

func (c *Client) checkWithinEnd(ctx context.Context, sequence int64) error {
	end, err := c.probe(ctx)
	if err != nil || sequence <= end.Last {
		return err
	}
	return c.refusal(ErrHubRecreated, fmt.Sprintf("the position is sequence number %d, but the partition ends at %d", sequence, end.Last))
}

func (c *Client) recreated(created time.Time, hub broker.Hub) error {
	return c.refusal(ErrHubRecreated, fmt.Sprintf("it is from a hub created at %s, and this one was created at %s", created.UTC(), hub.Created.UTC()))
}

// askHub checks that the hub is still the checkpoint's. A position means nothing
// in a recreated hub, and a link would not say so. Where the broker does not
// answer, the last known description will do until it does.
func (c *Client) askHub(ctx context.Context) (broker.Hub, error) {
	hub, err := c.config.Broker.Hub(ctx)
	return hub, c.followHub(hub, err == nil)
}

// followHub keeps the creation time that the checkpoint is saved with. There is
// none while the hub is geo-replicated, and only a fresh description gives one.
func (c *Client) followHub(hub broker.Hub, fresh bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case hub.GeoReplicated:
		c.created = time.Time{}
	case hub.Replaces(c.created):
		return c.recreated(c.created, hub)
	case fresh && hub.Created.Before(c.created):
		return errEarlierHub
	case fresh && c.created.IsZero():
		c.created = hub.Created
	}
	return nil
}
