// Worker is a user's program that imports only the library. It prints the first
// event's body and stops.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

func main() {
	hub := processor.Hub{ConnectionString: os.Getenv("EVENTHUB_CONNECTION_STRING"), Name: os.Getenv("EVENTHUB_NAME")}
	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	if err != nil {
		log.Fatal(err)
	}
	err = p.Process(context.Background(), processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		fmt.Printf("%s\n", event.Body)
		return processor.ErrStop
	}), nil)
	if err != nil {
		log.Fatal(err)
	}
}
