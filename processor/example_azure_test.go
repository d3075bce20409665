package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

// A worker for Azure that makes its own clients. The container must exist. The identity needs the
// roles Azure Event Hubs Data Receiver and Storage Blob Data Contributor.
//
// To use connection strings instead, such as those that `baton emulator` prints, set
// Hub.ConnectionString and call container.NewClientFromConnectionString.
func ExampleNew() {
	if err := runOnAzure(); err != nil {
		log.Fatal(err)
	}
}

func runOnAzure() error {
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	if err != nil {
		return err
	}
	// Without these options the SDK asks for its newest API version, which some regions refuse.
	blobs, err := container.NewClient("https://ACCOUNT.blob.core.windows.net/checkpoints", credential, checkpointstore.BlobClientOptions())
	if err != nil {
		return err
	}
	store, err := checkpointstore.NewBlob(blobs, nil)
	if err != nil {
		return err
	}
	hub := processor.Hub{Namespace: "NAME.servicebus.windows.net", Credential: credential, Name: "orders"}
	p, err := processor.New(hub, store, &processor.Options{Slog: slog.Default()})
	if err != nil {
		return err
	}

	// At a signal, Process hands its partitions to its peers and then returns.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = p.Process(ctx, processor.EventHandler(func(_ context.Context, from processor.Partition, event *azeventhubs.ReceivedEventData) error {
		_, err := fmt.Printf("partition %s: %s\n", from.ID, event.Body)
		return err
	}), nil)
	return errors.Join(err, p.Close(context.Background()))
}
