package tenure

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
	// errEarlierHub ends a tenure, and checkResumable then keeps the next one from starting.
	errEarlierHub = fmt.Errorf("%w: an earlier hub than the checkpoint's answers", ErrClosed)
)

// probe asks the broker where the partition ends.
func (l *linker) probe(ctx context.Context) (broker.Partition, error) {
	end, err := l.Broker.Partition(ctx, l.Partition)
	if err == nil {
		l.buffer.update(func(at *cursor) { at.noteEnd(end, time.Now()) })
	}
	return end, err
}

// checkResumable returns an error if resuming from checkpoint could skip events. That is a
// CheckpointError unless waiting may help.
func (l *linker) checkResumable(ctx context.Context, checkpoint records.Checkpoint, hub broker.Hub) error {
	previous, created := l.previousRefusal(), checkpoint.Created()
	switch {
	case checkpoint.Unreadable != nil:
		return l.refusal(ErrBadCheckpoint, checkpoint.Unreadable.Error())
	case !hub.GeoReplicated && !hub.Created.IsZero() && hub.Created.Before(created):
		return fmt.Errorf("%w: its checkpoint is from a hub created at %s, later than the one that answers (%s); if that lasts, choose a position with `baton reset --live`",
			errNotYet, created.UTC(), hub.Created.UTC())
	case checkpoint.Position == records.Beginning:
		return nil
	case hub.Replaces(created):
		return l.recreated(created, hub)
	case hub.Postdates(checkpoint):
		return l.refusal(ErrHubRecreated, fmt.Sprintf("it was written at %s, and this hub was created at %s", checkpoint.Modified.UTC(), hub.Created.UTC()))
	case previous != nil && l.Resume == nil && checkpoint.Position == l.Previous.Checkpoint.Position:
		// A partition that has since grown past the position would hide the fault.
		return previous
	case !checkpoint.Exists():
		end, err := l.probe(ctx)
		if err == nil && checkpoint.SequenceNumber > end.Last {
			err = fmt.Errorf("%w: the start is sequence number %d, but the next event will be %d", errNotYet, checkpoint.SequenceNumber+1, end.Last+1)
		}
		return err
	case hub.GeoReplicated && checkpoint.Offset != "":
		return nil // a failover may have cut the log, and the offset says where to go on
	case created.IsZero():
		return l.checkWithinEnd(ctx, checkpoint.SequenceNumber)
	}
	return nil
}

func (l *linker) checkWithinEnd(ctx context.Context, sequence int64) error {
	end, err := l.probe(ctx)
	if err != nil || sequence <= end.Last {
		return err
	}
	return l.refusal(ErrHubRecreated, fmt.Sprintf("the position is sequence number %d, but the partition ends at %d", sequence, end.Last))
}

func (l *linker) recreated(created time.Time, hub broker.Hub) error {
	return l.refusal(ErrHubRecreated, fmt.Sprintf("it is from a hub created at %s, and this one was created at %s", created.UTC(), hub.Created.UTC()))
}

// askHub checks that the hub is still the checkpoint's. A position means nothing
// in a recreated hub, and a link would not say so. Where the broker does not
// answer, the last known description will do until it does.
func (l *linker) askHub(ctx context.Context) (broker.Hub, error) {
	hub, err := l.Broker.Hub(ctx)
	return hub, l.followHub(hub, err == nil)
}

// followHub keeps the creation time that the checkpoint is saved with. There is
// none while the hub is geo-replicated, and only a fresh description gives one.
func (l *linker) followHub(hub broker.Hub, fresh bool) (err error) {
	l.buffer.update(func(at *cursor) {
		switch {
		case hub.GeoReplicated:
			at.created = time.Time{}
		case hub.Replaces(at.created):
			err = l.recreated(at.created, hub)
		case fresh && hub.Created.Before(at.created):
			err = errEarlierHub
		case fresh && at.created.IsZero():
			at.created = hub.Created
		}
	})
	return err
}
