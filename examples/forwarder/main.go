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
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

type settings struct {
	url     string
	timings processor.Timings
}

func main() {
	var s settings
	flag.StringVar(&s.url, "url", "", "where to POST the messages, as JSON arrays")
	flag.DurationVar(&s.timings.Checkpoint, "checkpoint", 5*time.Second, "how often progress is saved")
	flag.DurationVar(&s.timings.Lease, "lease", 15*time.Second, "how long an instance may be silent")
	flag.DurationVar(&s.timings.Heartbeat, "heartbeat", 5*time.Second, "how often the lease is renewed")
	flag.Parse()

	if err := run(context.Background(), s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	if s.url == "" {
		return errors.New("give -url, the server to forward to")
	}
	// The producer must outlive ctx: after a signal, Run goes on sending while it hands
	// its partitions over, and waits for the acknowledgements.
	out := startProducer(s.url)
	defer out.close()
	return service.Run(ctx, processor.AsyncHandler(func(ctx context.Context, from processor.Partition, event *azeventhubs.ReceivedEventData, done func(error)) {
		out.send(ctx, message{Partition: from.ID, Sequence: event.SequenceNumber, Body: event.Body}, done)
	}), &service.Options{Processor: processor.Options{Timings: s.timings}})
}
