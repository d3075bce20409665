package partitionclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// A worker reads each client in a goroutine of its own, and marks events once they are written.
// A deploy repeats nothing. A crash repeats the events since the last checkpoint.
func Example() {
	hub, closeHub := exampleHub("hello", "goodbye")
	defer closeHub()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// A real worker has a store that outlives it, such as checkpointstore.NewBlob, and no Until.
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	check(err)
	check(serve(ctx, p, readInOrder))
	// Output:
	// hello
	// goodbye
}

// serve runs p and calls read for each of its clients, until ctx ends or p stops by itself.
func serve(ctx context.Context, p *processor.Processor, read func(*partitionclient.Client)) error {
	// Reading must go on after ctx has ended, while the partitions are handed over.
	working := context.WithoutCancel(ctx)
	defer context.AfterFunc(ctx, func() {
		_ = p.Drain(working)    // it fails only if its context ends
		_ = p.Shutdown(working) // Close returns the same error
	})()

	var readers sync.WaitGroup
	defer readers.Wait()
	readers.Go(func() {
		for {
			client, err := p.NextPartitionClient(working)
			if err != nil {
				return // the processor has stopped
			}
			readers.Go(func() { read(client) })
		}
	})
	err := p.Run(working)
	return errors.Join(err, p.Close(working))
}

func readInOrder(client *partitionclient.Client) {
	defer closeClient(client)
	for {
		events, err := client.ReceiveEvents(client.Context(), 100)
		if err != nil {
			return // delivery has ended
		}
		if err := write(events); err != nil {
			// To read on would let a later mark pass these events. The next client gets them again.
			log.Printf("partition %s: %v", client.PartitionID(), err)
			return
		}
		client.MarkProcessed(events[len(events)-1])
	}
}

func closeClient(client *partitionclient.Client) {
	if err := client.Close(context.Background()); err != nil {
		log.Print(err)
	}
}

// write stands for your own work.
func write(events []*azeventhubs.ReceivedEventData) error {
	for _, event := range events {
		if _, err := fmt.Printf("%s\n", event.Body); err != nil {
			return err
		}
	}
	return nil
}

// exampleHub starts an emulated hub with one partition that holds the given events.
func exampleHub(bodies ...string) (processor.Hub, func()) {
	e, err := emulator.Start(&emulator.Options{Partitions: 1})
	check(err)
	for _, body := range bodies {
		check(e.Append("0", []byte(body)))
	}
	return processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, func() { check(e.Close()) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
