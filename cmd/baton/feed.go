package main

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// feed gives an instance's events to a printer. It reads the partition clients
// itself, because a handler finishes a batch whole or not at all, and a write
// that fails or meets --max-events finishes a part.
type feed struct {
	instance *processor.Processor
	out      *printer
	metrics  *telemetry.Instruments // may be nil
}

// run returns once the partitions are released. After stop has ended it hands them
// to peers first, unless hurry ends too. It does not wait for a write that is stuck.
func (f feed) run(stop, hurry context.Context) error {
	// The last call of Shutdown reports what these would.
	shutdown := func() { _ = f.instance.Shutdown(hurry) }
	defer context.AfterFunc(f.out.closed, shutdown)()
	defer context.AfterFunc(hurry, shutdown)()
	defer context.AfterFunc(stop, func() {
		_ = f.instance.Drain(hurry) // it fails only with hurry
		shutdown()
	})()
	go func() {
		for {
			client, err := f.instance.NextPartitionClient(context.Background())
			if err != nil {
				return // Run has the reason
			}
			go f.read(client)
		}
	}()
	err := errors.Join(f.instance.Run(context.Background()), f.instance.Shutdown(hurry))
	if cause := context.Cause(f.out.closed); !errors.Is(cause, errEnough) {
		return errors.Join(cause, err)
	}
	return err
}

// read takes about one write's worth of events at a time. Those that are not yet
// written when delivery stops are left to the next owner, so that a handoff has little
// to wait for however slowly the output is read. Once the printer is closed it leaves
// events unmarked until the shutdown stops delivery.
func (f feed) read(client *partitionclient.Client) {
	ctx := client.Context()
	// The stop path waits for this. It reports a save that fails, and tries again.
	defer func() { _ = client.Close(ctx) }()
	for want := 1; ; {
		events, err := client.ReceiveEvents(context.Background(), want)
		if err != nil {
			return
		}
		for len(events) > 0 {
			began := f.metrics.Now()
			written, fit := f.out.print(ctx, client.PartitionID(), events)
			if written == 0 {
				break
			}
			f.metrics.Handled(began, nil)
			client.MarkProcessed(events[written-1])
			if events, want = events[written:], fit; len(events) > 0 && stopped(client) {
				return
			}
		}
	}
}

// stopped reports whether delivery has stopped, and takes no event.
func stopped(client *partitionclient.Client) bool {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := client.ReceiveEvents(ctx, 1)
	return errors.Is(err, partitionclient.ErrDisconnected)
}
