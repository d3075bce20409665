// Package officialloop reads a hub with azeventhubs.Processor, as a careful user
// would. The benchmark compares Baton with it.
package officialloop

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Variable gives a process its [Loop], as JSON.
const Variable = "BATON_BENCHMARK_LOOP"

// closeTimeout bounds a partition's last checkpoint and close.
const closeTimeout = 10 * time.Second

// Loop says what to read, and how.
type Loop struct {
	// Broker and Storage are connection strings.
	Broker, Hub, Storage, Container string

	Strategy   azeventhubs.ProcessorStrategy
	Count      int           // events asked for in one receive
	Checkpoint time.Duration // the interval; zero is after every receive
}

// Handler takes what one receive returned.
type Handler func(partition string, events []*azeventhubs.ReceivedEventData)

// Read runs the processor at its default timings. When ctx ends, every partition
// saves a last checkpoint before any is released.
func (l Loop) Read(ctx context.Context, handle Handler) error {
	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(l.Broker, l.Hub, azeventhubs.DefaultConsumerGroup, nil)
	if err != nil {
		return err
	}
	blobs, err := container.NewClientFromConnectionString(l.Storage, l.Container, nil)
	if err != nil {
		return err
	}
	store, err := checkpoints.NewBlobStore(blobs, nil)
	if err != nil {
		return err
	}
	official, err := azeventhubs.NewProcessor(consumer, store, &azeventhubs.ProcessorOptions{
		LoadBalancingStrategy: l.Strategy,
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
				if err := l.readPartition(ctx, client, handle); err != nil {
					log.Printf("partition %s: %v", client.PartitionID(), err)
				}
			})
		}
	}()
	return official.Run(owning)
}

func (l Loop) readPartition(ctx context.Context, client *azeventhubs.ProcessorPartitionClient, handle Handler) error {
	var unsaved *azeventhubs.ReceivedEventData
	var err error
	for saved := time.Now(); err == nil && ctx.Err() == nil; {
		var events []*azeventhubs.ReceivedEventData
		if events, err = client.ReceiveEvents(ctx, l.Count, nil); len(events) == 0 {
			continue
		}
		handle(client.PartitionID(), events)
		unsaved = events[len(events)-1]
		if time.Since(saved) >= l.Checkpoint && client.UpdateCheckpoint(ctx, unsaved, nil) == nil {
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
