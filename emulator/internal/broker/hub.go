package broker

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// MaxPartitions is the most that the service's largest tier allows.
const MaxPartitions = 1024

// grow needs b.mu.
func (b *Broker) grow(n int) {
	for range n {
		b.partitions = append(b.partitions, &partition{id: strconv.Itoa(len(b.partitions)), log: eventlog.New(b.config.Retention, b.segment)})
	}
}

// partition needs b.mu.
func (b *Broker) partition(id string) (*partition, *wire.Error) {
	i, err := strconv.Atoi(id)
	if err != nil || i < 0 || i >= len(b.partitions) || b.partitions[i].id != id {
		return nil, wire.Errorf(wire.ArgumentOutOfRange, "The specified partition is invalid for an EventHub partition sender or receiver. It should be between 0 and %d.", len(b.partitions)-1)
	}
	return b.partitions[i], nil
}

func (b *Broker) isHub(name string) bool { return strings.EqualFold(name, b.config.Hub) }

// group returns the configured spelling of a consumer group.
func (b *Broker) group(name string) (string, bool) {
	i := slices.IndexFunc(b.config.ConsumerGroups, func(group string) bool { return strings.EqualFold(group, name) })
	if i < 0 {
		return "", false
	}
	return b.config.ConsumerGroups[i], true
}

func entityNotFound(path string) *wire.Error {
	return wire.Errorf(wire.NotFound, "The messaging entity '%.300s' could not be found.", path)
}

func (b *Broker) withPartition(id string, use func(*partition)) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	p, err := b.partition(id)
	if err != nil {
		return b.noPartition(id)
	}
	use(p)
	return nil
}

// noPartition needs b.mu.
func (b *Broker) noPartition(id string) error {
	return fmt.Errorf("emulator: no partition %q: the hub has 0 to %d", id, len(b.partitions)-1)
}

// Append stores one event for each body, or none.
func (b *Broker) Append(id string, bodies [][]byte) error {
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
	return b.withPartition(id, func(p *partition) { p.append(contents) })
}

// AppendMessages stores encoded messages in a partition, or each by its key for "".
func (b *Broker) AppendMessages(id string, messages [][]byte) error {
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
		return b.withPartition(id, func(p *partition) { p.append(contents) })
	}
	for i, key := range keys {
		b.route(key).append(contents[i : i+1])
	}
	return nil
}

// AppendMarker uses up a sequence number.
func (b *Broker) AppendMarker(id string) error {
	return b.withPartition(id, func(p *partition) { p.append([]eventlog.Content{{Marker: true}}) })
}

// LastSequence returns a partition's newest sequence number, or -1.
func (b *Broker) LastSequence(id string) int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	p, err := b.partition(id)
	if err != nil {
		return -1
	}
	return p.log.Bounds().Last.Sequence
}

// Expire drops a partition's events with sequence numbers below before.
func (b *Broker) Expire(id string, before int64) error {
	return b.withPartition(id, func(p *partition) { p.log.Expire(before) })
}

// AddPartitions adds n empty partitions.
func (b *Broker) AddPartitions(n int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n < 1 || n > MaxPartitions-len(b.partitions) {
		return fmt.Errorf("emulator: cannot add %d partitions to %d: add at least 1, up to a total of %d", n, len(b.partitions), MaxPartitions)
	}
	b.grow(n)
	return nil
}

// RecreateHub replaces the hub with an empty one of the same size.
func (b *Broker) RecreateHub() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retire("The event hub was deleted.")
	n := len(b.partitions)
	b.partitions, b.segment = nil, firstSegment
	b.grow(n)
}

// retire makes way for another copy of the hub: it detaches senders and
// receivers, and moves the creation time on. It needs b.mu.
func (b *Broker) retire(reason string) {
	cause := wire.Errorf(wire.DetachForced, "%s", reason)
	for l := range b.producers {
		l.evict(cause)
	}
	for _, p := range b.partitions {
		p.evictAll(cause)
	}
	// A second at least, so that a client that keeps whole seconds sees the change.
	b.created = b.created.Add(max(time.Second, time.Since(b.created)))
}

// ManagementCalls counts the requests made to $management.
func (b *Broker) ManagementCalls() int64 { return b.managementCalls.Load() }

// Receivers lists the attached receivers, by partition and then by age.
func (b *Broker) Receivers() []Receiver {
	var receivers []Receiver
	b.eachPartition("", func(p *partition) int {
		return p.each(func(c *consumer) { receivers = append(receivers, c.Receiver) })
	})
	return receivers
}

// DetachReceivers detaches the receivers of a partition, or of all for "", and counts them.
func (b *Broker) DetachReceivers(id, condition, text string) int {
	cause := wire.Errorf(wire.Condition(condition), "%s", text)
	return b.eachPartition(id, func(p *partition) int { return p.evictAll(cause) })
}

// MuteReceivers silences the receivers of a partition, or of all for "", and counts them.
func (b *Broker) MuteReceivers(id string) int {
	return b.eachPartition(id, func(p *partition) int {
		return p.each(func(c *consumer) { c.link.muted.Store(true) })
	})
}

// SetWarmUp sets how long new receivers of a partition, or of all for "", get nothing.
func (b *Broker) SetWarmUp(id string, d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	setFor(b.warmUps, id, d)
}

// RefuseReceivers sets the error that new receivers of a partition, or of all for "", get.
// An empty condition admits them again.
func (b *Broker) RefuseReceivers(id, condition, text string) {
	var refusal *wire.Error
	if condition != "" {
		refusal = wire.Errorf(wire.Condition(condition), "%s", text)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	setFor(b.refusals, id, refusal)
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

func (b *Broker) eachPartition(id string, count func(*partition) int) (total int) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, p := range b.partitions {
		if id == "" || id == p.id {
			total += count(p)
		}
	}
	return total
}
