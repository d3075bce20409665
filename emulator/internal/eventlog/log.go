// Package eventlog holds the events of one partition.
package eventlog

import (
	"sort"
	"sync"
	"time"
)

// offsetOverhead is what an event adds to the offset beyond its content. It
// keeps the offsets of empty events distinct, and offsets unlike sequence numbers.
const offsetOverhead = 24

// Position says where an event lies in its partition.
type Position struct {
	Sequence int64
	Offset   int64
	Enqueued int64 // Unix milliseconds; never lower than the event's before
	Segment  int32 // the replication segment; never lower than the event's before
}

// Content is an event as its sender encoded it. It is never modified.
type Content struct {
	// Data holds the header section, the keys and values of the sender's
	// message annotations, and the bare message, one after another.
	Data                      []byte
	HeaderEnd, AnnotationsEnd int32
	Annotations               int32 // how many
	// Marker is set for an entry that takes a position but is never delivered.
	Marker bool
}

// Event is a stored event.
type Event struct {
	Position
	Content
}

// Retention bounds a log. The newest event is kept whatever its size.
type Retention struct {
	Events int
	Bytes  int64
}

// Bounds describes what a log holds.
type Bounds struct {
	// First is the oldest retained sequence number. In an empty log it equals
	// Last.Sequence, as in the service.
	First int64
	// Last is the newest event ever written, or has sequence number and offset -1.
	Last  Position
	Empty bool
	// Expired is how many events were dropped from the front.
	Expired int64
	// Segment is the one that new events join.
	Segment int32
}

// Log is a sequence of events that drops its oldest. It is safe for concurrent use.
type Log struct {
	retention Retention

	mu         sync.Mutex
	events     []Event
	bytes      int64
	last       Position
	dropped    Position // of the newest event that was dropped from the front
	nextOffset int64
	segment    int32
}

// New returns an empty log that starts in a replication segment.
func New(retention Retention, segment int32) *Log {
	origin := Position{Sequence: -1, Offset: -1, Segment: segment}
	return &Log{retention: retention, last: origin, dropped: origin, segment: segment}
}

// Append adds events with consecutive sequence numbers.
func (l *Log) Append(now time.Time, contents []Content) {
	l.mu.Lock()
	defer l.mu.Unlock()
	enqueued := max(now.UnixMilli(), l.last.Enqueued)
	for _, content := range contents {
		l.last = Position{l.last.Sequence + 1, l.nextOffset, enqueued, l.segment}
		l.events = append(l.events, Event{l.last, content})
		l.nextOffset += int64(len(content.Data)) + offsetOverhead
		l.bytes += int64(len(content.Data))
		for len(l.events) > 1 && (len(l.events) > l.retention.Events || l.bytes > l.retention.Bytes) {
			l.dropOldest()
		}
	}
}

// Expire drops the events with sequence numbers below before.
func (l *Log) Expire(before int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.events) > 0 && l.events[0].Sequence < before {
		l.dropOldest()
	}
}

// Fork starts a new segment and drops the events from sequence number length
// on, whose numbers are then used again. Those of expired events are not.
func (l *Log) Fork(segment int32, length int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segment = segment
	for len(l.events) > 0 && l.last.Sequence >= length {
		i := len(l.events) - 1
		l.bytes -= int64(len(l.events[i].Data))
		l.nextOffset = l.events[i].Offset
		l.events[i] = Event{}
		l.events = l.events[:i]
		l.last = l.dropped
		if i > 0 {
			l.last = l.events[i-1].Position
		}
	}
}

func (l *Log) dropOldest() {
	l.dropped = l.events[0].Position
	l.bytes -= int64(len(l.events[0].Data))
	l.events[0] = Event{}
	l.events = l.events[1:]
}

// Bounds returns what the log holds now.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	expired := l.dropped.Sequence + 1
	return Bounds{First: min(expired, l.last.Sequence), Last: l.last, Empty: len(l.events) == 0, Expired: expired, Segment: l.segment}
}

// From returns the oldest retained event whose sequence number is at least sequence.
func (l *Log) From(sequence int64) (Event, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.events) == 0 || sequence > l.last.Sequence {
		return Event{}, false
	}
	first := l.events[0].Sequence
	return l.events[max(sequence, first)-first], true
}

// Search returns the sequence number of the oldest retained event for which
// reached is true, or else that of the next event to be written. Once true,
// reached must be true of every later event.
func (l *Log) Search(reached func(Position) bool) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := sort.Search(len(l.events), func(i int) bool { return reached(l.events[i].Position) })
	return l.last.Sequence + 1 - int64(len(l.events)-i)
}
