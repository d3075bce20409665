package broker

import "github.com/ehbaton/baton/emulator/internal/wire"

const (
	typeHub       = "com.microsoft:eventhub"
	typePartition = "com.microsoft:partition"
)

// manage answers a request to $management.
func (c *conn) manage(request wire.Message) (wire.Encoded, *wire.Error) {
	b := c.broker
	b.managementCalls.Add(1)
	properties := request.Section(wire.TypeApplicationProperties)
	hub, _ := properties.Lookup("name").Text()
	if err := c.mayManage(hub, properties.Lookup("security_token")); err != nil {
		return nil, err
	}
	kind := properties.Lookup("type")
	if !properties.Lookup("operation").Is("READ") || !kind.Is(typeHub) && !kind.Is(typePartition) {
		return nil, wire.Errorf(wire.NotImplemented, "The only operation of $management is READ, of %s or %s.", typeHub, typePartition)
	}
	if !b.isHub(hub) {
		return nil, entityNotFound(hub)
	}
	if kind.Is(typeHub) {
		return b.describeHub(), nil
	}
	id, _ := properties.Lookup("partition").Text()
	return b.describePartition(id)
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

func (b *Broker) describeHub() wire.Encoded {
	b.mu.RLock()
	defer b.mu.RUnlock()
	ids := make([]string, len(b.partitions))
	for i, p := range b.partitions {
		ids[i] = p.id
	}
	replicas := int32(1)
	if b.geoReplicated.Load() {
		replicas = 2
	}
	return wire.Map(
		wire.String("name"), wire.String(b.config.Hub),
		wire.String("type"), wire.String(typeHub),
		wire.String("created_at"), wire.Timestamp(b.created.UnixMilli()),
		wire.String("partition_count"), wire.Int(int32(len(ids))),
		wire.String("partition_ids"), wire.Strings(ids...),
		wire.String("georeplication_factor"), wire.Int(replicas),
	)
}

func (b *Broker) describePartition(id string) (wire.Encoded, *wire.Error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	p, err := b.partition(id)
	if err != nil {
		return nil, err
	}
	bounds := p.log.Bounds()
	return wire.Map(
		wire.String("name"), wire.String(b.config.Hub),
		wire.String("type"), wire.String(typePartition),
		wire.String("partition"), wire.String(p.id),
		wire.String("begin_sequence_number"), wire.Long(bounds.First),
		wire.String("last_enqueued_sequence_number"), wire.Long(bounds.Last.Sequence),
		wire.String("last_enqueued_offset"), appendOffset(nil, bounds.Last, b.geoReplicated.Load()),
		wire.String("last_enqueued_time_utc"), wire.Timestamp(bounds.Last.Enqueued),
		wire.String("is_partition_empty"), wire.Bool(bounds.Empty),
	), nil
}
