// Forwarder sends a hub's events to a producer that acknowledges them by callback, late and out of
// order, as those of Kafka and Pub/Sub do. No event is lost. A crash or a failed request can repeat
// some, so each message carries its partition and sequence number.
//
// To try it, set the variables that `baton emulator` prints, and give -url a server that takes POSTs.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

type settings struct {
	hub                  processor.Hub
	storage, checkpoints string // a connection string, and its container
	url                  string
	timings              processor.Timings
}

func main() {
	s := settings{
		hub:         processor.Hub{ConnectionString: os.Getenv("EVENTHUB_CONNECTION_STRING"), Name: os.Getenv("EVENTHUB_NAME")},
		storage:     os.Getenv("CHECKPOINTSTORE_STORAGE_CONNECTION_STRING"),
		checkpoints: os.Getenv("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"),
	}
	flag.StringVar(&s.url, "url", "", "where to POST the messages, as JSON arrays")
	flag.DurationVar(&s.timings.Checkpoint, "checkpoint", 5*time.Second, "how often progress is saved")
	flag.DurationVar(&s.timings.Lease, "lease", 15*time.Second, "how long an instance may be silent")
	flag.DurationVar(&s.timings.Heartbeat, "heartbeat", 5*time.Second, "how often the lease is renewed")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	if s.url == "" || s.hub.ConnectionString == "" || s.storage == "" || s.checkpoints == "" {
		return errors.New("give -url, and set EVENTHUB_CONNECTION_STRING, EVENTHUB_NAME, CHECKPOINTSTORE_STORAGE_CONNECTION_STRING and CHECKPOINTSTORE_STORAGE_CONTAINER_NAME")
	}
	checkpoints, err := container.NewClientFromConnectionString(s.storage, s.checkpoints, checkpointstore.BlobClientOptions())
	if err != nil {
		return err
	}
	store, err := checkpointstore.NewBlob(checkpoints, nil)
	if err != nil {
		return err
	}
	p, err := processor.New(s.hub, store, &processor.Options{Timings: s.timings})
	if err != nil {
		return err
	}

	// The producer must outlive ctx: after a signal, Process goes on sending while it hands
	// its partitions over, and waits for the acknowledgements.
	out := startProducer(s.url)
	defer out.close()
	err = p.Process(ctx, processor.AsyncHandler(func(ctx context.Context, from processor.Partition, event *azeventhubs.ReceivedEventData, done func(error)) {
		out.send(ctx, message{Partition: from.ID, Sequence: event.SequenceNumber, Body: event.Body}, done)
	}), nil)
	return errors.Join(err, p.Close(context.Background()))
}
