package processor

import (
	"cmp"

	"github.com/ehbaton/baton/internal/records"
)

// knownCheckpoints remembers each partition's checkpoint for as long as the processor runs.
// A store can lose one, as when its container is deleted and made again. Starting anew
// would then skip events under Latest, and repeat them all under Earliest.
type knownCheckpoints struct {
	shared[map[string]knownCheckpoint]
}

// knownCheckpoint has the first version that the processor saw, and the latest.
type knownCheckpoint struct{ first, latest records.Checkpoint }

// note takes a checkpoint as it was read or written. Listings can be stale, so the order
// of calls does not say which is the latest.
func (k *knownCheckpoints) note(c records.Checkpoint) {
	if !c.Exists() || c.Unreadable != nil {
		return
	}
	k.post(func(all *map[string]knownCheckpoint) {
		known, seen := (*all)[c.Partition]
		if !seen {
			known.first = c
		} else if cmp.Or(cmp.Compare(c.Epoch, known.latest.Epoch), cmp.Compare(c.SequenceNumber, known.latest.SequenceNumber)) < 0 {
			return
		}
		known.latest = c
		(*all)[c.Partition] = known
	})
}

func (k *knownCheckpoints) of(partition string) (known knownCheckpoint, seen bool) {
	k.post(func(all *map[string]knownCheckpoint) { known, seen = (*all)[partition] })
	return known, seen
}
