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

// SetGeoReplicated switches the form of offsets in every hub, for stored events too.
func (b *Broker) SetGeoReplicated(on bool) { b.geoReplicated.Store(on) }

// ForceFailover moves the hub to a region that has only the first keep[id]
// sequence numbers of the partitions named, and all of the others.
func (h *Hub) ForceFailover(keep map[string]int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.broker.geoReplicated.Load() {
		return errors.New("emulator: only a geo-replicated hub can fail over: set Options.GeoReplicated")
	}
	for id, length := range keep {
		p, err := h.partition(id)
		if err != nil {
			return h.noPartition(id)
		}
		if bounds := p.log.Bounds(); length < bounds.Expired || length > bounds.Last.Sequence+1 {
			return fmt.Errorf("emulator: cannot cut partition %q to a length of %d: use %d to %d", id, length, bounds.Expired, bounds.Last.Sequence+1)
		}
	}
	h.retire("The event hub failed over to another region.")
	h.segment++
	for _, p := range h.partitions {
		length, cut := keep[p.id]
		if !cut {
			length = math.MaxInt64
		}
		p.log.Fork(h.segment, length)
	}
	return nil
}
