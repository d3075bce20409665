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
	shared[map[string]records.Checkpoint]
}

// skips reports whether c was started anew, beyond the position known. An instance that
// starts just after the store has lost its records does that.
func skips(c, known records.Checkpoint) bool {
	numbered := known.SequenceNumber >= 0 || known.Offset == "" && known.StartTime.IsZero()
	beyond := c.Pinned > known.SequenceNumber+1 || c.Pinned == records.Unpinned && c.Epoch > known.Epoch
	return numbered && beyond && c.Pinned != known.Pinned
}

// note takes a checkpoint as it was read or written. Listings can be stale, so the order
// of calls does not say which is the latest. It reports false, and keeps what it knew, for
// one that skips events.
func (k *knownCheckpoints) note(c records.Checkpoint) (sound bool) {
	if sound = true; !c.Exists() || c.Unreadable != nil {
		return sound
	}
	k.post(func(all *map[string]records.Checkpoint) {
		known, seen := (*all)[c.Partition]
		sound = !seen || !skips(c, known)
		if !seen || sound && cmp.Or(cmp.Compare(c.Epoch, known.Epoch), cmp.Compare(c.SequenceNumber, known.SequenceNumber)) >= 0 {
			(*all)[c.Partition] = c
		}
	})
	return sound
}

func (k *knownCheckpoints) forget(partition string) {
	k.post(func(all *map[string]records.Checkpoint) { delete(*all, partition) })
}

func (k *knownCheckpoints) of(partition string) (known records.Checkpoint, seen bool) {
	k.post(func(all *map[string]records.Checkpoint) { known, seen = (*all)[partition] })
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
	back, _ := p.known.of(found.Partition)
	log := p.log.With(zap.String("partition", found.Partition), zap.Int64("from", back.SequenceNumber+1))
	switch {
	case hub.Postdates(back):
	case found.Use == records.Transactional || p.committer != nil:
		log.Error("the checkpoint was lost and started anew at a later event, which may have skipped events; going back would apply later ones twice, so that is left to `baton reset`")
	default:
		back.Version, back.Epoch = found.Version, found.Epoch+1
		if _, written, _ := l.settings.Group.PutCheckpoint(p.life, back); written {
			log.Warn("the checkpoint was lost and started anew at a later event; putting back the position that this instance knew")
		}
		return
	}
	p.known.forget(found.Partition)
}
