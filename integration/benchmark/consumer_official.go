//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
)

// batchHandler takes what one receive returned.
type batchHandler func(partition string, events []*event)

// readWithOfficial runs azeventhubs.Processor at its default timings. When ctx
// ends, every partition saves a last checkpoint before any is released.
func readWithOfficial(ctx context.Context, s spec, handle batchHandler) error {
	consumer, err := s.Endpoints.consumerClient()
	if err != nil {
		return err
	}
	container, err := s.Endpoints.containerClient()
	if err != nil {
		return err
	}
	store, err := checkpoints.NewBlobStore(container, nil)
	if err != nil {
		return err
	}
	official, err := azeventhubs.NewProcessor(consumer, store, &azeventhubs.ProcessorOptions{
		LoadBalancingStrategy: azeventhubs.ProcessorStrategy(s.Side),
		StartPositions:        azeventhubs.StartPositions{Default: azeventhubs.StartPosition{Earliest: new(true)}},
	})
	if err != nil {
		return err
	}

	owning, release := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer release()
		var loops sync.WaitGroup
		defer loops.Wait()
		for client := official.NextPartitionClient(ctx); client != nil; client = official.NextPartitionClient(ctx) {
			loops.Go(func() {
				// The processor opens a closed partition again if it still owns it.
				if err := readOfficialPartition(ctx, s, client, handle); err != nil {
					log.Printf("partition %s: %v", client.PartitionID(), err)
				}
			})
		}
	}()
	return official.Run(owning)
}

func readOfficialPartition(ctx context.Context, s spec, client *azeventhubs.ProcessorPartitionClient, handle batchHandler) error {
	var unsaved *event
	var err error
	for saved := time.Now(); err == nil && ctx.Err() == nil; {
		var events []*event
		if events, err = client.ReceiveEvents(ctx, s.Count, nil); len(events) == 0 {
			continue
		}
		handle(client.PartitionID(), events)
		unsaved = events[len(events)-1]
		if time.Since(saved) >= s.Checkpoint && client.UpdateCheckpoint(ctx, unsaved, nil) == nil {
			unsaved, saved = nil, time.Now()
		}
	}
	if failure, ok := errors.AsType[*azeventhubs.Error](err); ok && failure.Code == azeventhubs.ErrorCodeOwnershipLost {
		// The new owner has read the checkpoint already, and this write could rewind its own.
		unsaved, err = nil, nil
	}
	if ctx.Err() != nil {
		err = nil
	}

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if unsaved != nil {
		err = errors.Join(err, client.UpdateCheckpoint(closing, unsaved, nil))
	}
	return errors.Join(err, client.Close(closing))
}
