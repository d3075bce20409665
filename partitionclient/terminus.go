package partitionclient

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// terminus is a place with the events around it. It outlives links and connections,
// and ends with the tenure, so the next tenure starts from the checkpoint and never
// from what was only delivered. Its methods take no lock and do no I/O.
type terminus struct {
	place
	stock    stock
	unmarked deliveries
}

// place is where a tenure stands in its partition, as plain values.
//
// In order: start <= marked <= delivered <= received.
type place struct {
	start, marked, delivered, received records.Position

	// enqueued is that of the event that the application marked last.
	enqueued records.Enqueued
	// newest is no earlier than the event at received was enqueued. It is zero if unknown.
	newest time.Time
	// startTime drops earlier events while there is no position.
	startTime time.Time
	// firstInTime is the number that this has led to, or zero.
	firstInTime int64
	// fromZero says that, while there is no position, event 0 comes next.
	fromZero bool
	// worked says that the application has marked an event.
	worked bool
	// bySequence is set while the offset is refused or in doubt. byOffset is then
	// the last sequence number that the offset would pass over, or -1.
	bySequence bool
	byOffset   int64

	starts  int              // counts the moves of start
	fenced  records.Position // the checkpoint that the tenure found
	created time.Time        // of the hub that the position belongs to; zero if unknown
	end     broker.Partition // at the latest probe
	probed  time.Time
	unused  records.Unused
	gap     gap
	// reported is the number before which expired events have been counted already.
	reported int64
	// cut is the position received, if the latest probe did not find it in the log.
	// cutShort says that the log ended before it.
	cut      records.Position
	cutShort bool
	backedUp bool            // the link waits for room, and has no credit
	handler  *tenure.Handler // nil unless Process reads the client
}

// inHand reports whether the application has events that it has not marked.
func (p place) inHand() bool { return p.marked.SequenceNumber < p.delivered.SequenceNumber }

// link says where the next link starts.
func (p place) link() broker.Link {
	link := broker.Link{Offset: p.received.Offset, Sequence: p.received.SequenceNumber, Time: p.startTime}
	if p.bySequence {
		link.Offset = ""
	}
	return link
}

// expected returns the sequence number that should come next, or -1 if unknown.
func (p place) expected() int64 {
	if p.received.SequenceNumber < 0 && !p.fromZero {
		return -1
	}
	return p.received.SequenceNumber + 1
}

// backlog counts the retained events that the link has yet to bring. Until the
// first event arrives after a start by time or by offset alone, the sequence
// number is unknown, and all that can be said is whether there are any.
func (p place) backlog() int64 {
	if p.received.SequenceNumber < 0 && (p.end.LastEnqueued.Before(p.startTime) || p.received.Offset != "" && p.received.Offset == p.end.LastOffset) {
		return 0
	}
	return p.end.After(p.through())
}

// through returns the sequence number up to which nothing is left to receive.
func (p place) through() int64 { return p.unused.Past(p.received.SequenceNumber) }

// restart moves the start, which is only done while nothing has been received after it.
func (t *terminus) restart(start records.Position) {
	t.start, t.marked, t.delivered, t.received = start, start, start, start
	t.bySequence, t.byOffset = false, -1
	t.starts++
}

// begin starts after a position, with what else the checkpoint knows. It was last
// moved before written, unless that is zero.
func (t *terminus) begin(start records.Position, checkpoint records.Checkpoint, written time.Time) {
	if t.restart(start); start.SequenceNumber <= checkpoint.SequenceNumber {
		t.newest = cmp.Or(checkpoint.Enqueued.Of(checkpoint.SequenceNumber), written)
	}
	t.reported = checkpoint.Reported
	t.fenced, t.created, t.unused = checkpoint.Position, checkpoint.HubCreated, checkpoint.Unused
	if start == records.Beginning {
		t.startTime, t.fromZero = checkpoint.StartTime, checkpoint.FromZero
	}
}

func (t *terminus) noteEnd(end broker.Partition, now time.Time) {
	if t.end, t.probed = end, now; end.LastOffset == t.received.Offset {
		t.newest = end.LastEnqueued
	}
}

// noteUnwritten takes a partition that has never had an event. The group is owed all that
// it gets, unless those may precede a start time that is not before surelyPast. It
// reports whether that is news.
func (t *terminus) noteUnwritten(surelyPast time.Time) bool {
	news := !t.fromZero && t.received == records.Beginning && t.startTime.Before(surelyPast)
	t.fromZero = t.fromZero || news
	return news
}

func positionOf(event *broker.Event) records.Position {
	return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}
}

// buffered counts the events that are received and not delivered.
func (t *terminus) buffered() int { return len(t.stock.buffered()) }

// receive buffers an event unless it came before.
func (t *terminus) receive(event broker.Message) {
	t.stock.Observe(sizeOf(event))
	if event.SequenceNumber <= t.received.SequenceNumber {
		return
	}
	if !event.Enqueued.IsZero() {
		t.newest = event.Enqueued
	}
	if t.delivered == records.Beginning && t.buffered() == 0 {
		if event.Precedes(t.startTime) {
			t.received = event.Position()
			return
		}
		t.pass(records.Position{SequenceNumber: event.SequenceNumber - 1})
	}
	t.received, t.bySequence = event.Position(), false
	t.stock.add(event)
}

// pass moves to a position before which nothing is left to deliver. The mark
// follows unless the application has events in hand.
func (t *terminus) pass(position records.Position) {
	if t.delivered == records.Beginning && !t.startTime.IsZero() {
		t.firstInTime = position.SequenceNumber + 1
	}
	if t.received = position; !t.inHand() {
		t.marked, t.delivered = position, position
	}
}

// discard empties the buffer, so that its events come again on a new link.
func (t *terminus) discard() error {
	t.received = t.delivered
	t.stock.discard()
	return errReopen
}

func (t *terminus) deliver(maxEvents int, share int64) []*broker.Event {
	events := t.stock.deliver(min(maxEvents, t.buffered()), share, t.handler != nil)
	t.unmarked.add(events)
	t.delivered = positionOf(events[len(events)-1])
	return events
}

// mark is an event that the application is done with, together with all before it.
type mark struct {
	records.Position
	enqueued time.Time // zero if unknown
}

// noMark is before every other.
var noMark = mark{Position: records.Beginning}

// markOf returns the mark at event, or false if event was not delivered.
func (t *terminus) markOf(event *broker.Event) (m mark, delivered bool) {
	if event.SequenceNumber <= t.marked.SequenceNumber {
		return mark{Position: positionOf(event)}, true
	}
	if m.Position, delivered = t.unmarked.find(event); event.EnqueuedTime != nil {
		m.enqueued = *event.EnqueuedTime
	}
	return m, delivered
}

// raise moves the mark up to m, and reports false if it is there already.
func (p *place) raise(m mark) bool {
	if m.SequenceNumber <= p.marked.SequenceNumber {
		return false
	}
	p.marked, p.worked, p.enqueued = m.Position, true, records.Enqueued{Sequence: m.SequenceNumber, Time: m.enqueued}
	return true
}

// finish raises the mark, and forgets the events that it passes.
func (t *terminus) finish(m mark) bool {
	raised := t.raise(m)
	if raised {
		t.unmarked.settle(m.SequenceNumber)
		t.stock.finish(m.SequenceNumber)
	}
	return raised
}

// queue is a FIFO that reuses its memory.
type queue[T any] struct {
	slots []T
	head  int
}

func (q *queue[T]) items() []T { return q.slots[q.head:] }

func (q *queue[T]) push(item T) {
	if len(q.slots) == cap(q.slots) && q.head >= len(q.slots)/2 {
		q.slots, q.head = slices.Delete(q.slots, 0, q.head), 0
	}
	q.slots = append(q.slots, item)
}

func (q *queue[T]) drop(n int) {
	clear(q.items()[:n])
	q.head += n
}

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
		_ = t.suspectGap(want+1, first) // the link is dropped anyway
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
		t.enqueued = records.Enqueued{Sequence: end.Last, Time: end.LastEnqueued}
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
	case t.delivered == records.Beginning && !t.startTime.IsZero() && !t.fromZero:
		return -1, t.startTime.Before(surelyPast) && end.Last >= max(t.received.SequenceNumber, 0) &&
			(end.Empty || end.LastEnqueued.Before(t.startTime.Truncate(time.Millisecond)))
	}
	return t.expected(), end.Empty && end.Last > t.received.SequenceNumber
}
