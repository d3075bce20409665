// Archiver keeps a hub's events in Blob Storage, as gzip-compressed JSON lines. Each event is in
// exactly one blob, however many instances run and however they end.
//
// To try it, set the variables that `baton emulator` prints, and run it.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

type settings struct {
	hub                           processor.Hub
	storage, checkpoints, archive string // a connection string, and two of its containers
	rollBytes                     int64
	rollInterval                  time.Duration
	timings                       processor.Timings
}

func main() {
	s := settings{
		hub:         processor.Hub{ConnectionString: os.Getenv("EVENTHUB_CONNECTION_STRING"), Name: os.Getenv("EVENTHUB_NAME")},
		storage:     os.Getenv("CHECKPOINTSTORE_STORAGE_CONNECTION_STRING"),
		checkpoints: os.Getenv("CHECKPOINTSTORE_STORAGE_CONTAINER_NAME"),
	}
	flag.StringVar(&s.archive, "container", "archive", "the archive's container, in the checkpoints' account")
	flag.Int64Var(&s.rollBytes, "roll-bytes", 16<<20, "end a blob after this many bytes of bodies")
	flag.DurationVar(&s.rollInterval, "roll-interval", time.Minute, "end a blob this long after its first event")
	flag.DurationVar(&s.timings.Lease, "lease", 15*time.Second, "how long an instance may be silent")
	flag.DurationVar(&s.timings.Heartbeat, "heartbeat", 5*time.Second, "how often the lease is renewed")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	if s.hub.ConnectionString == "" || s.hub.Name == "" || s.storage == "" || s.checkpoints == "" {
		return errors.New("set EVENTHUB_CONNECTION_STRING, EVENTHUB_NAME, CHECKPOINTSTORE_STORAGE_CONNECTION_STRING and CHECKPOINTSTORE_STORAGE_CONTAINER_NAME")
	}
	checkpoints, err := container.NewClientFromConnectionString(s.storage, s.checkpoints, checkpointstore.BlobClientOptions())
	if err != nil {
		return err
	}
	store, err := checkpointstore.NewBlob(checkpoints, nil)
	if err != nil {
		return err
	}
	options := checkpointstore.BlobClientOptions()
	options.Retry.MaxRetries = -1 // Baton retries a failed flush
	archive, err := container.NewClientFromConnectionString(s.storage, s.archive, options)
	if err != nil {
		return err
	}
	if _, err := archive.Create(ctx, nil); err != nil && !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return err
	}

	// A recreated hub's blobs get names of their own, so it is safe to read it from its start.
	p, err := processor.New(s.hub, store, &processor.Options{Timings: s.timings, RestartRecreatedHub: true})
	if err != nil {
		return err
	}
	err = p.Process(ctx, processor.SinkHandler(func(_ context.Context, from processor.Partition) (processor.Sink, error) {
		return newSink(archive, s.hub.Name, from), nil
	}), &processor.ProcessOptions{FlushBytes: s.rollBytes, FlushInterval: s.rollInterval, HandlerTimeout: time.Minute})
	return errors.Join(err, p.Close(context.Background()))
}
