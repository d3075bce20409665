package tenure

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"
	"weak"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// maxRecent bounds the full record of deliveries for an application that seldom marks.
const maxRecent = 4096

var addressSeed = maphash.MakeSeed()

// deliveries remembers the events that are delivered and not marked, without
// keeping them alive, so that another partition's event is never taken for one.
// Sequence numbers, offsets and times can all be equal between partitions. So an
// event is known by its address, and a copy by the address of its EnqueuedTime.
type deliveries struct {
	recent queue[delivery]
	// older has those that left recent for its size, for as long as the
	// application may keep them. forgotten is the last of them.
	older     []olderDelivery
	pruneAt   int
	forgotten int64
}

type delivery struct {
	records.Position
	enqueued *time.Time
	address  uint64
}

type olderDelivery struct {
	sequence int64
	enqueued weak.Pointer[time.Time]
}

func (d *deliveries) add(events []*broker.Event) {
	for _, event := range events {
		d.recent.push(delivery{positionOf(event), event.EnqueuedTime, maphash.Comparable(addressSeed, event)})
	}
	excess := len(d.recent.items()) - maxRecent
	if excess <= 0 {
		return
	}
	for _, old := range d.recent.items()[:excess] {
		d.older, d.forgotten = append(d.older, olderDelivery{old.SequenceNumber, weak.Make(old.enqueued)}), old.SequenceNumber
	}
	d.recent.drop(excess)
	if len(d.older) > d.pruneAt {
		d.older = slices.DeleteFunc(d.older, func(old olderDelivery) bool { return old.enqueued.Value() == nil })
		d.pruneAt = 2*len(d.older) + maxRecent
	}
}

// find returns the position of event, or false if it is none of these deliveries.
func (d *deliveries) find(event *broker.Event) (records.Position, bool) {
	// One that the application built from a position has only that to be judged by.
	rebuilt := event.RawAMQPMessage == nil || event.EnqueuedTime == nil
	if event.SequenceNumber <= d.forgotten {
		i, found := d.searchOlder(event.SequenceNumber)
		return positionOf(event), rebuilt || found && d.older[i].enqueued.Value() == event.EnqueuedTime
	}
	i, found := d.searchRecent(event.SequenceNumber)
	if !found {
		return records.Position{}, false
	}
	given := d.recent.items()[i]
	same := rebuilt || given.enqueued == event.EnqueuedTime || given.address == maphash.Comparable(addressSeed, event)
	return given.Position, same && (event.Offset == "" || event.Offset == given.Offset)
}

// settle forgets the deliveries up to a sequence number.
func (d *deliveries) settle(sequence int64) {
	if sequence <= d.forgotten {
		i, _ := d.searchOlder(sequence)
		d.older = d.older[i:]
		return
	}
	after, _ := d.searchRecent(sequence + 1)
	d.recent.drop(after)
	d.older, d.pruneAt = nil, 0
}

func (d *deliveries) searchRecent(sequence int64) (int, bool) {
	return slices.BinarySearchFunc(d.recent.items(), sequence, func(d delivery, sequence int64) int { return cmp.Compare(d.SequenceNumber, sequence) })
}

func (d *deliveries) searchOlder(sequence int64) (int, bool) {
	return slices.BinarySearchFunc(d.older, sequence, func(old olderDelivery, sequence int64) int { return cmp.Compare(old.sequence, sequence) })
}
