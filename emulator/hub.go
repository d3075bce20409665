package emulator

import (
	"time"

	"github.com/ehbaton/baton/emulator/internal/broker"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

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
func (e *Emulator) Append(partition string, bodies ...[]byte) error {
	return e.broker.Append(partition, bodies)
}

// AppendMarker uses up a partition's next sequence number and offset, as the
// commit marker of a Kafka transaction does. The partition's properties count
// the marker as an event, but no receiver ever gets it.
func (e *Emulator) AppendMarker(partition string) error { return e.broker.AppendMarker(partition) }

// LastSequence returns the sequence number of the last event or marker in a
// partition, or -1 if there was none or the partition does not exist.
func (e *Emulator) LastSequence(partition string) int64 { return e.broker.LastSequence(partition) }

// Links returns the attached receivers, ordered by partition and then by age.
func (e *Emulator) Links() []Link {
	var links []Link
	for _, r := range e.broker.Receivers() {
		link := Link{ConsumerGroup: r.ConsumerGroup, Partition: r.Partition, Name: r.Name, Connection: r.Connection, Filter: r.Filter}
		if r.HasEpoch {
			link.Epoch = &r.Epoch
		}
		links = append(links, link)
	}
	return links
}

// DropConnections cuts every AMQP connection without warning, as a network
// fault would. Their links are gone when it returns, and clients may reconnect.
func (e *Emulator) DropConnections() { e.broker.DropConnections() }

// RefuseConnections starts or ends an outage of the broker, which drops the
// present AMQP connections and cuts each new one at once. The store is not affected.
func (e *Emulator) RefuseConnections(refuse bool) { e.broker.RefuseConnections(refuse) }

// MuteConnections makes the AMQP connections that are open now fall silent: they send
// nothing more, heartbeats included, and ignore what they get. Their receivers count as
// attached until the client hangs up. New connections work. It returns how many there were.
func (e *Emulator) MuteConnections() int { return e.broker.MuteConnections() }

// FailTokens makes $cbs answer every put-token request with a status, such as 500,
// and grant nothing. Zero ends that. Tokens that were put earlier last until they expire.
func (e *Emulator) FailTokens(status int) { e.broker.FailTokens(status) }

// TokenCalls returns how many put-token requests there were, failed ones included.
func (e *Emulator) TokenCalls() int64 { return e.broker.TokenCalls() }

// DetachLinks detaches the receivers of a partition, or of every partition for
// "", with amqp:link:detach-forced. It returns how many there were.
func (e *Emulator) DetachLinks(partition string) int {
	return e.DetachLinksWith(partition, string(wire.DetachForced), "The link was detached by the broker.")
}

// DetachLinksWith is DetachLinks with another AMQP condition, such as "amqp:not-found", and its text.
func (e *Emulator) DetachLinksWith(partition, condition, text string) int {
	return e.broker.DetachReceivers(partition, condition, text)
}

// RefuseLinks refuses each receiver that attaches to a partition from now on, or to
// any for "", with an AMQP condition and its text. An empty condition ends that.
// Receivers that are attached are not affected.
func (e *Emulator) RefuseLinks(partition, condition, text string) {
	e.broker.RefuseReceivers(partition, condition, text)
}

// MuteLinks makes the receivers now attached to a partition, or to any for "",
// stay attached but get no further event. Receivers that attach later work. It
// returns how many there were.
func (e *Emulator) MuteLinks(partition string) int { return e.broker.MuteReceivers(partition) }

// DelayFirstDelivery makes each receiver that attaches to a partition from now
// on, or to any for "", get nothing until d after its attach, as on a cold or
// throttled link. Zero ends that. Receivers that are attached are not affected.
func (e *Emulator) DelayFirstDelivery(partition string, d time.Duration) {
	e.broker.SetWarmUp(partition, d)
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

// InterceptSends calls f for each event or batch that a client sends, retries included,
// and applies the fault that f returns. Nil removes it. Calls of f are concurrent. Each
// holds up its connection, so f must not block or use the emulator.
func (e *Emulator) InterceptSends(f func() SendFault) {
	if f == nil {
		e.broker.InterceptSends(nil)
		return
	}
	e.broker.InterceptSends(func() broker.SendFault { return broker.SendFault(f()) })
}

// AddPartitions adds n empty partitions, which changes where partition keys go.
func (e *Emulator) AddPartitions(n int) error { return e.broker.AddPartitions(n) }

// ExpireEvents drops the events of a partition whose sequence numbers are below before.
func (e *Emulator) ExpireEvents(partition string, before int64) error {
	return e.broker.Expire(partition, before)
}

// RecreateHub acts as if the hub were deleted and created again with as many
// partitions. Its events are gone, sequence numbers start again at 0, its
// creation time is at least a second later, and its senders and receivers are detached.
func (e *Emulator) RecreateHub() { e.broker.RecreateHub() }

// SetGeoReplicated changes Options.GeoReplicated. Attached receivers stay, and
// events that are already stored get offsets of the new form too. The creation
// time does not change, so after a failover it stays the new region's.
func (e *Emulator) SetGeoReplicated(on bool) { e.broker.SetGeoReplicated(on) }

// ForceFailover promotes a region that lags behind a geo-replicated hub. Each
// partition named in keep loses its events from sequence number keep[partition]
// on, and uses those numbers again. The others lose nothing. Senders and
// receivers are detached, the creation time is at least a second later, and new
// events belong to the next replication segment. An error means no change.
//
// A receiver that starts at a lost offset gets every event written since the
// failover. A sequence number does not name its segment, so one that starts at
// a lost number is refused until the partition reaches that number again, and
// from then on passes over the new events below it.
func (e *Emulator) ForceFailover(keep map[string]int64) error { return e.broker.ForceFailover(keep) }

// ManagementCalls returns how many requests there were for the properties of
// the hub or of a partition.
func (e *Emulator) ManagementCalls() int64 { return e.broker.ManagementCalls() }
