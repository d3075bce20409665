// Command yardstick is the loop on the official processor that a user could write in
// place of baton consume. Only the benchmark builds it. It is here to share the
// command's encoder, so that the comparison is of all the rest.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/cmd/baton/internal/eventjson"
	"github.com/ehbaton/baton/internal/testkit/officialloop"
)

func main() {
	var loop officialloop.Loop
	if err := json.Unmarshal([]byte(os.Getenv(officialloop.Variable)), &loop); err != nil {
		log.Fatalf("reading %s: %v", officialloop.Variable, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := loop.Read(ctx, printBatch)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

var lineBuffers = sync.Pool{New: func() any { return new([]byte) }}

// printBatch writes the lines of baton consume with one call.
func printBatch(partition string, events []*azeventhubs.ReceivedEventData) {
	buffer := lineBuffers.Get().(*[]byte)
	defer lineBuffers.Put(buffer)
	lines := (*buffer)[:0]
	for _, e := range events {
		lines = eventjson.Append(lines, partition, e)
	}
	*buffer = lines
	_, _ = os.Stdout.Write(lines) // the benchmark fails if a line is missing
}
