package tenure

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
)

// pinners bounds the partitions being pinned at once.
const pinners = 16

var errNotPinned = errors.New(`the start "latest" is not saved yet`)

// pins is the progress of pinning: of turning "latest" into a saved position, so that a
// crash or a reconnect cannot move the start.
type pins struct {
	running *semaphore.Weighted
	rounds  atomic.Int64 // completed
	done    atomic.Bool  // a round has succeeded
	lastErr error        // of the latest round; guarded by running
}

func isLatest(start place.Place) bool { return start.Kind == place.Latest }

// StartOf returns where a partition is read from if it has no checkpoint.
func (s *Source) StartOf(partition string) place.Place {
	if start, set := s.PartitionStarts[partition]; set {
		return start
	}
	return s.Start
}

// checkpointAt is a start as a checkpoint. For "latest" that is the oldest event, until it is pinned.
func checkpointAt(partition string, start place.Place) records.Checkpoint {
	c := records.Checkpoint{Partition: partition, Position: records.Position{SequenceNumber: start.Sequence - 1}, StartTime: start.Time, Pinned: start.Sequence}
	if start.Kind == place.AtTime {
		c.Pinned = records.Unpinned
	}
	return c
}

// ensurePinned returns nil once every start of "latest" is saved. Until then no partition
// may be read, not even one whose own is: a producer that sees the service at work
// could send to a partition whose end is yet to be taken.
func (s *Source) ensurePinned(ctx context.Context) error {
	if s.pins.done.Load() || !isLatest(s.Start) && !slices.ContainsFunc(slices.Collect(maps.Values(s.PartitionStarts)), isLatest) {
		return nil
	}
	if err := s.pinRound(ctx); err != nil {
		return errors.Join(errNotPinned, err)
	}
	s.pins.done.Store(true)
	return nil
}

// pinRound runs pinAll. Tenures that begin together share one run.
func (s *Source) pinRound(ctx context.Context) error {
	seen := s.pins.rounds.Load()
	if err := s.pins.running.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.pins.running.Release(1)
	if s.pins.rounds.Load() == seen {
		if s.pins.lastErr = s.pinAll(ctx); ctx.Err() == nil {
			s.pins.rounds.Add(1)
		}
	}
	return s.pins.lastErr
}

// firstCheckpoint returns the checkpoint to fence where the partition had none.
func (s *Source) firstCheckpoint(ctx context.Context, partition string) (records.Checkpoint, error) {
	// With a default of latest, every first checkpoint goes through pinAll, whose
	// order matters.
	if start := s.StartOf(partition); !isLatest(start) && !isLatest(s.Start) {
		if vanished, known := s.recall(partition); known {
			return vanished, nil
		}
		return checkpointAt(partition, start), nil
	}
	pinErr := s.pinRound(ctx)
	checkpoint, err := s.group.Checkpoint(ctx, partition)
	if err == nil && !checkpoint.Exists() {
		err = errors.Join(errNotPinned, pinErr)
	}
	return checkpoint, err
}

// pinAll turns "latest" into a saved position wherever a checkpoint is missing.
//
// The highest checkpoint marks how many partitions the hub had when the group
// first started: any above it were added later, and have only new events. So a
// new group pins its highest partition first, and added partitions are pinned from
// the lowest up. Whichever instance stops midway, the rule stays true.
//
// An official processor saves nothing for a quiet partition, so a group that has only
// its checkpoints counts as new. Otherwise such a partition's whole history would be read.
func (s *Source) pinAll(ctx context.Context) error {
	snapshot, err := s.group.List(ctx)
	if err != nil {
		return err
	}
	hub, _ := s.Broker.Known()
	highest, started := -1, false
	for i, id := range hub.Partitions {
		c := snapshot.Checkpoints[id]
		if s.known.note(c); c.Exists() {
			highest, started = i, started || c.Epoch != 0 || c.Pinned != 0 || c.FromZero
		}
	}
	if !started {
		highest = len(hub.Partitions) - 1
		if err := s.pin(ctx, hub, hub.Partitions[highest], false); err != nil {
			return err
		}
	}

	var writes errgroup.Group
	writes.SetLimit(pinners)
	writes.Go(func() error {
		for _, id := range hub.Partitions[highest+1:] {
			if err := s.pin(ctx, hub, id, true); err != nil {
				return err
			}
		}
		return nil
	})
	// In random order, instances that start together share the work.
	older := slices.Clone(hub.Partitions[:highest])
	rand.Shuffle(len(older), func(i, j int) { older[i], older[j] = older[j], older[i] })
	for _, id := range older {
		if !snapshot.Checkpoints[id].Exists() {
			writes.Go(func() error { return s.pin(ctx, hub, id, false) })
		}
	}
	return writes.Wait()
}

// pin creates a partition's first checkpoint, unless another instance has.
func (s *Source) pin(ctx context.Context, hub broker.Hub, partition string, added bool) error {
	stored, err := s.group.Checkpoint(ctx, partition)
	if err == nil && !stored.Exists() {
		stored, err = s.create(ctx, hub, partition, added)
	}
	if err == nil {
		s.known.note(stored)
	}
	return err
}

// create returns what the store then has, whichever instance wrote it.
func (s *Source) create(ctx context.Context, hub broker.Hub, partition string, added bool) (records.Checkpoint, error) {
	checkpoint, known := s.recall(partition)
	if !known {
		_, explicit := s.PartitionStarts[partition]
		start := s.StartOf(partition)
		checkpoint = checkpointAt(partition, start)
		checkpoint.FromZero = isLatest(start)
		// Once all were pinned, one that is not known was added, even if the store is empty again.
		if isLatest(start) && (explicit || !added && !s.pins.done.Load()) {
			end, err := s.Broker.Partition(ctx, partition)
			if err != nil {
				return checkpoint, err
			}
			checkpoint.Position, checkpoint.HubCreated, checkpoint.Pinned = end.End(), hub.Created, end.Last+1
		}
	}
	checkpoint, written, err := s.group.PutCheckpoint(ctx, checkpoint)
	if err == nil && !written {
		return s.group.Checkpoint(ctx, partition)
	}
	return checkpoint, err
}
