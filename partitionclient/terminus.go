package partitionclient

import (
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// terminus is what a tenure knows of its place in the partition. It outlives
// links and connections, and ends with the tenure, so the next tenure starts from
// the checkpoint and never from what was only delivered. It is guarded by Client.mu.
//
// In order: start <= marked <= delivered <= received.
type terminus struct {
	start, marked, delivered, received records.Position

	// startTime drops earlier events while there is no position.
	startTime time.Time
	// fromZero says that, while there is no position, event 0 comes next.
	fromZero bool
	// worked says that the application has marked an event.
	worked bool
	// bySequence is set while the offset is refused or in doubt. byOffset is then
	// the last sequence number that the offset would pass over, or -1.
	bySequence bool
	byOffset   int64

	buffer   queue[*broker.Event] // received, not delivered
	unmarked deliveries
}

func newTerminus(start records.Position) terminus {
	return terminus{start: start, marked: start, delivered: start, received: start, byOffset: -1, unmarked: deliveries{forgotten: -1}}
}

func positionOf(event *broker.Event) records.Position {
	return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}
}

func (t *terminus) buffered() int { return len(t.buffer.items()) }

// inHand reports whether the application has events that it has not marked.
func (t *terminus) inHand() bool { return t.marked.SequenceNumber < t.delivered.SequenceNumber }

// link says where the next link starts.
func (t *terminus) link() broker.Link {
	link := broker.Link{Offset: t.received.Offset, Sequence: t.received.SequenceNumber, Time: t.startTime}
	if t.bySequence {
		link.Offset = ""
	}
	return link
}

// expected returns the sequence number that should come next, or -1 if unknown.
func (t *terminus) expected() int64 {
	if t.received.SequenceNumber < 0 && !t.fromZero {
		return -1
	}
	return t.received.SequenceNumber + 1
}

// receive buffers an event unless it came before.
func (t *terminus) receive(event *broker.Event) {
	if event.SequenceNumber <= t.received.SequenceNumber {
		return
	}
	if t.delivered == records.Beginning && t.buffered() == 0 {
		if broker.Precedes(event, t.startTime) {
			t.received = positionOf(event)
			return
		}
		t.pass(records.Position{SequenceNumber: event.SequenceNumber - 1})
	}
	t.received, t.bySequence = positionOf(event), false
	t.buffer.push(event)
}

// pass moves to a position before which nothing is left to deliver. The mark
// follows unless the application has events in hand.
func (t *terminus) pass(position records.Position) {
	if t.received = position; !t.inHand() {
		t.marked, t.delivered = position, position
	}
}

// discard empties the buffer, so that its events come again.
func (t *terminus) discard() {
	t.buffer = queue[*broker.Event]{}
	t.received = t.delivered
}

func (t *terminus) deliver(maxEvents int) []*broker.Event {
	events := slices.Clone(t.buffer.items()[:min(maxEvents, t.buffered())])
	t.buffer.drop(len(events))
	t.unmarked.add(events)
	t.delivered = positionOf(events[len(events)-1])
	return events
}

// mark moves the mark up to event, and reports false if event was not delivered.
func (t *terminus) mark(event *broker.Event) bool {
	if event.SequenceNumber <= t.marked.SequenceNumber {
		return true
	}
	position, delivered := t.unmarked.settle(event)
	if delivered {
		t.marked, t.worked = position, true
	}
	return delivered
}

// oldestUnprocessed returns when the first event after the mark was enqueued, if
// it has been received.
func (t *terminus) oldestUnprocessed() *time.Time {
	if unmarked := t.unmarked.recent.items(); len(unmarked) > 0 {
		return unmarked[0].enqueued
	}
	if t.buffered() > 0 {
		return t.buffer.items()[0].EnqueuedTime
	}
	return nil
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
