package processor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// StartPosition says where to read a partition that has no checkpoint. The zero
// value is [Earliest].
type StartPosition struct {
	latest   bool
	time     time.Time
	sequence int64
	err      error
}

// Earliest starts at the oldest retained event.
func Earliest() StartPosition { return StartPosition{} }

// Latest starts after the events that exist when the consumer group first starts.
// That place is saved for every partition before any is read, so nothing sent
// later is skipped. As Options.Start, it reads a partition added later from its
// first event.
func Latest() StartPosition { return StartPosition{latest: true} }

// AtTime starts at the first event enqueued at or after t.
func AtTime(t time.Time) StartPosition {
	if t.Unix() <= 0 || t.Year() > 9999 {
		return StartPosition{err: fmt.Errorf("the start time %s is out of range; for the oldest event, start at the earliest", t.Format(time.RFC3339))}
	}
	return StartPosition{time: t}
}

// AtSequence starts at the event with sequence number n.
func AtSequence(n int64) StartPosition {
	if n < 0 {
		return StartPosition{err: fmt.Errorf("the start sequence number must not be negative, but is %d", n)}
	}
	return StartPosition{sequence: n}
}

// checkpoint is the start as a checkpoint. For Latest that is only the fallback.
func (s StartPosition) checkpoint(partition string) records.Checkpoint {
	c := records.Checkpoint{Partition: partition, Position: records.Position{SequenceNumber: s.sequence - 1}, StartTime: s.time, Pinned: s.sequence}
	if !s.time.IsZero() {
		c.Pinned = records.Unpinned
	}
	return c
}

// pinners bounds the partitions being pinned at once.
const pinners = 16

var errNotPinned = errors.New(`the start "latest" is not saved yet`)

// starter gives a first checkpoint to partitions that have none.
type starter struct {
	options *Options
	group   *records.Group
	broker  *broker.Monitor
	known   *knownCheckpoints
	commits bool // the handler commits with the checkpoint
	log     *zap.Logger
	pinning *semaphore.Weighted
	rounds  atomic.Int64 // completed rounds of pinning
	pinned  atomic.Bool  // a round has succeeded
	lastErr error        // of the latest round; guarded by pinning
}

// prepare returns nil once every start of "latest" is saved. Until then no partition
// may be read, not even one whose own is: a producer that sees the service at work
// could send to a partition whose end is yet to be taken.
func (s *starter) prepare(ctx context.Context) error {
	latest := s.options.Start.latest
	for _, start := range s.options.PartitionStarts {
		latest = latest || start.latest
	}
	if !latest || s.pinned.Load() {
		return nil
	}
	if err := s.round(ctx); err != nil {
		return errors.Join(errNotPinned, err)
	}
	s.pinned.Store(true)
	return nil
}

// round runs pinAll. Tenures that begin together share one run.
func (s *starter) round(ctx context.Context) error {
	seen := s.rounds.Load()
	if err := s.pinning.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.pinning.Release(1)
	if s.rounds.Load() == seen {
		if s.lastErr = s.pinAll(ctx); ctx.Err() == nil {
			s.rounds.Add(1)
		}
	}
	return s.lastErr
}

// start returns the checkpoint to fence where the partition had none.
func (s *starter) start(ctx context.Context, partition string) (records.Checkpoint, error) {
	// With a default of latest, every first checkpoint goes through pinAll, whose
	// order matters.
	if position, _ := s.position(partition); !position.latest && !s.options.Start.latest {
		if vanished, known := s.recall(partition); known {
			return vanished, nil
		}
		return position.checkpoint(partition), nil
	}
	pinErr := s.round(ctx)
	checkpoint, err := s.group.Checkpoint(ctx, partition)
	if err == nil && !checkpoint.Exists() {
		err = errors.Join(errNotPinned, pinErr)
	}
	return checkpoint, err
}

// recall returns what to put in the place of a checkpoint that the store has lost.
func (s *starter) recall(partition string) (records.Checkpoint, bool) {
	checkpoint, seen := s.known.of(partition)
	if hub, _ := s.broker.Known(); !seen || hub.Postdates(checkpoint) {
		return records.Checkpoint{}, false
	}
	remedy := "putting back the position that this instance knew"
	if s.commits {
		// A database that has lost the checkpoint has lost every commit that came with it.
		remedy = "putting back the group's start, so every event since is applied again: if your tables still have them, stop the workers and restore those"
		if pinned := checkpoint.Pinned; pinned > 0 {
			checkpoint.Position = records.Position{SequenceNumber: pinned - 1}
		} else if pinned != records.Unpinned {
			position, _ := s.position(partition)
			checkpoint = position.checkpoint(partition)
		}
	}
	checkpoint.Version, checkpoint.Epoch = records.Version{}, 0
	s.log.Warn("the checkpoint has vanished from the store; "+remedy, zap.String("partition", partition), zap.Int64("sequence", checkpoint.SequenceNumber))
	return checkpoint, true
}

func (s *starter) position(partition string) (position StartPosition, explicit bool) {
	if position, explicit = s.options.PartitionStarts[partition]; explicit {
		return position, true
	}
	return s.options.Start, false
}

// pinAll turns "latest" into a saved position wherever a checkpoint is missing.
//
// The highest checkpoint marks how many partitions the hub had when the group
// first started: any above it were added later, and have only new events. So a
// new group pins its highest partition first, and added partitions are pinned from
// the lowest up. Whichever instance stops midway, the rule stays true.
func (s *starter) pinAll(ctx context.Context) error {
	snapshot, err := s.group.List(ctx)
	if err != nil {
		return err
	}
	hub, _ := s.broker.Known()
	highest := -1
	for i, id := range hub.Partitions {
		if s.known.note(snapshot.Checkpoints[id]); snapshot.Checkpoints[id].Exists() {
			highest = i
		}
	}
	if highest < 0 {
		highest = len(hub.Partitions) - 1
		if err := s.pin(ctx, hub, hub.Partitions[highest], false); err != nil {
			return err
		}
	}

	var pins errgroup.Group
	pins.SetLimit(pinners)
	pins.Go(func() error {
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
			pins.Go(func() error { return s.pin(ctx, hub, id, false) })
		}
	}
	return pins.Wait()
}

// pin creates a partition's first checkpoint, unless another instance has.
func (s *starter) pin(ctx context.Context, hub broker.Hub, partition string, added bool) error {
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
func (s *starter) create(ctx context.Context, hub broker.Hub, partition string, added bool) (records.Checkpoint, error) {
	checkpoint, known := s.recall(partition)
	if !known {
		position, explicit := s.position(partition)
		checkpoint = position.checkpoint(partition)
		checkpoint.FromZero = position.latest
		// Once all were pinned, one that is not known was added, even if the store is empty again.
		if position.latest && (explicit || !added && !s.pinned.Load()) {
			end, err := s.broker.Partition(ctx, partition)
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
