package processor

import (
	"cmp"
	"sync"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/ownership"
)

// knownCheckpoints remembers each partition's checkpoint for as long as the processor runs.
// A store can lose one, as when its container is deleted and made again. Starting anew
// would then skip events under Latest, and repeat them all under Earliest.
type knownCheckpoints struct {
	shared[map[string]knownCheckpoint]
}

// knownCheckpoint has the first version that the processor saw, and the latest.
type knownCheckpoint struct{ first, latest records.Checkpoint }

// skippedBy reports whether c was started anew at Latest, beyond the position known. An
// instance that starts just after the store has lost its records does that.
func (k knownCheckpoint) skippedBy(c records.Checkpoint) bool {
	numbered := k.latest.SequenceNumber >= 0 || k.latest.Offset == ""
	return numbered && c.Pinned > k.latest.SequenceNumber+1 && c.Pinned != k.latest.Pinned
}

// note takes a checkpoint as it was read or written. Listings can be stale, so the order
// of calls does not say which is the latest. It reports false, and keeps what it knew, for
// one that skips events.
func (k *knownCheckpoints) note(c records.Checkpoint) (sound bool) {
	if sound = true; !c.Exists() || c.Unreadable != nil {
		return sound
	}
	k.post(func(all *map[string]knownCheckpoint) {
		known, seen := (*all)[c.Partition]
		if !seen {
			known.first = c
		} else if sound = !known.skippedBy(c); !sound || cmp.Or(cmp.Compare(c.Epoch, known.latest.Epoch), cmp.Compare(c.SequenceNumber, known.latest.SequenceNumber)) < 0 {
			return
		}
		known.latest = c
		(*all)[c.Partition] = known
	})
	return sound
}

func (k *knownCheckpoints) forget(partition string) {
	k.post(func(all *map[string]knownCheckpoint) { delete(*all, partition) })
}

func (k *knownCheckpoints) of(partition string) (known knownCheckpoint, seen bool) {
	k.post(func(all *map[string]knownCheckpoint) { known, seen = (*all)[partition] })
	return known, seen
}

// checkPositions remembers the checkpoints of a listing, and undoes those that skip events.
func (l *loop) checkPositions(view ownership.View, hub broker.Hub) {
	var undoing sync.WaitGroup
	defer undoing.Wait()
	for _, partition := range view.Partitions {
		if !l.p.known.note(partition.Checkpoint) {
			undoing.Go(func() { l.undoSkip(partition.Checkpoint, hub) })
		}
	}
}

// undoSkip puts the known position back under a higher epoch. That fences whoever has begun
// to read from the later one, so the partition starts again. If the write fails, the next
// listing leads here again.
func (l *loop) undoSkip(found records.Checkpoint, hub broker.Hub) {
	p := l.p
	known, _ := p.known.of(found.Partition)
	back := known.latest
	log := p.log.With(zap.String("partition", found.Partition), zap.Int64("from", back.SequenceNumber+1), zap.Int64("before", found.Pinned))
	switch {
	case hub.Postdates(back):
	case found.Use == records.Transactional || p.committer != nil:
		log.Error("the checkpoint was lost and started anew at the latest event, which may have skipped events; going back would apply later ones twice, so that is left to `baton reset`")
	default:
		back.Version, back.Epoch = found.Version, found.Epoch+1
		if _, written, _ := l.settings.Group.PutCheckpoint(p.life, back); written {
			log.Warn("the checkpoint was lost and started anew at the latest event; putting back the position that this instance knew")
		}
		return
	}
	p.known.forget(found.Partition)
}
