//nolint:errcheck // the loops ignore the errors that such programs ignore
package integration

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/partitionclient"
)

// These are the loops of docs/migrating.md. Each is here as it is written for the official
// processor, as a literal port, and as the guide ports it. The guide's diffs lead from a
// function named official… to the one named ported….

type (
	officialLoop func(context.Context, *azeventhubs.ProcessorPartitionClient, *pipeline)
	batonLoop    func(context.Context, *partitionclient.Client, *pipeline)
)

// receiveOfficially waits for a full batch, or for a minute.
func receiveOfficially(ctx context.Context, client *azeventhubs.ProcessorPartitionClient) ([]*azeventhubs.ReceivedEventData, error) {
	wait, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	events, err := client.ReceiveEvents(wait, officialBatch, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return events, err
}

const officialBatch = 100

// A checkpoint after each receive.

func officialEachReceive(ctx context.Context, client *azeventhubs.ProcessorPartitionClient, db *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := receiveOfficially(ctx, client)
		if err != nil {
			return
		}
		if len(events) > 0 {
			db.Insert(events)
			client.UpdateCheckpoint(ctx, events[len(events)-1], nil)
		}
	}
}

func literalEachReceive(ctx context.Context, client *partitionclient.Client, db *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := client.ReceiveEvents(ctx, officialBatch)
		if err != nil {
			return
		}
		db.Insert(events)
		client.UpdateCheckpoint(ctx, events[len(events)-1])
	}
}

func portedEachReceive(_ context.Context, client *partitionclient.Client, db *pipeline) {
	for {
		events, err := client.ReceiveEvents(client.Context(), officialBatch)
		if err != nil {
			return
		}
		db.Insert(events)
		client.MarkProcessed(events[len(events)-1])
	}
}

// A deferred Close with acknowledgements pending.

func officialCallbacks(ctx context.Context, client *azeventhubs.ProcessorPartitionClient, producer *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := receiveOfficially(ctx, client)
		if err != nil {
			return
		}
		for _, event := range events {
			producer.Send(event.Body, func() {
				client.UpdateCheckpoint(context.Background(), event, nil)
			})
		}
	}
}

func literalCallbacks(ctx context.Context, client *partitionclient.Client, producer *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := client.ReceiveEvents(ctx, officialBatch)
		if err != nil {
			return
		}
		for _, event := range events {
			producer.Send(event.Body, func() {
				client.UpdateCheckpoint(context.Background(), event)
			})
		}
	}
}

func portedCallbacks(_ context.Context, client *partitionclient.Client, producer *pipeline) {
	for {
		events, err := client.ReceiveEvents(client.Context(), officialBatch)
		if err != nil {
			return
		}
		for _, event := range events {
			producer.Send(event.Body, func() {
				client.Ack(event)
			})
		}
	}
}

// A commit after Close.

func officialCommits(ctx context.Context, client *azeventhubs.ProcessorPartitionClient, writer *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := receiveOfficially(ctx, client)
		if err != nil {
			return
		}
		if len(events) > 0 {
			writer.Add(events, func() {
				client.UpdateCheckpoint(context.Background(), events[len(events)-1], nil)
			})
		}
	}
}

func literalCommits(ctx context.Context, client *partitionclient.Client, writer *pipeline) {
	defer client.Close(context.Background())
	for {
		events, err := client.ReceiveEvents(ctx, officialBatch)
		if err != nil {
			return
		}
		writer.Add(events, func() {
			client.UpdateCheckpoint(context.Background(), events[len(events)-1])
		})
	}
}

func portedCommits(_ context.Context, client *partitionclient.Client, writer *pipeline) {
	defer writer.Flush()
	for {
		events, err := client.ReceiveEvents(client.Context(), officialBatch)
		if err != nil {
			return
		}
		writer.Add(events, func() {
			client.MarkProcessed(events[len(events)-1])
		})
	}
}

// A last event that yields no work.

func officialFanOut(ctx context.Context, client *azeventhubs.ProcessorPartitionClient, producer *pipeline) {
	for {
		events, err := receiveOfficially(ctx, client)
		if err != nil {
			client.Close(context.Background())
			return
		}
		for _, event := range events {
			for _, record := range split(event.Body) {
				producer.Send(record, func() { client.UpdateCheckpoint(ctx, event, nil) })
			}
		}
	}
}

// literalFanOut has already lost its Close, as the guide advises for any loop with callbacks.
func literalFanOut(ctx context.Context, client *partitionclient.Client, producer *pipeline) {
	for {
		events, err := client.ReceiveEvents(ctx, officialBatch)
		if err != nil {
			return
		}
		for _, event := range events {
			for _, record := range split(event.Body) {
				producer.Send(record, func() { client.UpdateCheckpoint(client.Context(), event) })
			}
		}
	}
}

func portedFanOut(_ context.Context, client *partitionclient.Client, producer *pipeline) {
	for {
		events, err := client.ReceiveEvents(client.Context(), officialBatch)
		if err != nil {
			return
		}
		for _, event := range events {
			var pending sync.WaitGroup
			for _, record := range split(event.Body) {
				pending.Add(1)
				producer.Send(record, pending.Done)
			}
			go func() { pending.Wait(); client.Ack(event) }()
		}
	}
}
