// Readme runs the README's worker, which the test puts beside it. Each body is its
// event's sequence number, and what the worker logs of it becomes a JSON line.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"example.test/docs/worker"
	"github.com/ehbaton/baton/checkpointstore"
)

var eventLine = regexp.MustCompile(`^partition (\d+): (\d+)\n$`)

type lines struct{}

func (lines) Write(line []byte) (int, error) {
	event := eventLine.FindSubmatch(line)
	if event == nil {
		return os.Stderr.Write(line)
	}
	_, err := fmt.Printf("{\"partition\":%q,\"sequence\":%s}\n", event[1], event[2])
	return len(line), err
}

func main() {
	log.SetFlags(0)
	log.SetOutput(lines{})
	blobs, err := container.NewClientFromConnectionString(os.Getenv("CHECKPOINTSTORE_STORAGE_CONNECTION_STRING"), os.Getenv("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"), nil)
	if err != nil {
		log.Fatal(err)
	}
	store, err := checkpointstore.NewBlob(blobs, nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err = worker.Run(ctx, os.Getenv("EVENTHUB_CONNECTION_STRING"), store)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
