package tenure

import (
	"fmt"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// A position has an offset and a sequence number. An edit or a forced geo failover can make the
// two name different events. These checks notice that, and resume from the earlier.

// errRewound ends a tenure, so that sequence numbers only ever rise within one.
var errRewound = fmt.Errorf("%w: the partition's sequence numbers went back, as after a forced geo failover", ErrClosed)

// checkStart compares where a link began, after the number began and with event first,
// with where it should have. If offset and number disagree, reading starts at the earlier.
func (c *cursor) checkStart(link broker.Link, first, began int64) (disagree bool, drop error) {
	switch want := link.Sequence; {
	case link.Offset == "":
		disagree, c.byOffset = first <= c.byOffset && began >= want, -1
	case want < 0:
		c.pass(records.Position{Offset: link.Offset, SequenceNumber: began})
	case began < want && c.received != c.start:
		drop = errRewound
	case began < want:
		c.restart(records.Position{Offset: link.Offset, SequenceNumber: began})
		disagree = true
	case began > want && c.received == c.start:
		// The numbers between may be unused or expired, or the offset may be wrong.
		c.bySequence, c.byOffset, drop = true, began, errReopen
		_ = c.suspectGap(want+1, first) // the link is dropped anyway
	}
	return disagree, drop
}

// checkOffset notices a start whose offset leads to the end while its sequence
// number does not, since no event would show that the two disagree.
func (c *cursor) checkOffset(end broker.Partition) (drop error) {
	if c.received == c.start && c.start.Offset == end.LastOffset && end.After(c.start.SequenceNumber) > 0 && c.start.SequenceNumber >= 0 && !c.bySequence {
		c.bySequence, c.byOffset, drop = true, end.Last, errReopen
	}
	return drop
}

// checkCut notices a failover that cut the log and was followed by no event beyond
// the old end. A new link, by offset, brings any that have come. If none has, the
// sequence number is lowered, since it is all that is left if geo-replication ends.
// That takes two probes, in case the service's answer trails its deliveries.
// The position is from before the probe, and quiet says that the link has had its time.
func (c *cursor) checkCut(received records.Position, end broker.Partition, quiet bool) (lowered bool, drop error) {
	shorter := end.Last < received.SequenceNumber
	replaced := end.Last == received.SequenceNumber && end.End().Replicated() && end.LastOffset != received.Offset
	switch {
	case !received.Replicated() || c.received != received || !shorter && !replaced:
		c.cut = records.Position{}
	case c.cut != received:
		c.cut, c.cutShort, drop = received, shorter, errReopen
	case !quiet:
	case shorter && received != c.start:
		drop = errRewound
	case shorter:
		c.restart(records.Position{SequenceNumber: end.Last - 1})
		if c.pass(records.Position{Offset: received.Offset, SequenceNumber: end.Last}); end.Last < 0 {
			c.pass(records.Beginning)
		}
		c.enqueued = records.Enqueued{Sequence: end.Last, Time: end.LastEnqueued}
		c.cut, lowered, drop = records.Position{}, true, errReopen
	}
	return lowered, drop
}
