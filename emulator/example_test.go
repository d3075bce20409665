package emulator_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Test a handler: append events, run a processor to the end of the hub, and look at the result.
func Example() {
	ctx := context.Background()
	e, err := emulator.Start(nil) // in a test: e := emulator.StartForTest(t, nil)
	exitOn(err)
	defer func() { exitOn(e.Close()) }()
	exitOn(e.Append("0", []byte("hello"), []byte("world")))

	hub := processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	exitOn(err)
	defer func() { exitOn(p.Close(ctx)) }()
	handle := func(_ context.Context, from processor.Partition, event *azeventhubs.ReceivedEventData) error {
		fmt.Printf("partition %s: %s\n", from.ID, event.Body)
		return nil
	}
	exitOn(p.Process(ctx, processor.EventHandler(handle), nil))
	// Output:
	// partition 0: hello
	// partition 0: world
}

// Read events with the Azure SDK alone.
func Example_azureSDK() {
	ctx := context.Background()
	e, err := emulator.Start(nil)
	exitOn(err)
	defer func() { exitOn(e.Close()) }()
	exitOn(e.Append("0", []byte("hello"), []byte("world")))

	consumer, err := azeventhubs.NewConsumerClientFromConnectionString(e.ConnectionString(), e.HubName(), azeventhubs.DefaultConsumerGroup, nil)
	exitOn(err)
	defer func() { exitOn(consumer.Close(ctx)) }()
	partition, err := consumer.NewPartitionClient("0", &azeventhubs.PartitionClientOptions{
		StartPosition: azeventhubs.StartPosition{Earliest: new(true)},
	})
	exitOn(err)
	defer func() { exitOn(partition.Close(ctx)) }()

	events, err := partition.ReceiveEvents(ctx, 2, nil)
	exitOn(err)
	for _, event := range events {
		fmt.Println(event.SequenceNumber, string(event.Body))
	}
	// Output:
	// 0 hello
	// 1 world
}

// Add a hub for dead letters. A client reaches it with the same connection string.
func ExampleEmulator_AddHub() {
	ctx := context.Background()
	e, err := emulator.Start(&emulator.Options{Hub: "orders"})
	exitOn(err)
	defer func() { exitOn(e.Close()) }()
	dead, err := e.AddHub("orders-dead", &emulator.HubOptions{Partitions: 1})
	exitOn(err)

	producer, err := azeventhubs.NewProducerClientFromConnectionString(e.ConnectionString(), dead.HubName(), nil)
	exitOn(err)
	defer func() { exitOn(producer.Close(ctx)) }()
	batch, err := producer.NewEventDataBatch(ctx, nil)
	exitOn(err)
	exitOn(batch.AddEventData(&azeventhubs.EventData{Body: []byte("a bad order")}, nil))
	exitOn(producer.SendEventDataBatch(ctx, batch, nil))

	fmt.Println(e.HubName(), "ends at", e.LastSequence("0"))
	fmt.Println(dead.HubName(), "ends at", dead.LastSequence("0"))
	// Output:
	// orders ends at -1
	// orders-dead ends at 0
}

// Fail the first write to the store. The client's retry is a call of its own, and succeeds.
func ExampleEmulator_InterceptStore() {
	e, err := emulator.Start(nil)
	exitOn(err)
	defer func() { exitOn(e.Close()) }()
	var puts atomic.Int32 // the interceptor's calls are concurrent
	e.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		if call.Operation == emulator.StorePut && puts.Add(1) == 1 {
			return emulator.StoreFault{Status: http.StatusServiceUnavailable}
		}
		return emulator.StoreFault{}
	})

	client, err := container.NewClientFromConnectionString(e.StorageConnectionString(), e.ContainerName(), checkpointstore.BlobClientOptions())
	exitOn(err)
	store, err := checkpointstore.NewBlob(client, nil)
	exitOn(err)
	_, written, err := store.Put(context.Background(), "demo", nil, "")
	exitOn(err)
	fmt.Println("written:", written, "after", puts.Load(), "calls")
	// Output: written: true after 2 calls
}

// fakeCredential is an azcore.TokenCredential that asks no identity service.
type fakeCredential string

func (f fakeCredential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// Sign in to the hub and the store with a fake token credential, which needs TLS.
func ExampleEmulator_TLSConfig() {
	ctx := context.Background()
	e, err := emulator.Start(&emulator.Options{TLS: true, Tokens: []string{"let-me-in"}})
	exitOn(err)
	defer func() { exitOn(e.Close()) }()
	credential := fakeCredential("let-me-in") // its GetToken returns this text

	producer, err := azeventhubs.NewProducerClient(e.Namespace(), e.HubName(), credential, &azeventhubs.ProducerClientOptions{TLSConfig: e.TLSConfig()})
	exitOn(err)
	defer func() { exitOn(producer.Close(ctx)) }()
	hub, err := producer.GetEventHubProperties(ctx, nil)
	exitOn(err)

	options := checkpointstore.BlobClientOptions()
	options.Transport = &http.Client{Transport: &http.Transport{TLSClientConfig: e.TLSConfig()}}
	client, err := container.NewClient(e.StorageEndpoint()+"/"+e.ContainerName(), credential, options)
	exitOn(err)
	_, err = client.GetProperties(ctx, nil)
	exitOn(err)

	fmt.Println("signed in to both; the partitions are", hub.PartitionIDs)
	// Output: signed in to both; the partitions are [0 1 2 3]
}
