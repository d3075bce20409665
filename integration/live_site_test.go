package integration

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// The suite sends events and takes links, so it does not read the command's
// variables, which may point at a hub in use.
const (
	liveHubString       = "BATON_LIVE_EVENTHUB_CONNECTION_STRING"
	liveNamespace       = "BATON_LIVE_EVENTHUB_NAMESPACE"
	liveHubName         = "BATON_LIVE_EVENTHUB_NAME"
	liveGroup           = "BATON_LIVE_EVENTHUB_CONSUMER_GROUP"
	liveStorageString   = "BATON_LIVE_STORAGE_CONNECTION_STRING"
	liveStorageEndpoint = "BATON_LIVE_STORAGE_ENDPOINT"
)

// liveTarget is all that differs between Azure and the emulator.
type liveTarget struct {
	getenv func(string) string
	signIn func() (azcore.TokenCredential, error)
	tls    *tls.Config // nil for the system's trust
}

func (l liveTarget) requireSettings(t *testing.T) {
	t.Helper()
	for _, pair := range [][2]string{{liveHubString, liveNamespace}, {liveStorageString, liveStorageEndpoint}} {
		if l.getenv(pair[0]) == "" && l.getenv(pair[1]) == "" {
			t.Fatalf("set %s or %s; see `go doc ./integration`", pair[0], pair[1])
		}
	}
}

func (l liveTarget) credential(t *testing.T) azcore.TokenCredential {
	t.Helper()
	credential, err := l.signIn()
	testrig.Check(t, err)
	return credential
}

// newContainer creates a container that is deleted when the test ends.
func (l liveTarget) newContainer(t *testing.T) *container.Client {
	t.Helper()
	var client *container.Client
	var err error
	if connectionString := l.getenv(liveStorageString); connectionString != "" {
		client, err = container.NewClientFromConnectionString(connectionString, testrig.ContainerName(), trusting(t, l.tls))
	} else {
		endpoint := strings.TrimSuffix(l.getenv(liveStorageEndpoint), "/")
		client, err = container.NewClient(endpoint+"/"+testrig.ContainerName(), l.credential(t), trusting(t, l.tls))
	}
	testrig.Check(t, err)
	return testrig.CreateContainer(t, client)
}

// newSite uses nothing of the emulator but its sockets.
func (l liveTarget) newSite(t *testing.T) *site {
	t.Helper()
	target := broker.Target{
		ConnectionString: l.getenv(liveHubString), Namespace: l.getenv(liveNamespace),
		Name: l.getenv(liveHubName), ConsumerGroup: l.getenv(liveGroup),
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: l.tls},
	}
	if target.ConnectionString == "" {
		target.Credential = l.credential(t)
	}
	target, err := target.Resolve()
	testrig.Check(t, err)

	var client *azeventhubs.ProducerClient
	if options := (&azeventhubs.ProducerClientOptions{TLSConfig: l.tls}); target.ConnectionString != "" {
		client, err = azeventhubs.NewProducerClientFromConnectionString(target.ConnectionString, target.Name, options)
	} else {
		client, err = azeventhubs.NewProducerClient(target.Namespace, target.Name, target.Credential, options)
	}
	testrig.Check(t, err)
	t.Cleanup(func() { _ = client.Close(context.Background()) })
	properties, err := client.GetEventHubProperties(patient(t), nil)
	testrig.Check(t, err)
	if len(properties.PartitionIDs) < 2 {
		t.Fatalf("the hub has %d partitions, and the suite needs at least 2", len(properties.PartitionIDs))
	}

	s := &site{t: t, hub: processor.Hub(target), log: producer{t, client}}
	s.partitionCount.Store(int32(len(properties.PartitionIDs)))
	s.use(l.newContainer(t))
	return s
}

// producer is an eventLog on the official SDK.
type producer struct {
	t      *testing.T
	client *azeventhubs.ProducerClient
}

func (p producer) Append(partition string, bodies ...[]byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), testrig.Patience)
	defer cancel()
	batch, err := p.client.NewEventDataBatch(ctx, &azeventhubs.EventDataBatchOptions{PartitionID: &partition})
	if err != nil {
		return err
	}
	for _, body := range bodies {
		if err := batch.AddEventData(&azeventhubs.EventData{Body: body}, nil); err != nil {
			return err
		}
	}
	return p.client.SendEventDataBatch(ctx, batch, nil)
}

func (p producer) LastSequence(partition string) int64 {
	p.t.Helper()
	properties, err := p.client.GetPartitionProperties(patient(p.t), partition, nil)
	testrig.Check(p.t, err)
	return properties.LastEnqueuedSequenceNumber
}
