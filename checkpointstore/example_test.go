package checkpointstore_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Give a processor a container in Azure, and sign in with an Azure identity.
func Example() {
	credential, err := azidentity.NewDefaultAzureCredential(nil)
	check(err)
	client, err := container.NewClient("https://ACCOUNT.blob.core.windows.net/checkpoints", credential, checkpointstore.BlobClientOptions())
	check(err)
	store, err := checkpointstore.NewBlob(client, nil)
	check(err)

	hub := processor.Hub{Namespace: "NAMESPACE.servicebus.windows.net", Name: "orders", Credential: credential}
	p, err := processor.New(hub, store, nil)
	check(err)
	fmt.Println(p.OwnerID(), "is ready for a call of Process")
}

// Open a store with a connection string, here the emulator's. NewBlob makes no request and
// creates no container, so a wrong name shows only at the first call.
func ExampleNewBlob() {
	e, err := emulator.Start(nil)
	check(err)
	defer func() { check(e.Close()) }()

	for _, name := range []string{e.ContainerName(), "mistyped"} {
		client, err := container.NewClientFromConnectionString(e.StorageConnectionString(), name, checkpointstore.BlobClientOptions())
		check(err)
		store, err := checkpointstore.NewBlob(client, nil)
		check(err)

		listing, err := store.List(context.Background(), "")
		if errors.Is(err, checkpointstore.ErrNoContainer) {
			fmt.Println(name, "does not exist")
			continue
		}
		check(err)
		fmt.Println(name, "has", len(listing.Records), "records")
	}
	// Output:
	// checkpoints has 0 records
	// mistyped does not exist
}

// Of two writers that have seen the same version of a record, only the first succeeds.
// That is how a processor keeps two instances from claiming one partition.
func ExampleStore() {
	ctx := context.Background()
	var store checkpointstore.Store = checkpointstore.NewMemory()

	seen, _, err := store.Put(ctx, "demo/claim", nil, "") // an empty ETag creates the record
	check(err)
	for _, owner := range []string{"a", "b"} {
		_, written, err := store.Put(ctx, seen.Name, map[string]string{"owner": owner}, seen.ETag)
		check(err)
		fmt.Println(owner, "wrote:", written)
	}

	// Over a network, a write that reports false may still have landed. Reading settles it.
	current, _, err := store.Get(ctx, seen.Name)
	check(err)
	fmt.Println("the owner is", current.Metadata["owner"])
	// Output:
	// a wrote: true
	// b wrote: false
	// the owner is a
}
