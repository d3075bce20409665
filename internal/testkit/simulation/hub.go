package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/decode"
	"github.com/ehbaton/baton/internal/retry"
)

// offsetStep makes offsets differ from sequence numbers and between partitions.
const offsetStep = 10_000

var errDetached = errors.New("amqp:link:detach-forced")

// Hub is an event hub whose consumer group is $Default; in any other, links never compete.
// Partitions are numbered from 0.
type Hub struct {
	mu         sync.Mutex
	created    time.Time
	geo        bool
	segment    int // counts the failovers
	firstDelay time.Duration
	partitions []*partition
	attaches   int
	withLevel  int // of the attaches
	requests   int
}

type partition struct {
	events []event // by sequence number
	first  int64
	cuts   []int64 // the log's length at each failover
	link   *link
	// plain are the links with no owner level, and true for those in the hub's own group.
	plain map[*link]bool
}

type event struct {
	broker.Message
	key *string // nil for a marker, which is never delivered
}

// stamped returns the event with its encoding.
func stamped(stamp decode.Stamp, key *string, body ...[]byte) event {
	annotations := amqp.Annotations{"x-opt-sequence-number": stamp.SequenceNumber, "x-opt-offset": stamp.Offset, "x-opt-enqueued-time": stamp.Enqueued}
	if key != nil {
		annotations["x-opt-partition-key"] = *key
	}
	encoded, err := (&amqp.Message{Annotations: annotations, Data: body}).MarshalBinary()
	if err != nil {
		panic(err)
	}
	return event{broker.Message{Stamp: stamp, Bytes: slices.Clip(encoded)}, key}
}

type link struct {
	connection *Connection
	level      int64
	next       int64
	warm       time.Time // nothing is delivered before
	muted      bool
	err        error
	changed    retry.Signal
}

// NewHub returns a hub with empty partitions.
func NewHub(partitions int) *Hub {
	h := &Hub{created: time.Now().Add(-time.Hour)}
	h.AddPartitions(partitions)
	return h
}

func (h *Hub) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

// AddPartitions adds n empty partitions.
func (h *Hub) AddPartitions(n int) {
	h.locked(func() {
		for range n {
			h.partitions = append(h.partitions, &partition{plain: map[*link]bool{}})
		}
	})
}

// Offset returns the offset of an event.
func Offset(partition int, sequence int64) string {
	return strconv.FormatInt(sequence*offsetStep+int64(partition), 10)
}

// Send appends one event for each key.
func (h *Hub) Send(id int, keys ...string) {
	for _, key := range keys {
		h.append(id, &key)
	}
}

// SendSized appends events that have bodies of a size, and an empty key.
func (h *Hub) SendSized(id, count, size int) {
	for range count {
		h.append(id, new(""), make([]byte, size))
	}
}

// SendSections appends an event whose body is in several sections.
func (h *Hub) SendSections(id int, sections ...[]byte) { h.append(id, new(""), sections...) }

// SendKeyed is Send with bodies of a size.
func (h *Hub) SendKeyed(id, size int, keys ...string) {
	for _, key := range keys {
		h.append(id, &key, make([]byte, size))
	}
}

// SendMarker uses up a sequence number, as a Kafka commit marker does.
func (h *Hub) SendMarker(id int) { h.append(id, nil) }

func (h *Hub) append(id int, key *string, body ...[]byte) {
	h.locked(func() {
		p := h.partitions[id]
		stamp := decode.Stamp{SequenceNumber: int64(len(p.events)), Enqueued: time.Now().Truncate(time.Millisecond)}
		if stamp.Offset = Offset(id, stamp.SequenceNumber); h.geo {
			stamp.Offset = fmt.Sprint(h.segment, ":", stamp.Offset)
		}
		p.events = append(p.events, stamped(stamp, key, body...))
		if p.link != nil {
			p.link.changed.Raise()
		}
		for l := range p.plain {
			l.changed.Raise()
		}
	})
}

// DelayFirst makes every later link bring nothing for d after it attaches.
func (h *Hub) DelayFirst(d time.Duration) { h.locked(func() { h.firstDelay = d }) }

// Sent returns how many events each partition has been sent.
func (h *Hub) Sent() (sent []int64) {
	h.locked(func() {
		for _, p := range h.partitions {
			sent = append(sent, int64(len(p.events)))
		}
	})
	return sent
}

// Expire drops the events below a sequence number.
func (h *Hub) Expire(id int, before int64) { h.locked(func() { h.partitions[id].first = before }) }

// Detach fails a partition's link.
func (h *Hub) Detach(id int) { h.locked(func() { h.partitions[id].end(errDetached) }) }

// Mute silences a partition's link, but not the next one.
func (h *Hub) Mute(id int) {
	h.locked(func() {
		if l := h.partitions[id].link; l != nil {
			l.muted = true
		}
	})
}

// Recreate empties the hub and gives it a new creation time.
func (h *Hub) Recreate() {
	h.locked(func() {
		h.created = time.Now()
		for _, p := range h.partitions {
			p.end(errDetached)
			p.events, p.first = nil, 0
		}
	})
}

// GeoReplicate makes the hub refuse numeric offsets and report another creation time.
func (h *Hub) GeoReplicate() {
	h.locked(func() {
		h.geo, h.created = true, time.Now()
		for _, p := range h.partitions {
			for i, event := range p.events {
				event.Offset = fmt.Sprint(h.segment, ":", event.Offset)
				p.events[i] = stamped(event.Stamp, event.key)
			}
		}
	})
}

// EndGeoReplication leaves the hub in its present region, with that creation time.
func (h *Hub) EndGeoReplication() { h.locked(func() { h.geo = false }) }

// FailOver promotes a region that has only the first events of each partition.
func (h *Hub) FailOver(keep int64) {
	h.locked(func() {
		h.segment++
		h.created = time.Now()
		for _, p := range h.partitions {
			p.end(errDetached)
			p.events = slices.Clone(p.events[:min(keep, int64(len(p.events)))])
			p.cuts = append(p.cuts, int64(len(p.events)))
		}
	})
}

// Level returns the owner level of a partition's link, if it has one.
func (h *Hub) Level(id int) (level int64, attached bool) {
	h.locked(func() {
		if l := h.partitions[id].link; l != nil {
			level, attached = l.level, true
		}
	})
	return level, attached
}

// Fetched returns how many of a partition's events its link has asked for.
func (h *Hub) Fetched(id int) (next int64) {
	h.locked(func() {
		if l := h.partitions[id].link; l != nil {
			next = l.next
		}
	})
	return next
}

// Counts returns the attaches tried and the partition requests made so far.
func (h *Hub) Counts() (attaches, requests int) {
	h.locked(func() { attaches, requests = h.attaches, h.requests })
	return attaches, requests
}

// AttachesWithLevel returns how many of the attaches tried so far had an owner level.
func (h *Hub) AttachesWithLevel() (count int) {
	h.locked(func() { count = h.withLevel })
	return count
}

func (p *partition) end(err error) {
	if p.link != nil {
		p.link.err = err
		p.link.changed.Raise()
		p.link = nil
	}
}

// endPlain fails the plain links that match.
func (p *partition) endPlain(err error, match func(*link) bool) {
	for l := range p.plain {
		if match(l) {
			l.err = err
			l.changed.Raise()
		}
	}
}

// attach applies the service's rules on positions and epochs.
func (h *Hub) attach(c *Connection, request broker.Link, otherGroup bool) (*partition, *link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id, _ := strconv.Atoi(request.Partition)
	p := h.partitions[id]
	next, err := h.resolve(p, request)
	if err != nil {
		return nil, nil, err
	}
	if next > int64(len(p.events)) {
		return nil, nil, broker.ErrPosition
	}
	l := &link{connection: c, level: request.OwnerLevel, next: next, warm: time.Now().Add(h.firstDelay), changed: retry.NewSignal()}
	switch {
	case !otherGroup && p.link != nil && (request.Plain || request.OwnerLevel < p.link.level):
		return nil, nil, broker.ErrStolen
	case otherGroup || request.Plain:
		p.plain[l] = !otherGroup
	default:
		p.end(broker.ErrStolen)
		p.endPlain(broker.ErrStolen, func(l *link) bool { return p.plain[l] })
		p.link = l
	}
	return p, l, nil
}

// resolve returns the sequence number that a link starts at. An offset in a tail
// that a failover cut off leads to the first event after the cut.
func (h *Hub) resolve(p *partition, request broker.Link) (int64, error) {
	next := request.Sequence + 1
	if request.Replay {
		next--
	}
	if request.Offset == "" {
		for request.Sequence < 0 && next < int64(len(p.events)) && p.events[next].Precedes(request.Time) {
			next++
		}
		return next, nil
	}
	segment, offset := h.segment, int64(0)
	_, err := fmt.Sscanf(request.Offset, "%d:%d", &segment, &offset)
	if opaque := err == nil; opaque != h.geo {
		return 0, broker.ErrOffsetRetired
	} else if !opaque {
		if offset, err = strconv.ParseInt(request.Offset, 10, 64); err != nil {
			return 0, broker.ErrPosition
		}
		segment = h.segment
	}
	if next = offset / offsetStep; !request.Replay {
		next++
	}
	for _, cut := range p.cuts[min(segment, len(p.cuts)):] {
		next = min(next, cut)
	}
	return next, nil
}

func (h *Hub) lives(l *link) (lives bool) {
	h.locked(func() { lives = l.err == nil })
	return lives
}

// fetch returns up to limit of the link's next events.
func (h *Hub) fetch(p *partition, l *link, limit int) ([]broker.Message, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.err != nil || l.muted {
		return nil, l.err
	}
	var events []broker.Message
	for l.next = max(l.next, p.first); l.next < int64(len(p.events)) && len(events) < limit; l.next++ {
		if event := p.events[l.next]; event.key != nil {
			events = append(events, event.Message)
		}
	}
	return events, nil
}
