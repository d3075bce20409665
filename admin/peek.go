package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// peekTimeout outlasts a throttled link's first event. Only time tells such a
	// link from one that has nothing but a transaction's markers ahead of it.
	peekTimeout  = 15 * time.Second
	peekAttempts = 3
)

// peeker reads single events of a partition that is owned under epoch.
type peeker struct {
	broker    broker.Broker
	partition string
	epoch     int64
	end       broker.Partition
}

// first returns the position of the first event that a link from start delivers.
// After the partition's last offset, that is the next sequence number. It reports
// false, with no error, if the event cannot be decoded or none comes.
func (p peeker) first(ctx context.Context, start broker.Link) (records.Position, bool, error) {
	if start.Offset != "" && start.Offset == p.end.LastOffset {
		return records.Position{SequenceNumber: p.end.Last + 1}, true, nil
	}
	start.Partition, start.OwnerLevel = p.partition, p.epoch
	waiting, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		event, err := broker.Peek(waiting, p.broker, start)
		if event != nil {
			return records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}, true, nil
		}
		if err == nil || waiting.Err() != nil {
			return records.Beginning, false, context.Cause(ctx)
		}
		if attempt == peekAttempts || broker.IsSetup(err) || !retry.Sleep(waiting, retryDelay) {
			return records.Beginning, false, fmt.Errorf("reading an event to find its position: %w", err)
		}
	}
}
