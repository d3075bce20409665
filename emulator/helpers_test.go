package emulator_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/ehbaton/baton/emulator"
)

const patience = 20 * time.Second

var (
	noRetries     = azeventhubs.RetryOptions{MaxRetries: -1}
	noBlobRetries = azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}
	earliest      = azeventhubs.StartPosition{Earliest: new(true)}
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bounded returns a context that ends a test that would otherwise hang.
func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// closeAtEnd ignores the error, since many tests break the connection on purpose.
func closeAtEnd(t testing.TB, client interface{ Close(context.Context) error }) {
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = client.Close(ctx)
	})
}

// newProducer also serves to read properties: a ConsumerClient that has read
// any leaves its token renewal running after Close.
func newProducer(t testing.TB, e *emulator.Emulator) *azeventhubs.ProducerClient {
	t.Helper()
	return newProducerOf(t, e.ConnectionString(), e.HubName())
}

func newProducerOf(t testing.TB, connectionString, hub string) *azeventhubs.ProducerClient {
	t.Helper()
	client, err := azeventhubs.NewProducerClientFromConnectionString(connectionString, hub,
		&azeventhubs.ProducerClientOptions{RetryOptions: noRetries})
	check(t, err)
	closeAtEnd(t, client)
	return client
}

func newConsumer(t testing.TB, e *emulator.Emulator) *azeventhubs.ConsumerClient {
	t.Helper()
	return newConsumerOf(t, e.ConnectionString(), e.HubName(), azeventhubs.DefaultConsumerGroup)
}

func newConsumerOf(t testing.TB, connectionString, hub, group string) *azeventhubs.ConsumerClient {
	t.Helper()
	client, err := azeventhubs.NewConsumerClientFromConnectionString(connectionString, hub, group,
		&azeventhubs.ConsumerClientOptions{RetryOptions: noRetries, InstanceID: "tester"})
	check(t, err)
	closeAtEnd(t, client)
	return client
}

func openPartition(t testing.TB, c *azeventhubs.ConsumerClient, id string, start azeventhubs.StartPosition) *azeventhubs.PartitionClient {
	t.Helper()
	client, err := c.NewPartitionClient(id, &azeventhubs.PartitionClientOptions{StartPosition: start})
	check(t, err)
	closeAtEnd(t, client)
	return client
}

func receive(t testing.TB, client *azeventhubs.PartitionClient, n int) []*azeventhubs.ReceivedEventData {
	t.Helper()
	events, err := client.ReceiveEvents(bounded(t), n, nil)
	check(t, err)
	equal(t, "events received", len(events), n)
	return events
}

func send(t testing.TB, p *azeventhubs.ProducerClient, options *azeventhubs.EventDataBatchOptions, bodies ...[]byte) {
	t.Helper()
	batch, err := p.NewEventDataBatch(bounded(t), options)
	check(t, err)
	for _, body := range bodies {
		check(t, batch.AddEventData(&azeventhubs.EventData{Body: body}, nil))
	}
	check(t, p.SendEventDataBatch(bounded(t), batch, nil))
}

// numbered returns the bodies "0", "1" and so on.
func numbered(n int) [][]byte {
	bodies := make([][]byte, n)
	for i := range bodies {
		bodies[i] = fmt.Append(nil, i)
	}
	return bodies
}

func newContainer(t testing.TB, e *emulator.Emulator, name string) *container.Client {
	t.Helper()
	client, err := container.NewClientFromConnectionString(e.StorageConnectionString(), name, &container.ClientOptions{ClientOptions: noBlobRetries})
	check(t, err)
	return client
}
