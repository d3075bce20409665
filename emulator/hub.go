package emulator

import (
	"fmt"
	"time"

	"github.com/ehbaton/baton/emulator/internal/broker"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// Hub is one of an emulator's event hubs, with partitions, consumer groups, events and
// receivers of its own. Its methods touch no other hub, and are safe for concurrent use.
// Clients reach it with the emulator's connection string and HubName.
type Hub struct {
	emulator *Emulator
	hub      *broker.Hub
}

// AddHub adds an empty event hub, such as one for dead letters, which clients can use at
// once. Nil options mean the defaults. Names that differ only in case are the same name,
// as in the service, and one that is taken is an error.
func (e *Emulator) AddHub(name string, options *HubOptions) (*Hub, error) {
	o, err := resolveHub(name, options)
	if err != nil {
		return nil, fmt.Errorf("emulator: adding hub %q: %w", name, err)
	}
	hub, err := e.broker.AddHub(name, o.Partitions, append([]string{defaultGroup}, o.ConsumerGroups...))
	if err != nil {
		return nil, fmt.Errorf("emulator: adding hub %q: %w", name, err)
	}
	return &Hub{emulator: e, hub: hub}, nil
}

// HubName returns the name of the event hub, spelled as it was given.
func (h *Hub) HubName() string { return h.hub.Name() }

// Link describes a receiver that is attached to a partition.
type Link struct {
	// ConsumerGroup is spelled as in the options, however the client spelled it.
	ConsumerGroup string
	Partition     string
	// Epoch is the receiver's owner level, or nil if it has none.
	Epoch *int64
	// Name is the receiver's name, which the Go SDK takes from its InstanceID.
	Name string
	// Connection is equal for links that share a connection, and is never reused.
	Connection int64
	// Filter is the start position as sent, such as "amqp.annotation.x-opt-offset > '-1'".
	Filter string
}

// Append stores one event for each body in a partition, without a client. It
// copies the bodies, and stores all of them or none.
func (h *Hub) Append(partition string, bodies ...[]byte) error {
	return h.hub.Append(partition, bodies)
}

// AppendMarker uses up a partition's next sequence number and offset, as the
// commit marker of a Kafka transaction does. The partition's properties count
// the marker as an event, but no receiver ever gets it.
func (h *Hub) AppendMarker(partition string) error { return h.hub.AppendMarker(partition) }

// LastSequence returns the sequence number of the last event or marker in a
// partition, or -1 if there was none or the partition does not exist.
func (h *Hub) LastSequence(partition string) int64 { return h.hub.LastSequence(partition) }

// Links returns the attached receivers, ordered by partition and then by age.
func (h *Hub) Links() []Link {
	var links []Link
	for _, r := range h.hub.Receivers() {
		link := Link{ConsumerGroup: r.ConsumerGroup, Partition: r.Partition, Name: r.Name, Connection: r.Connection, Filter: r.Filter}
		if r.HasEpoch {
			link.Epoch = &r.Epoch
		}
		links = append(links, link)
	}
	return links
}

// DetachLinks detaches the receivers of a partition, or of every partition for
// "", with amqp:link:detach-forced. It returns how many there were.
func (h *Hub) DetachLinks(partition string) int {
	return h.DetachLinksWith(partition, string(wire.DetachForced), "The link was detached by the broker.")
}

// DetachLinksWith is DetachLinks with another AMQP condition, such as "amqp:not-found", and its text.
func (h *Hub) DetachLinksWith(partition, condition, text string) int {
	return h.hub.DetachReceivers(partition, condition, text)
}

// RefuseLinks refuses each receiver that attaches to a partition from now on, or to
// any for "", with an AMQP condition and its text. An empty condition ends that.
// Receivers that are attached are not affected.
func (h *Hub) RefuseLinks(partition, condition, text string) {
	h.hub.RefuseReceivers(partition, condition, text)
}

// MuteLinks makes the receivers now attached to a partition, or to any for "",
// stay attached but get no further event. Receivers that attach later work. It
// returns how many there were.
func (h *Hub) MuteLinks(partition string) int { return h.hub.MuteReceivers(partition) }

// DelayFirstDelivery makes each receiver that attaches to a partition from now
// on, or to any for "", get nothing until d after its attach, as on a cold or
// throttled link. Zero ends that. Receivers that are attached are not affected.
func (h *Hub) DelayFirstDelivery(partition string, d time.Duration) {
	h.hub.SetWarmUp(partition, d)
}

// SendFault says what goes wrong with an event or a batch that a client sends. The
// zero value means nothing does.
type SendFault struct {
	// Busy refuses it with com.microsoft:server-busy, as a throttled hub does, and asks
	// the sender to wait this long, rounded up to whole seconds. Azure asks for four.
	Busy time.Duration
	// LoseReply cuts the connection in place of the acknowledgement, and Detach
	// detaches the sender's link in its place. The events are stored all the same.
	LoseReply, Detach bool
}

// InterceptSends calls f for each event or batch that a client sends to this hub, retries
// included, and applies the fault that f returns. Nil removes it. Calls of f are concurrent.
// Each holds up its connection, so f must not block or use the emulator.
func (h *Hub) InterceptSends(f func() SendFault) {
	if f == nil {
		h.hub.InterceptSends(nil)
		return
	}
	h.hub.InterceptSends(func() broker.SendFault { return broker.SendFault(f()) })
}

// AddPartitions adds n empty partitions, which changes where partition keys go.
func (h *Hub) AddPartitions(n int) error { return h.hub.AddPartitions(n) }

// ExpireEvents drops the events of a partition whose sequence numbers are below before.
func (h *Hub) ExpireEvents(partition string, before int64) error {
	return h.hub.Expire(partition, before)
}

// RecreateHub acts as if the hub were deleted and created again with as many
// partitions. Its events are gone, sequence numbers start again at 0, its
// creation time is at least a second later, and its senders and receivers are detached.
func (h *Hub) RecreateHub() { h.hub.Recreate() }

// ForceFailover promotes a region that lags behind a geo-replicated hub. Each
// partition named in keep loses its events from sequence number keep[partition]
// on, and uses those numbers again. The others lose nothing. Senders and
// receivers are detached, and the hub reports the new region's creation time, which is
// at least a second later. If it returns an error, nothing has changed.
//
// The service moves all of a namespace's hubs at once: for that, call it on each. The
// package's section "Geo failover" says what receivers get afterwards.
func (h *Hub) ForceFailover(keep map[string]int64) error { return h.hub.ForceFailover(keep) }
