package broker

import "github.com/ehbaton/baton/emulator/internal/wire"

const (
	typeHub       = "com.microsoft:eventhub"
	typePartition = "com.microsoft:partition"
)

// ManagementCalls counts the requests made to $management.
func (b *Broker) ManagementCalls() int64 { return b.managementCalls.Load() }

// manage answers a request to $management.
func (c *conn) manage(request wire.Message) (wire.Encoded, *wire.Error) {
	c.broker.managementCalls.Add(1)
	properties := request.Section(wire.TypeApplicationProperties)
	hub, _ := properties.Lookup("name").Text()
	if err := c.mayManage(hub, properties.Lookup("security_token")); err != nil {
		return nil, err
	}
	kind := properties.Lookup("type")
	if !properties.Lookup("operation").Is("READ") || !kind.Is(typeHub) && !kind.Is(typePartition) {
		return nil, wire.Errorf(wire.NotImplemented, "The only operation of $management is READ, of %s or %s.", typeHub, typePartition)
	}
	h := c.broker.hub(hub)
	if h == nil {
		return nil, entityNotFound(hub)
	}
	if kind.Is(typeHub) {
		return h.describeHub(), nil
	}
	id, _ := properties.Lookup("partition").Text()
	return h.describePartition(id)
}

// mayManage checks a request's token. A request without one relies on the connection's
// claims. So does one from Python's 5.11.0, which sends a list in the token's place.
func (c *conn) mayManage(hub string, token wire.Value) *wire.Error {
	if text, ok := tokenText(token); ok {
		_, err := c.broker.verifyToken(text, c.resource(hub), neverExpires)
		return err
	}
	for _, right := range []Right{Send, Listen} {
		if c.claims.allow(right, hub+"/$management") || c.claims.allow(right, "$management") {
			return nil
		}
	}
	return wire.Errorf(wire.UnauthorizedAccess, "Unauthorized access. The request has no security_token.")
}

func (h *Hub) describeHub() wire.Encoded {
	h.mu.RLock()
	defer h.mu.RUnlock()
	ids := make([]string, len(h.partitions))
	for i, p := range h.partitions {
		ids[i] = p.id
	}
	replicas := int32(1)
	if h.broker.geoReplicated.Load() {
		replicas = 2
	}
	return wire.Map(
		wire.String("name"), wire.String(h.name),
		wire.String("type"), wire.String(typeHub),
		wire.String("created_at"), wire.Timestamp(h.created.UnixMilli()),
		wire.String("partition_count"), wire.Int(int32(len(ids))),
		wire.String("partition_ids"), wire.Strings(ids...),
		wire.String("georeplication_factor"), wire.Int(replicas),
	)
}

func (h *Hub) describePartition(id string) (wire.Encoded, *wire.Error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	p, err := h.partition(id)
	if err != nil {
		return nil, err
	}
	bounds := p.log.Bounds()
	return wire.Map(
		wire.String("name"), wire.String(h.name),
		wire.String("type"), wire.String(typePartition),
		wire.String("partition"), wire.String(p.id),
		wire.String("begin_sequence_number"), wire.Long(bounds.First),
		wire.String("last_enqueued_sequence_number"), wire.Long(bounds.Last.Sequence),
		wire.String("last_enqueued_offset"), appendOffset(nil, bounds.Last, h.broker.geoReplicated.Load()),
		wire.String("last_enqueued_time_utc"), wire.Timestamp(bounds.Last.Enqueued),
		wire.String("is_partition_empty"), wire.Bool(bounds.Empty),
	), nil
}
