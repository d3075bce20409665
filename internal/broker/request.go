package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/records"
)

const (
	requestTimeout = 10 * time.Second
	// maxRequests bounds the management requests that wait for a reply, counting
	// those whose callers gave up. Only closing the connection ends one.
	maxRequests = 128
)

// request runs one management call in a goroutine of its own, because the SDK
// does not give up on every call when its context ends.
func request[T any](ctx context.Context, b *SDK, number int, call func(*connection) (T, error)) (T, *connection, error) {
	var value, none T
	done := make(chan error, 1)
	c, err := b.spawn(number, func(c *connection) {
		defer c.requests.Add(-1)
		if c.requests.Add(1) > maxRequests {
			b.retire(c)
			done <- errTimeout
			return
		}
		var err error
		value, err = call(c)
		done <- err
	})
	if err != nil {
		return none, nil, err
	}
	select {
	case err := <-done:
		if err != nil && c.life.Err() != nil {
			return none, c, errClosed
		}
		return value, c, Classify(err)
	case <-time.After(b.timeout):
		return none, c, errTimeout
	case <-ctx.Done():
		return none, c, ctx.Err()
	}
}

// Hub implements [Broker].
func (b *SDK) Hub(ctx context.Context) (Hub, error) { return b.describe(ctx, mainConnection) }

// describe asks about the hub on one connection. It is also the test of that one's health.
func (b *SDK) describe(ctx context.Context, number int) (Hub, error) {
	before := b.arrivals()
	get := func(c *connection) (azeventhubs.EventHubProperties, error) {
		return c.client.GetEventHubProperties(c.life, nil)
	}
	properties, c, err := request(ctx, b, number, get)
	if worthRepeating(ctx, err) {
		// The failure made the SDK drop a management link left from a lost connection.
		properties, c, err = request(ctx, b, number, get)
	}
	switch {
	case err == nil && len(properties.PartitionIDs) == 0:
		return Hub{}, fmt.Errorf("%w: it lists no partitions", ErrBusy)
	case err == nil:
		slices.SortFunc(properties.PartitionIDs, records.ComparePartitions)
		return Hub{Created: properties.CreatedOn, Partitions: properties.PartitionIDs, GeoReplicated: properties.GeoReplicationEnabled}, nil
	case ctx.Err() != nil || answered(err):
	case errors.Is(err, errTimeout):
		err = b.timedOut(c, before)
	default:
		b.retire(c)
	}
	return Hub{}, err
}

// timedOut tells a busy hub from a dead network by whether events came while c
// did not answer. What silences the main connection seldom spares the others.
func (b *SDK) timedOut(c *connection, before map[*connection]int64) error {
	heard := func(c *connection) bool { return c.events.Load() > before[c] }
	if !heard(c) {
		b.retire(c)
	}
	for other := range b.arrivals() {
		if heard(other) {
			return fmt.Errorf("%w: %w", ErrBusy, errTimeout)
		}
	}
	if c.number == mainConnection {
		b.retireIf(func(other *connection) bool {
			_, old := before[other]
			return old
		})
	}
	return errTimeout
}

// Partition implements [Broker].
func (b *SDK) Partition(ctx context.Context, id string) (Partition, error) {
	get := func(c *connection) (azeventhubs.PartitionProperties, error) {
		return c.client.GetPartitionProperties(c.life, id, nil)
	}
	p, _, err := request(ctx, b, mainConnection, get)
	if worthRepeating(ctx, err) {
		// The SDK repairs a broken management link only when a hub request fails on it.
		if _, err = b.Hub(ctx); err == nil {
			p, _, err = request(ctx, b, mainConnection, get)
		}
	}
	if err != nil {
		return Partition{}, err
	}
	return Partition{
		First: p.BeginningSequenceNumber, Last: p.LastEnqueuedSequenceNumber,
		LastOffset: p.LastEnqueuedOffset, LastEnqueued: p.LastEnqueuedOn, Empty: p.IsEmpty,
	}, nil
}

func worthRepeating(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil && !answered(err) && !errors.Is(err, errTimeout)
}
