// Command sdkv1 reads a hub with the processor of azeventhubs version 1, and writes a JSON
// line for each event. It is a module of its own, so that Baton does not require that version.
//
// Its arguments are its name, the update interval and the ownership expiry.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/checkpoints"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

func main() {
	blobs := must(container.NewClientFromConnectionString(os.Getenv("CHECKPOINTSTORE_STORAGE_CONNECTION_STRING"), os.Getenv("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"), nil))
	consumer := must(azeventhubs.NewConsumerClientFromConnectionString(os.Getenv("EVENTHUB_CONNECTION_STRING"), os.Getenv("EVENTHUB_NAME"),
		azeventhubs.DefaultConsumerGroup, &azeventhubs.ConsumerClientOptions{InstanceID: os.Args[1]}))
	p := must(azeventhubs.NewProcessor(consumer, must(checkpoints.NewBlobStore(blobs, nil)), &azeventhubs.ProcessorOptions{
		LoadBalancingStrategy:       azeventhubs.ProcessorStrategyGreedy,
		UpdateInterval:              must(time.ParseDuration(os.Args[2])),
		PartitionExpirationDuration: must(time.ParseDuration(os.Args[3])),
	}))

	reading, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// The readers save their last checkpoints before the partitions are released.
	owning, release := context.WithCancel(context.Background())
	go func() {
		defer release()
		var readers sync.WaitGroup
		defer readers.Wait()
		for client := p.NextPartitionClient(reading); client != nil; client = p.NextPartitionClient(reading) {
			readers.Go(func() { read(reading, client) })
		}
	}()
	if err := p.Run(owning); err != nil {
		log.Fatal(err)
	}
}

func read(ctx context.Context, client *azeventhubs.ProcessorPartitionClient) {
	defer client.Close(context.Background())
	for ctx.Err() == nil {
		wait, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
		events, err := client.ReceiveEvents(wait, 100, nil)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			log.Print(err)
			return
		}
		for _, event := range events {
			fmt.Printf(`{"partition": %q, "sequence": %d}`+"\n", client.PartitionID(), event.SequenceNumber)
		}
		if len(events) > 0 {
			if err := client.UpdateCheckpoint(context.Background(), events[len(events)-1], nil); err != nil {
				log.Fatal(err)
			}
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
