package sender

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/internal/broker"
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
	last     int              // the round's last line
	due      <-chan time.Time // nil without a batch
}

func (r *round) add(ctx context.Context, e event) error {
	if e.Message == nil {
		r.progress.Empty++
		return nil
	}
	if e.wrapped {
		r.progress.Wrapped++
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
		}
		r.batches[to] = batch
	}
	r.last, r.bytes = e.number, r.bytes+e.size
	return nil
}

func (r *round) flush(ctx context.Context) error {
	batches := r.batches
	if batches == nil {
		return nil
	}
	r.batches, r.bytes, r.due = nil, 0, nil
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var sends errgroup.Group
	events := 0
	for _, batch := range batches {
		events += int(batch.NumEvents())
		sends.Go(func() error { return r.producer.SendEventDataBatch(ctx, batch, nil) })
	}
	if err := sends.Wait(); err != nil {
		r.progress.Unsure = r.last
		return fmt.Errorf("sending failed: %w", broker.Classify(err))
	}
	r.progress.Events += events
	r.progress.Through = r.last
	return nil
}
