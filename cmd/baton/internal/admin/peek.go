package admin

import (
	"context"
	"errors"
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

// peeker reads single events of a partition that is held under epoch.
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
	start.Partition, start.OwnerLevel, start.Prefetch = p.partition, p.epoch, 1
	waiting, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	from := start.Time.Truncate(time.Millisecond)
	for attempt := 1; ; attempt++ {
		found := make(chan records.Position, 1)
		err := p.broker.Stream(waiting, start, func(events []*broker.Event) (int64, bool) {
			for _, event := range events {
				if event.SequenceNumber > start.Sequence && (event.EnqueuedTime == nil || !event.EnqueuedTime.Before(from)) {
					found <- records.Position{Offset: event.Offset, SequenceNumber: event.SequenceNumber}
					return 0, false
				}
			}
			return 0, true
		})
		select {
		case position := <-found:
			return position, true, nil
		default:
		}
		if waiting.Err() != nil || errors.Is(err, broker.ErrUndecodable) {
			return records.Beginning, false, context.Cause(ctx)
		}
		if attempt == peekAttempts || broker.IsSetup(err) || !retry.Sleep(waiting, pause) {
			return records.Beginning, false, fmt.Errorf("reading an event to find its position: %w", err)
		}
	}
}
