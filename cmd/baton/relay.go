package main

import (
	"context"
	"errors"

	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// relay gives an instance's events to a printer. It reads the partition clients
// itself, because a handler finishes a batch whole or not at all, and a write
// that fails or meets --max-events finishes a part.
type relay struct {
	instance *processor.Processor
	out      *printer
	metrics  *telemetry.Instruments
}

// run returns once the partitions are released. After stop has ended it hands them
// to peers first, unless hurry ends too. It does not wait for a write that is stuck.
func (r relay) run(stop, hurry context.Context) error {
	// The last call of Shutdown reports what these would.
	shutdown := func() { _ = r.instance.Shutdown(hurry) }
	defer context.AfterFunc(r.out.closed, shutdown)()
	defer context.AfterFunc(hurry, shutdown)()
	defer context.AfterFunc(stop, func() {
		_ = r.instance.Drain(hurry) // it fails only with hurry
		shutdown()
	})()
	go func() {
		for {
			client, err := r.instance.NextPartitionClient(context.Background())
			if err != nil {
				return // Run has the reason
			}
			go r.read(client)
		}
	}()
	err := errors.Join(r.instance.Run(context.Background()), r.instance.Shutdown(hurry))
	if cause := context.Cause(r.out.closed); !errors.Is(cause, errEnough) {
		return errors.Join(cause, err)
	}
	return err
}

// read takes about one write's worth of events at a time. Those that are not yet
// written when delivery stops are left to the next owner, so that a handoff has little
// to wait for however slowly the output is read. Once the printer is closed it leaves
// events unmarked until the shutdown stops delivery.
func (r relay) read(client *partitionclient.Client) {
	ctx := client.Context()
	// The stop path waits for this. It reports a save that fails, and tries again.
	defer func() { _ = client.Close(ctx) }()
	for want := 1; ; {
		events, err := client.ReceiveEvents(context.Background(), want)
		if err != nil {
			return
		}
		for len(events) > 0 {
			began := r.metrics.Now()
			written, fit := r.out.print(ctx, client.PartitionID(), events)
			if written == 0 {
				break
			}
			r.metrics.Handled(began, nil)
			client.MarkProcessed(events[written-1])
			if events, want = events[written:], fit; len(events) > 0 && stopped(client) {
				return
			}
		}
	}
}

// stopped reports whether delivery has stopped. Only a receive tells, since the client's
// context outlives the start of a handoff. One whose context has ended takes no event.
func stopped(client *partitionclient.Client) bool {
	ended, end := context.WithCancel(context.Background())
	end()
	_, err := client.ReceiveEvents(ended, 1)
	return errors.Is(err, partitionclient.ErrDisconnected)
}
