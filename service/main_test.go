package service_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

// asWorker makes the test binary a worker, for tests that send signals.
const asWorker = "SERVICE_TEST_WORKER"

func TestMain(m *testing.M) {
	if os.Getenv(asWorker) == "" {
		os.Exit(testrig.Main(m))
	}
	options := &service.Options{Credential: testrig.NewCredential("", time.Hour)}
	options.Processor.Timings = processor.Timings{DrainTimeout: time.Hour, Checkpoint: time.Hour}
	if os.Getenv(asWorker) == "job" {
		options.Processor.Until = new(processor.AtSequence(100))
	}
	if err := service.Run(context.Background(), processor.EventHandler(obey), options); err != nil {
		log.Fatal(err)
	}
}

// obey does as an event's body says.
func obey(ctx context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
	fmt.Fprintf(os.Stderr, "handling %s\n", event.Body)
	switch string(event.Body) {
	case "wait":
		<-ctx.Done()
		return ctx.Err()
	case "hang":
		time.Sleep(time.Hour)
		return errors.New("nobody ended the process")
	}
	return nil
}
