package integration

import (
	"cmp"
	"context"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// sdkClient is the official SDK's own connection to the site's hub.
func (s *site) sdkClient(instanceID string) *azeventhubs.ConsumerClient {
	s.t.Helper()
	options := *cmp.Or(s.hub.ClientOptions, &azeventhubs.ConsumerClientOptions{})
	options.InstanceID, options.RetryOptions.MaxRetries = instanceID, -1
	group := cmp.Or(s.hub.ConsumerGroup, azeventhubs.DefaultConsumerGroup)
	var client *azeventhubs.ConsumerClient
	var err error
	if s.hub.ConnectionString != "" {
		client, err = azeventhubs.NewConsumerClientFromConnectionString(s.hub.ConnectionString, s.hub.Name, group, &options)
	} else {
		client, err = azeventhubs.NewConsumerClient(s.hub.Namespace, s.hub.Name, group, s.hub.Credential, &options)
	}
	testrig.Check(s.t, err)
	s.t.Cleanup(func() { _ = client.Close(context.Background()) })
	return client
}

// intrude attaches a reader that knows nothing of the store, and receives the
// event with this sequence number. The reader stays until leave is called.
func (s *site) intrude(partition string, ownerLevel, sequence int64) (event *azeventhubs.ReceivedEventData, leave func(), err error) {
	s.t.Helper()
	client, err := s.sdkClient("outsider").NewPartitionClient(partition, &azeventhubs.PartitionClientOptions{
		OwnerLevel: &ownerLevel, StartPosition: azeventhubs.StartPosition{SequenceNumber: &sequence, Inclusive: true},
	})
	testrig.Check(s.t, err)
	leave = sync.OnceFunc(func() { _ = client.Close(context.Background()) })
	s.t.Cleanup(leave)
	events, err := client.ReceiveEvents(patient(s.t), 1, nil)
	if err != nil {
		return nil, leave, err
	}
	return events[0], leave, nil
}
