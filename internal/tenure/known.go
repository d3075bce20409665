package tenure

import (
	"cmp"
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
)

// knownCheckpoints remembers each partition's checkpoint for as long as the processor runs.
// A store can lose one, as when its container is deleted and made again. Starting anew
// would then skip events under Latest, and repeat them all under Earliest.
type knownCheckpoints struct {
	mu  sync.Mutex
	all map[string]records.Checkpoint
}

// skips reports whether c was started anew, beyond the position known. An instance that
// starts just after the store has lost its records does that.
func skips(c, known records.Checkpoint) bool {
	// Only a position with a sequence number, or the very beginning, can be compared.
	numbered := known.SequenceNumber >= 0 || known.Offset == "" && known.StartTime.IsZero()
	// A start by time whose first event is not yet known counts as beyond.
	beyond := c.Pinned > known.SequenceNumber+1 || c.Pinned == records.Unpinned && c.Epoch > known.Epoch
	return numbered && beyond && c.Pinned != known.Pinned
}

// note takes a checkpoint as it was read or written. Listings can be stale, so the order
// of calls does not say which is the latest. It reports false, and keeps what it knew, for
// one that skips events.
func (k *knownCheckpoints) note(c records.Checkpoint) (sound bool) {
	if !c.Exists() || c.Unreadable != nil {
		return true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	known, seen := k.all[c.Partition]
	if seen && skips(c, known) {
		return false
	}
	if !seen || cmp.Or(cmp.Compare(c.Epoch, known.Epoch), cmp.Compare(c.SequenceNumber, known.SequenceNumber)) >= 0 {
		k.all[c.Partition] = c
	}
	return true
}

func (k *knownCheckpoints) forget(partition string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.all, partition)
}

func (k *knownCheckpoints) of(partition string) (records.Checkpoint, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	known, seen := k.all[partition]
	return known, seen
}

// Review remembers the checkpoints of a listing, and undoes those that skip events.
func (s *Source) Review(ctx context.Context, checkpoints map[string]records.Checkpoint) {
	var undoing sync.WaitGroup
	defer undoing.Wait()
	for _, found := range checkpoints {
		if !s.known.note(found) {
			undoing.Go(func() { s.undoSkip(ctx, found) })
		}
	}
}

// undoSkip puts the known position back under a higher epoch. That fences whoever has begun
// to read from the later one, so the partition starts again. If the write fails, the next
// listing leads here again.
func (s *Source) undoSkip(ctx context.Context, found records.Checkpoint) {
	back, _ := s.known.of(found.Partition)
	log := s.Logger.With(zap.String("partition", found.Partition), zap.Int64("from", back.SequenceNumber+1))
	switch hub, _ := s.Broker.Known(); {
	case hub.Postdates(back):
	case found.Use == records.Transactional || s.Committer != nil:
		log.Error("the checkpoint was lost and started anew at a later event, which may have skipped events; going back would apply later ones twice, so that is left to `baton reset`")
	default:
		back.Version, back.Epoch = found.Version, found.Epoch+1
		if _, written, _ := s.group.PutCheckpoint(ctx, back); written {
			log.Warn("the checkpoint was lost and started anew at a later event; putting back the position that this instance knew")
		}
		return
	}
	s.known.forget(found.Partition)
}

// recall returns what to put in the place of a checkpoint that the store has lost.
func (s *Source) recall(partition string) (records.Checkpoint, bool) {
	checkpoint, seen := s.known.of(partition)
	if hub, _ := s.Broker.Known(); !seen || hub.Postdates(checkpoint) {
		return records.Checkpoint{}, false
	}
	remedy := "putting back the position that this instance knew"
	if s.Committer != nil {
		// A database that has lost the checkpoint has lost every commit that came with it.
		remedy = "putting back the group's start, so every event since is applied again: if your tables still have them, stop the workers and restore those"
		if pinned := checkpoint.Pinned; pinned > 0 {
			checkpoint.Position = records.Position{SequenceNumber: pinned - 1}
		} else if pinned != records.Unpinned {
			checkpoint = checkpointAt(partition, s.StartOf(partition))
		}
	}
	checkpoint.Version, checkpoint.Epoch = records.Version{}, 0
	s.Logger.Warn("the checkpoint has vanished from the store; "+remedy, zap.String("partition", partition), zap.Int64("sequence", checkpoint.SequenceNumber))
	return checkpoint, true
}
