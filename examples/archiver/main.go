// Archiver keeps a hub's events in Blob Storage, as gzip-compressed JSON lines. Each event is in
// exactly one blob, however many instances run and however they end. A replay with `baton reset`
// adds only the events that the archive lacks.
//
// To try it, set the variables that `baton emulator` prints, and run it.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

type settings struct {
	archive      string // a container
	rollBytes    int64
	rollInterval time.Duration
	timings      processor.Timings
}

func main() {
	var s settings
	flag.StringVar(&s.archive, "container", "archive", "the archive's container, in the checkpoints' account")
	flag.Int64Var(&s.rollBytes, "roll-bytes", 16<<20, "end a blob after this many bytes of bodies")
	flag.DurationVar(&s.rollInterval, "roll-interval", time.Minute, "end a blob this long after its first event")
	flag.DurationVar(&s.timings.Lease, "lease", 15*time.Second, "how long an instance may be silent")
	flag.DurationVar(&s.timings.Heartbeat, "heartbeat", 5*time.Second, "how often the lease is renewed")
	flag.Parse()

	if err := run(context.Background(), s); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) error {
	worker, err := service.Open(ctx, &service.Options{
		// A recreated hub's blobs get names of their own, so it is safe to read it from its start.
		Processor: processor.Options{Timings: s.timings, RestartRecreatedHub: true},
		Process:   processor.ProcessOptions{FlushBytes: s.rollBytes, FlushInterval: s.rollInterval, HandlerTimeout: time.Minute},
	})
	if err != nil {
		return err
	}
	defer worker.Close()
	archive, err := worker.Container(s.archive)
	if err != nil {
		return err
	}
	if _, err := archive.Create(ctx, nil); err != nil && !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
		return err
	}
	return worker.Run(ctx, processor.SinkHandler(func(_ context.Context, from processor.Partition) (processor.Sink, error) {
		return newSink(archive, worker.Hub().Name, from), nil
	}))
}
