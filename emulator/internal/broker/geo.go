package broker

import (
	"errors"
	"fmt"
	"math"
)

const (
	// firstSegment is the replication segment of a hub that has never failed over.
	firstSegment = 2
	// noSegment is what the events of a hub without geo-replication report.
	noSegment = -1
)

// SetGeoReplicated switches the form of offsets, for stored events too.
func (b *Broker) SetGeoReplicated(on bool) { b.geoReplicated.Store(on) }

// ForceFailover moves the hub to a region that has only the first keep[id]
// sequence numbers of the partitions named, and all of the others.
func (b *Broker) ForceFailover(keep map[string]int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.geoReplicated.Load() {
		return errors.New("emulator: only a geo-replicated hub can fail over: set Options.GeoReplicated")
	}
	for id, length := range keep {
		p, err := b.partition(id)
		if err != nil {
			return b.noPartition(id)
		}
		if bounds := p.log.Bounds(); length < bounds.Expired || length > bounds.Last.Sequence+1 {
			return fmt.Errorf("emulator: cannot cut partition %q to a length of %d: use %d to %d", id, length, bounds.Expired, bounds.Last.Sequence+1)
		}
	}
	b.retire("The event hub failed over to another region.")
	b.segment++
	for _, p := range b.partitions {
		length, cut := keep[p.id]
		if !cut {
			length = math.MaxInt64
		}
		p.log.Fork(b.segment, length)
	}
	return nil
}
