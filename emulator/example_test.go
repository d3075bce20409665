package emulator_test

import (
	"context"
	"fmt"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
)

func Example() {
	ctx := context.Background()
	e, err := emulator.Start(nil) // in a test: e := emulator.StartForTest(t, nil)
	if err != nil {
		panic(err)
	}
	defer func() { _ = e.Close() }()
	if err := e.Append("0", []byte("hello"), []byte("world")); err != nil {
		panic(err)
	}

	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(e.ConnectionString(), e.HubName(), azeventhubs.DefaultConsumerGroup, nil)
	if err != nil {
		panic(err)
	}
	defer func() { _ = consumer.Close(ctx) }()
	partition, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{
		StartPosition: azeventhubs.StartPosition{Earliest: new(true)},
	})
	if err != nil {
		panic(err)
	}
	defer func() { _ = partition.Close(ctx) }()

	events, err := partition.ReceiveEvents(ctx, 2, nil)
	if err != nil {
		panic(err)
	}
	for _, event := range events {
		fmt.Println(event.SequenceNumber, string(event.Body))
	}
	// Output:
	// 0 hello
	// 1 world
}
