//go:build linux

package main

import (
	"context"
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"golang.org/x/sync/errgroup"
)

// readBare runs one PartitionClient loop for each partition, on one connection,
// with no store. The connection ends with the process.
func readBare(ctx context.Context, s spec, handle handler) error {
	consumer, err := s.Endpoints.consumerClient()
	if err != nil {
		return err
	}
	loops, ctx := errgroup.WithContext(ctx)
	for i := range s.Partitions {
		loops.Go(func() error {
			partition := strconv.Itoa(i)
			client, err := consumer.NewPartitionClient(partition, &azeventhubs.PartitionClientOptions{
				StartPosition: azeventhubs.StartPosition{Earliest: new(true)},
			})
			for err == nil {
				var events []*event
				events, err = client.ReceiveEvents(ctx, s.Count, nil)
				if ctx.Err() != nil {
					return nil
				}
				s.deliver(handle, partition, events)
			}
			return err
		})
	}
	return loops.Wait()
}
