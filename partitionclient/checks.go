package partitionclient

import (
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// errRewound ends a tenure, so that sequence numbers only ever rise within one.
var errRewound = fmt.Errorf("%w: the partition's sequence numbers went back, as after a forced geo failover", ErrClosed)

// checkStart compares where a link began, after the number began and with event first,
// with where it should have. If offset and number disagree, reading starts at the earlier.
func (t *terminus) checkStart(link broker.Link, first, began int64) (disagree bool, drop error) {
	switch want := link.Sequence; {
	case link.Offset == "":
		disagree, t.byOffset = first <= t.byOffset && began >= want, -1
	case want < 0:
		t.pass(records.Position{Offset: link.Offset, SequenceNumber: began})
	case began < want && t.received != t.start:
		drop = errRewound
	case began < want:
		t.restart(records.Position{Offset: link.Offset, SequenceNumber: began})
		disagree = true
	case began > want && t.received == t.start:
		// The numbers between may be unused or expired, or the offset may be wrong.
		t.bySequence, t.byOffset, drop = true, began, errReopen
	}
	return disagree, drop
}

// checkOffset notices a start whose offset leads to the end while its sequence
// number does not, since no event would show that the two disagree.
func (t *terminus) checkOffset(end broker.Partition) (drop error) {
	if t.received == t.start && t.start.Offset == end.LastOffset && end.After(t.start.SequenceNumber) > 0 && t.start.SequenceNumber >= 0 && !t.bySequence {
		t.bySequence, t.byOffset, drop = true, end.Last, errReopen
	}
	return drop
}

// checkCut notices a failover that cut the log and was followed by no event beyond
// the old end. A new link, by offset, brings any that have come. If none has, the
// sequence number is lowered, since it is all that is left if geo-replication ends.
// That takes two probes, in case the service's answer trails its deliveries.
// The position is from before the probe, and quiet says that the link has had its time.
func (t *terminus) checkCut(received records.Position, end broker.Partition, quiet bool) (lowered bool, drop error) {
	shorter := end.Last < received.SequenceNumber
	replaced := end.Last == received.SequenceNumber && end.End().Replicated() && end.LastOffset != received.Offset
	switch {
	case !received.Replicated() || t.received != received || !shorter && !replaced:
		t.cut = records.Position{}
	case t.cut != received:
		t.cut, t.cutShort, drop = received, shorter, errReopen
	case !quiet:
	case shorter && received != t.start:
		drop = errRewound
	case shorter:
		t.restart(records.Position{SequenceNumber: end.Last - 1})
		if t.pass(records.Position{Offset: received.Offset, SequenceNumber: end.Last}); end.Last < 0 {
			t.pass(records.Beginning)
		}
		t.cut, lowered, drop = records.Position{}, true, errReopen
	}
	return lowered, drop
}

// passable reports whether nothing before the partition's end can still be delivered.
// The events from the sequence number expired on were then missed, unless it is -1.
// Events that are sent next may precede a start time that is not before surelyPast.
func (t *terminus) passable(end broker.Partition, surelyPast time.Time) (expired int64, ok bool) {
	switch {
	case t.buffered() > 0:
		return -1, false
	case t.delivered == records.Beginning && !t.startTime.IsZero():
		return -1, t.startTime.Before(surelyPast) && end.Last >= max(t.received.SequenceNumber, 0) &&
			(end.Empty || end.LastEnqueued.Before(t.startTime.Truncate(time.Millisecond)))
	}
	return t.expected(), end.Empty && end.Last > t.received.SequenceNumber
}
