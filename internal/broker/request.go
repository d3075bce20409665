package broker

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/internal/records"
)

// Hub implements [Broker].
func (b *Client) Hub(ctx context.Context) (Hub, error) {
	reply, err := b.describe(ctx, "com.microsoft:eventhub", "")
	if err != nil {
		return Hub{}, err
	}
	created, dated := reply["created_at"].(time.Time)
	partitions, _ := reply["partition_ids"].([]string)
	if !dated || len(partitions) == 0 {
		return Hub{}, fmt.Errorf("%w: its description lacks the partitions or the creation time", ErrBusy)
	}
	slices.SortFunc(partitions, records.ComparePartitions)
	replicas, _ := integer(reply["georeplication_factor"]) // not every kind of hub is known to send it
	return Hub{Created: created, Partitions: partitions, GeoReplicated: replicas > 1}, nil
}

// Partition implements [Broker].
func (b *Client) Partition(ctx context.Context, id string) (p Partition, _ error) {
	reply, err := b.describe(ctx, "com.microsoft:partition", id)
	if err != nil {
		return Partition{}, err
	}
	var found [5]bool
	p.First, found[0] = integer(reply["begin_sequence_number"])
	p.Last, found[1] = integer(reply["last_enqueued_sequence_number"])
	p.LastOffset, found[2] = reply["last_enqueued_offset"].(string)
	p.LastEnqueued, found[3] = reply["last_enqueued_time_utc"].(time.Time)
	p.Empty, found[4] = reply["is_partition_empty"].(bool)
	if slices.Contains(found[:], false) {
		return Partition{}, fmt.Errorf("%w: its description of partition %s is incomplete", ErrBusy, id)
	}
	return p, nil
}

// describe asks $management about the hub, or about one of its partitions.
func (b *Client) describe(ctx context.Context, kind, partition string) (map[string]any, error) {
	body, err := retryIfBroken(ctx, func() (any, error) { return b.manage(ctx, kind, partition) })
	reply, _ := body.(map[string]any)
	return reply, err
}

func (b *Client) manage(ctx context.Context, kind, partition string) (body any, _ error) {
	c, err := b.connect(ctx, 0)
	if err != nil {
		return nil, err
	}
	c.management.links() // they open while a credential is asked
	t, err := b.sign(ctx, b.target.audience(b.target.Name), time.Time{})
	if err != nil {
		return nil, err
	}
	properties := map[string]any{"operation": "READ", "name": b.target.Name, "type": kind, "security_token": t.text}
	if partition != "" {
		properties["partition"] = partition
	}
	return c.management.ask(ctx, &amqp.Message{ApplicationProperties: properties})
}

// integer takes a signed number of any width.
func integer(value any) (int64, bool) {
	if v := reflect.ValueOf(value); v.CanInt() {
		return v.Int(), true
	}
	return 0, false
}
