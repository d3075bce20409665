package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// MaxPartitions is the most that the service's largest tier allows.
const MaxPartitions = 1024

// Hub is one of a broker's event hubs.
type Hub struct {
	broker *Broker
	name   string
	groups []string // all of them, $Default included

	roundRobin atomic.Uint64
	sendFaults atomic.Pointer[func() SendFault]

	mu         sync.RWMutex
	created    time.Time
	segment    int32
	warmUps    map[string]time.Duration // by partition, with "" for the rest
	refusals   map[string]*wire.Error   // of receivers, likewise
	partitions []*partition
	producers  map[*link]struct{}
}

func newHub(b *Broker, name string, partitions int, groups []string) *Hub {
	h := &Hub{
		broker:    b,
		name:      name,
		groups:    groups,
		created:   time.Now(),
		segment:   firstSegment,
		warmUps:   map[string]time.Duration{},
		refusals:  map[string]*wire.Error{},
		producers: map[*link]struct{}{},
	}
	h.grow(partitions)
	return h
}

// Name returns the hub's name as it was given.
func (h *Hub) Name() string { return h.name }

// grow needs h.mu, once the hub is shared.
func (h *Hub) grow(n int) {
	for range n {
		h.partitions = append(h.partitions, &partition{id: strconv.Itoa(len(h.partitions)), log: eventlog.New(h.broker.config.Retention, h.segment)})
	}
}

// partition needs h.mu.
func (h *Hub) partition(id string) (*partition, *wire.Error) {
	i, err := strconv.Atoi(id)
	if err != nil || i < 0 || i >= len(h.partitions) || h.partitions[i].id != id {
		return nil, wire.Errorf(wire.ArgumentOutOfRange, "The specified partition is invalid for an EventHub partition sender or receiver. It should be between 0 and %d.", len(h.partitions)-1)
	}
	return h.partitions[i], nil
}

// group returns the configured spelling of a consumer group.
func (h *Hub) group(name string) (string, bool) {
	i := slices.IndexFunc(h.groups, func(group string) bool { return strings.EqualFold(group, name) })
	if i < 0 {
		return "", false
	}
	return h.groups[i], true
}

func (h *Hub) withPartition(id string, use func(*partition)) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	p, err := h.partition(id)
	if err != nil {
		return h.noPartition(id)
	}
	use(p)
	return nil
}

// noPartition needs h.mu.
func (h *Hub) noPartition(id string) error {
	return fmt.Errorf("emulator: no partition %q: the hub has 0 to %d", id, len(h.partitions)-1)
}

// Append stores one event for each body, or none.
func (h *Hub) Append(id string, bodies [][]byte) error {
	contents := make([]eventlog.Content, len(bodies))
	for i, body := range bodies {
		if len(body) > maxMessageSize {
			return fmt.Errorf("emulator: a body of %d bytes exceeds the limit of %d", len(body), maxMessageSize)
		}
		if i > 0 && bytes.Equal(body, bodies[i-1]) {
			contents[i] = contents[i-1] // so a backlog of one large body takes little memory
		} else {
			contents[i].Data = wire.DataSection(body)
		}
	}
	return h.withPartition(id, func(p *partition) { p.append(contents) })
}

// AppendMessages stores encoded messages in a partition, or each by its key for "".
func (h *Hub) AppendMessages(id string, messages [][]byte) error {
	contents, keys := make([]eventlog.Content, len(messages)), make([]wire.Value, len(messages))
	for i, encoded := range messages {
		if len(encoded) > maxMessageSize {
			return fmt.Errorf("emulator: event %d has %d bytes, which exceeds the limit of %d", i, len(encoded), maxMessageSize)
		}
		message, err := wire.ParseMessage(encoded)
		if err == nil {
			keys[i] = message.Annotations.Lookup(annotationKey)
			contents[i], err = contentOf(message, keys[i])
		}
		if err != nil {
			return fmt.Errorf("emulator: event %d: %w", i, err)
		}
	}
	if id != "" {
		return h.withPartition(id, func(p *partition) { p.append(contents) })
	}
	for i, key := range keys {
		h.route(key).append(contents[i : i+1])
	}
	return nil
}

// AppendMarker uses up a sequence number.
func (h *Hub) AppendMarker(id string) error {
	return h.withPartition(id, func(p *partition) { p.append([]eventlog.Content{{Marker: true}}) })
}

// LastSequence returns a partition's newest sequence number, or -1.
func (h *Hub) LastSequence(id string) int64 {
	h.mu.RLock()
	defer h.mu.RUnlock()
	p, err := h.partition(id)
	if err != nil {
		return -1
	}
	return p.log.Bounds().Last.Sequence
}

// Expire drops a partition's events with sequence numbers below before.
func (h *Hub) Expire(id string, before int64) error {
	return h.withPartition(id, func(p *partition) { p.log.Expire(before) })
}

// AddPartitions adds n empty partitions.
func (h *Hub) AddPartitions(n int) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if n < 1 || n > MaxPartitions-len(h.partitions) {
		return fmt.Errorf("emulator: cannot add %d partitions to %d: add at least 1, up to a total of %d", n, len(h.partitions), MaxPartitions)
	}
	h.grow(n)
	return nil
}

// Recreate replaces the hub with an empty one of the same size.
func (h *Hub) Recreate() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retire("The event hub was deleted.")
	n := len(h.partitions)
	h.partitions, h.segment = nil, firstSegment
	h.grow(n)
}

// retire makes way for another copy of the hub: it detaches senders and
// receivers, and moves the creation time on. It needs h.mu.
func (h *Hub) retire(reason string) {
	cause := wire.Errorf(wire.DetachForced, "%s", reason)
	for l := range h.producers {
		l.evict(cause)
	}
	for _, p := range h.partitions {
		p.evictAll(cause)
	}
	// A second at least, so that a client that keeps whole seconds sees the change.
	h.created = h.created.Add(max(time.Second, time.Since(h.created)))
}

// Receivers lists the attached receivers, by partition and then by age.
func (h *Hub) Receivers() []Receiver {
	var receivers []Receiver
	h.eachPartition("", func(p *partition) int {
		return p.each(func(c *consumer) { receivers = append(receivers, c.Receiver) })
	})
	return receivers
}

// DetachReceivers detaches the receivers of a partition, or of all for "", and counts them.
func (h *Hub) DetachReceivers(id, condition, text string) int {
	cause := wire.Errorf(wire.Condition(condition), "%s", text)
	return h.eachPartition(id, func(p *partition) int { return p.evictAll(cause) })
}

// MuteReceivers silences the receivers of a partition, or of all for "", and counts them.
func (h *Hub) MuteReceivers(id string) int {
	return h.eachPartition(id, func(p *partition) int {
		return p.each(func(c *consumer) { c.link.muted.Store(true) })
	})
}

// SetWarmUp sets how long new receivers of a partition, or of all for "", get nothing.
func (h *Hub) SetWarmUp(id string, d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	setFor(h.warmUps, id, d)
}

// RefuseReceivers sets the error that new receivers of a partition, or of all for "", get.
// An empty condition admits them again.
func (h *Hub) RefuseReceivers(id, condition, text string) {
	var refusal *wire.Error
	if condition != "" {
		refusal = wire.Errorf(wire.Condition(condition), "%s", text)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	setFor(h.refusals, id, refusal)
}

// setFor changes one partition's setting, or every partition's for "".
func setFor[T any](settings map[string]T, id string, value T) {
	if id == "" {
		clear(settings)
	}
	settings[id] = value
}

func settingOf[T any](settings map[string]T, id string) T {
	if value, ok := settings[id]; ok {
		return value
	}
	return settings[""]
}

func (h *Hub) eachPartition(id string, count func(*partition) int) (total int) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, p := range h.partitions {
		if id == "" || id == p.id {
			total += count(p)
		}
	}
	return total
}
