package simulation

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// offsetStep makes offsets differ from sequence numbers and between partitions.
const offsetStep = 10_000

var errDetached = errors.New("amqp:link:detach-forced")

// Hub is an event hub with one consumer group. Partitions are numbered from 0.
type Hub struct {
	mu         sync.Mutex
	created    time.Time
	geo        bool
	partitions []*partition
	attaches   int
	requests   int
}

type partition struct {
	events []*broker.Event // by sequence number
	first  int64
	link   *link
}

type link struct {
	connection *Connection
	level      int64
	next       int64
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
			h.partitions = append(h.partitions, &partition{})
		}
	})
}

// Offset returns the offset of an event.
func Offset(partition int, sequence int64) string {
	return strconv.FormatInt(sequence*offsetStep+int64(partition), 10)
}

// Send appends one event for each key.
func (h *Hub) Send(id int, keys ...string) {
	h.locked(func() {
		p := h.partitions[id]
		for _, key := range keys {
			sequence := int64(len(p.events))
			p.events = append(p.events, &broker.Event{
				SequenceNumber: sequence, Offset: Offset(id, sequence), EnqueuedTime: new(time.Now()), PartitionKey: &key,
			})
		}
		if p.link != nil {
			p.link.changed.Raise()
		}
	})
}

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
func (h *Hub) GeoReplicate() { h.locked(func() { h.geo, h.created = true, time.Now() }) }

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

func (p *partition) end(err error) {
	if p.link != nil {
		p.link.err = err
		p.link.changed.Raise()
		p.link = nil
	}
}

// attach applies the service's rules on positions and epochs.
func (h *Hub) attach(c *Connection, request broker.Link) (*partition, *link, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	id, _ := strconv.Atoi(request.Partition)
	p := h.partitions[id]
	next := request.Sequence + 1
	switch offset, err := strconv.ParseInt(request.Offset, 10, 64); {
	case request.Offset != "" && h.geo:
		return nil, nil, broker.ErrOffsetRetired
	case request.Offset != "" && err != nil:
		return nil, nil, broker.ErrPosition
	case request.Offset != "":
		next = offset/offsetStep + 1
	case request.Sequence < 0:
		for next < int64(len(p.events)) && p.events[next].EnqueuedTime.Before(request.Time) {
			next++
		}
	}
	if next > int64(len(p.events)) {
		return nil, nil, broker.ErrPosition
	}
	if p.link != nil && request.OwnerLevel < p.link.level {
		return nil, nil, broker.ErrStolen
	}
	p.end(broker.ErrStolen)
	p.link = &link{connection: c, level: request.OwnerLevel, next: next, changed: retry.NewSignal()}
	return p, p.link, nil
}

// fetch returns up to limit of the link's next events.
func (h *Hub) fetch(p *partition, l *link, limit int) ([]*broker.Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.err != nil || l.muted {
		return nil, l.err
	}
	from := max(l.next, p.first)
	l.next = min(from+int64(limit), int64(len(p.events)))
	return p.events[from:l.next], nil
}
