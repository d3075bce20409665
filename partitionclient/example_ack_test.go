package partitionclient_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// A pool of goroutines finishes events out of order, so it acknowledges each one. The checkpoint
// never passes an event that is still being worked on, and a handoff waits for them all.
// The functions serve and exampleHub are those of the package's example.
func ExampleClient_Ack() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	check(err)

	check(serve(context.Background(), p, func(client *partitionclient.Client) {
		readInPool(client, func(_ context.Context, event *azeventhubs.ReceivedEventData) error {
			_, err := fmt.Printf("%s\n", event.Body)
			return err
		})
	}))
	// Unordered output:
	// a
	// b
	// c
}

type work func(context.Context, *azeventhubs.ReceivedEventData) error

// readInPool works on eight events at a time. It does not keep the events of one key in order.
func readInPool(client *partitionclient.Client, do work) {
	queue := make(chan *azeventhubs.ReceivedEventData)
	var pool sync.WaitGroup
	for range 8 {
		pool.Go(func() {
			for event := range queue {
				finish(client, event, do)
			}
		})
	}
	defer pool.Wait()
	defer close(queue)
	for {
		// A handoff waits for all that was received, so take no more than fits in the drain timeout.
		events, err := client.ReceiveEvents(client.Context(), 8)
		if err != nil {
			return // delivery has ended, and the pool finishes what it has
		}
		for _, event := range events {
			queue <- event
		}
	}
}

// finish tries until it succeeds or the tenure is over. The next owner then gets the event.
func finish(client *partitionclient.Client, event *azeventhubs.ReceivedEventData, do work) {
	for ctx := client.Context(); ctx.Err() == nil; {
		err := do(ctx, event)
		if err == nil {
			client.Ack(event)
			return
		}
		log.Printf("partition %s, event %d: %v", client.PartitionID(), event.SequenceNumber, err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
