package sender

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

const (
	// linger is how long the first line of a round waits for others.
	linger = 20 * time.Millisecond
	// A round ends when it has maxBatches, or when its lines have maxRoundBytes.
	maxBatches    = 64
	maxRoundBytes = 32 << 20
)

// round holds the batches of consecutive lines, one for each route. They are sent
// together, so that lines of many keys do not each cost a round trip. The next round
// waits for them all, which keeps the order within a route.
type round struct {
	*Sender
	progress Progress
	batches  map[route]*azeventhubs.EventDataBatch
	bytes    int
	lines    Span
	due      <-chan time.Time // nil without a batch
}

func (r *round) add(ctx context.Context, e event) error {
	if e.Message == nil {
		r.progress.Empty++
		return nil
	}
	to := r.options.route(e)
	if batch := r.batches[to]; batch == nil || r.bytes >= maxRoundBytes || to.add(batch, e) != nil {
		if batch != nil || r.bytes >= maxRoundBytes || len(r.batches) == maxBatches || r.options.inOneOrder() {
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
		batch, err := r.begin(ctx, e)
		if err != nil {
			return errors.Join(err, r.flush(ctx))
		}
		if r.batches == nil {
			r.batches, r.due = map[route]*azeventhubs.EventDataBatch{}, time.After(linger)
			r.lines.First = e.number
		}
		r.batches[to] = batch
	}
	r.lines.Last, r.bytes = e.number, r.bytes+e.size
	return nil
}

func (r *round) flush(ctx context.Context) error {
	batches := r.batches
	if batches == nil {
		return nil
	}
	r.batches, r.bytes, r.due = nil, 0, nil
	events, total := 0, len(batches)
	for _, batch := range batches {
		events += int(batch.NumEvents())
	}
	doubts := 0
	err := r.persist(ctx, func(ctx context.Context, c *connection) error {
		unanswered, err := c.send(ctx, batches)
		if unanswered {
			doubts++
		}
		return err
	})
	if doubts > 1 || doubts == 1 && len(batches) < total {
		r.progress.Twice = append(r.progress.Twice, r.lines)
		// This is said at once, since input from a pipe may not end for days.
		r.options.Notify(fmt.Sprintf("warning: an acknowledgement was lost and its batch sent again, so %s may be there twice", r.lines))
	}
	if err != nil {
		if doubts > 0 || len(batches) < total {
			r.progress.Unsure = r.lines.Last
		}
		return fmt.Errorf("sending failed: %w", err)
	}
	r.progress.Events += events
	r.progress.Through = r.lines.Last
	return nil
}
