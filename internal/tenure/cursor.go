package tenure

import (
	"cmp"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// cursor tracks what a tenure has received, delivered and marked, and has the events between.
// It outlives links, so a reattach repeats nothing. It ends with the tenure, so the next one
// starts from the checkpoint and never from what was only delivered. Its methods take no lock and do no I/O.
type cursor struct {
	positions
	events eventQueue
	ledger ledger
	// marksEach says that a client's mark finishes only its own event. takenBack is the mark that was taken back then, if one was.
	marksEach bool
	takenBack int64
	// askedToSave is the furthest event that the client has given to Save.
	askedToSave int64
	// written is the furthest event that a sink has had, and flushing says that it is being flushed.
	// rewound says that it has failed since its last flush.
	written           int64
	flushing, rewound bool
}

// positions are the plain values of a cursor, which other parts may copy.
//
// In order: start <= marked <= delivered <= received.
type positions struct {
	start, marked, delivered, received records.Position

	// enqueued is that of the event that the application marked last.
	enqueued records.Enqueued
	// newest is no earlier than the event at received was enqueued. It is zero if unknown.
	newest time.Time
	// startTime drops earlier events while there is no position.
	startTime time.Time
	// firstInTime is the sequence number of the first event at or after that time, once known.
	firstInTime int64
	// fromZero says that, while there is no position, event 0 comes next.
	fromZero bool
	// worked says that the application has marked an event.
	worked bool
	// bySequence is set while the offset is refused or suspect. byOffset is then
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
	missed   time.Time // when the latest were found, by this tenure or an earlier one
	// cut is the position received, if the latest probe did not find it in the log.
	// cutShort says that the log ended before it.
	cut      records.Position
	cutShort bool
	backedUp bool     // the link waits for room, and has no credit
	handler  *Handler // nil unless Process reads the tenure
}

// inHand reports whether the application has events that it has not marked.
func (p positions) inHand() bool { return p.marked.SequenceNumber < p.delivered.SequenceNumber }

// link says where the next link starts.
func (p positions) link() broker.Link {
	link := broker.Link{Offset: p.received.Offset, Sequence: p.received.SequenceNumber, Time: p.startTime}
	if p.bySequence {
		link.Offset = ""
	}
	return link
}

// expected returns the sequence number that should come next, or -1 if unknown.
func (p positions) expected() int64 {
	if p.received.SequenceNumber < 0 && !p.fromZero {
		return -1
	}
	return p.received.SequenceNumber + 1
}

// backlog counts the retained events that the link has yet to bring. Until the
// first event arrives after a start by time or by offset alone, the sequence
// number is unknown, and all that can be said is whether there are any.
func (p positions) backlog() int64 {
	if p.received.SequenceNumber < 0 && (p.end.LastEnqueued.Before(p.startTime) || p.received.Offset != "" && p.received.Offset == p.end.LastOffset) {
		return 0
	}
	return p.end.After(p.through())
}

// through returns the sequence number up to which nothing is left to receive.
func (p positions) through() int64 { return p.unused.Past(p.received.SequenceNumber) }

// restart moves the start, which is only done while nothing has been received after it.
func (c *cursor) restart(start records.Position) {
	c.start, c.marked, c.delivered, c.received = start, start, start, start
	c.bySequence, c.byOffset = false, -1
	c.starts++
}

// begin starts after a position, with what else the checkpoint knows. It was last
// moved before written, unless that is zero.
func (c *cursor) begin(start records.Position, checkpoint records.Checkpoint, written time.Time) {
	if c.restart(start); start.SequenceNumber <= checkpoint.SequenceNumber {
		c.newest = cmp.Or(checkpoint.Enqueued.Of(checkpoint.SequenceNumber), written)
	}
	c.reported, c.missed = checkpoint.Reported, checkpoint.Missed
	c.fenced, c.created, c.unused = checkpoint.Position, checkpoint.HubCreated, checkpoint.Unused
	if start == records.Beginning {
		c.startTime, c.fromZero = checkpoint.StartTime, checkpoint.FromZero
	}
}

func (c *cursor) noteEnd(end broker.Partition, now time.Time) {
	if c.end, c.probed = end, now; end.LastOffset == c.received.Offset {
		c.newest = end.LastEnqueued
	}
}

// noteUnwritten takes a partition that has never had an event. The group is owed all that
// it gets, unless those may precede a start time that is not before surelyPast. It
// reports whether that is news.
func (c *cursor) noteUnwritten(surelyPast time.Time) bool {
	news := !c.fromZero && c.received == records.Beginning && c.startTime.Before(surelyPast)
	c.fromZero = c.fromZero || news
	return news
}

func positionOf(event *broker.Event) records.Position {
	return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}
}

// buffered counts the events that are received and not delivered.
func (c *cursor) buffered() int { return len(c.events.buffered()) }

// receive buffers an event unless it came before.
func (c *cursor) receive(event broker.Message) {
	c.events.Observe(sizeOf(event))
	if event.SequenceNumber <= c.received.SequenceNumber {
		return
	}
	if !event.Enqueued.IsZero() {
		c.newest = event.Enqueued
	}
	if c.delivered == records.Beginning && c.buffered() == 0 {
		if event.Precedes(c.startTime) {
			c.received = event.Position()
			return
		}
		c.pass(records.Position{SequenceNumber: event.SequenceNumber - 1})
	}
	c.received, c.bySequence = event.Position(), false
	c.events.add(event)
}

// pass moves to a position before which nothing is left to deliver. The mark
// follows unless the application has events in hand.
func (c *cursor) pass(position records.Position) {
	if c.delivered == records.Beginning && !c.startTime.IsZero() {
		c.firstInTime = position.SequenceNumber + 1
	}
	if c.received = position; !c.inHand() {
		c.marked, c.delivered = position, position
	}
}

// discard empties the buffer, so that its events come again on a new link.
func (c *cursor) discard() error {
	c.received = c.delivered
	c.events.discard()
	return errReopen
}

func (c *cursor) deliver(maxEvents int, share int64) []*broker.Event {
	events := c.events.deliver(min(maxEvents, c.buffered()), share, c.handler != nil)
	c.ledger.add(events, c.handler != nil)
	c.delivered = positionOf(events[len(events)-1])
	return events
}

// rewind also takes back the events that are delivered and not finished.
func (c *cursor) rewind() error {
	c.events.finish(c.delivered.SequenceNumber)
	c.ledger.forget()
	// To read again after one failure is progress. After a second, the partition may be stuck.
	if !c.rewound {
		c.written = c.marked.SequenceNumber
	}
	c.delivered, c.flushing, c.rewound = c.marked, false, true
	return c.discard()
}

// room returns how many more events fit in the handler's window.
func (c *cursor) room() int { return c.handler.Window - int(c.ledger.unfinished()) }

func (p *positions) mark() mark { return mark{p.marked, p.enqueued.Of(p.marked.SequenceNumber)} }

// distrustMarks takes the mark back to before the first event that had none of its own.
func (c *cursor) distrustMarks() {
	m := c.ledger.reopen(c.mark())
	if c.marksEach = true; m.SequenceNumber < c.marked.SequenceNumber {
		c.takenBack = c.marked.SequenceNumber
	}
	c.marked, c.enqueued = m.Position, records.Enqueued{Sequence: m.SequenceNumber, Time: m.enqueued}
}

// raise moves the mark up to m, and reports false if it is there already.
func (p *positions) raise(m mark) bool {
	if m.SequenceNumber <= p.marked.SequenceNumber {
		return false
	}
	p.marked, p.worked, p.enqueued = m.Position, true, records.Enqueued{Sequence: m.SequenceNumber, Time: m.enqueued}
	return true
}

// passable reports whether nothing before the partition's end can still be delivered.
// firstMissed is then the first event that expired unread, or -1 if none did.
// Events that are sent next may precede a start time that is not before surelyPast.
func (c *cursor) passable(end broker.Partition, surelyPast time.Time) (firstMissed int64, ok bool) {
	switch {
	case c.buffered() > 0:
		return -1, false
	case c.delivered == records.Beginning && !c.startTime.IsZero() && !c.fromZero:
		return -1, c.startTime.Before(surelyPast) && end.Last >= max(c.received.SequenceNumber, 0) &&
			(end.Empty || end.LastEnqueued.Before(c.startTime.Truncate(time.Millisecond)))
	}
	return c.expected(), end.Empty && end.Last > c.received.SequenceNumber
}
