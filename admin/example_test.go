package admin_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// workers stands for your own hub and store. Its group has processed two events of the
// hub's only partition and then stopped, and two more have arrived since.
func workers(ctx context.Context) (_ processor.Hub, _ checkpointstore.Store, stop func()) {
	e, err := emulator.Start(&emulator.Options{Partitions: 1})
	check(err)
	check(e.Append("0", []byte("order 0"), []byte("order 1")))
	hub, store := processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, checkpointstore.NewMemory()
	p, err := processor.New(hub, store, &processor.Options{Until: new(processor.Latest())})
	check(err)
	accept := func(context.Context, processor.Partition, *azeventhubs.ReceivedEventData) error { return nil }
	check(p.Process(ctx, processor.EventHandler(accept), nil))
	check(p.Close(ctx))
	check(e.Append("0", []byte("a bad order"), []byte("order 3")))
	return hub, store, func() { check(e.Close()) }
}

// Show how far behind each partition is.
func Example() {
	ctx := context.Background()
	hub, store, stop := workers(ctx) // the same hub and store as the workers have
	defer stop()
	group, err := admin.Open(ctx, hub, store, nil)
	check(err)
	defer group.Close()

	status, err := group.Status(ctx)
	check(err)
	for _, partition := range status.Partitions {
		if partition.Lag != nil {
			fmt.Printf("partition %s is %s, with %d events to go\n", partition.ID, partition.State, *partition.Lag)
		}
	}
	// Output: partition 0 is unowned, with 2 events to go
}

// Replay the last hour, whether or not the workers are running.
func ExampleGroup_Reset() {
	ctx := context.Background()
	hub, store, stop := workers(ctx) // the same hub and store as the workers have
	defer stop()
	group, err := admin.Open(ctx, hub, store, nil)
	check(err)
	defer group.Close()

	result, err := group.Reset(ctx, admin.Place{Kind: admin.Ago, Age: time.Hour}, &admin.ResetOptions{Live: true})
	if result != nil { // even with an error, some partitions may have moved
		for _, change := range result.Changes {
			if change.Written {
				fmt.Printf("partition %s had %d events to go, and now has %d\n", change.Partition, change.From.Lag, change.To.Lag)
			}
		}
	}
	check(err)
	// Output: partition 0 had 2 events to go, and now has 4
}

// Stop the reading of a partition, and look at its next event. The suspension is stored, so
// if this program is killed half-way, the partition stays suspended until it is run again.
func ExampleGroup_Peek() {
	ctx := context.Background()
	hub, store, stop := workers(ctx) // the same hub and store as the workers have
	defer stop()
	group, err := admin.Open(ctx, hub, store, nil)
	check(err)
	defer group.Close()

	const reason = "looking at an order"
	_, err = group.Suspend(ctx, &admin.SuspendOptions{Partitions: []string{"0"}, Reason: reason})
	if err == nil {
		var events []*azeventhubs.ReceivedEventData
		events, err = group.Peek(ctx, "0", &admin.PeekOptions{MaxEvents: 1})
		for _, event := range events {
			fmt.Printf("event %d is %q\n", event.SequenceNumber, event.Body)
		}
	}
	// Resume after a failure too. The reason leaves other people's suspensions alone.
	_, resumeErr := group.Resume(ctx, &admin.ResumeOptions{Reason: reason})
	check(errors.Join(err, resumeErr))
	// Output: event 2 is "a bad order"
}

// Pass an event that a handler cannot process. The call names the event by its sequence
// number, so running it a second time cannot skip a good one.
func ExampleGroup_Skip() {
	ctx := context.Background()
	hub, store, stop := workers(ctx) // the same hub and store as the workers have
	defer stop()
	group, err := admin.Open(ctx, hub, store, nil)
	check(err)
	defer group.Close()

	for range 2 {
		result, err := group.Skip(ctx, "0", 2, nil)
		if refusal, ok := errors.AsType[*admin.NotNextError](err); ok {
			fmt.Println("refused: event", refusal.Sequence, "is not the next")
			continue
		}
		check(err)
		fmt.Printf("skipped %q\n", result.Event.Body)
	}
	// Output:
	// skipped "a bad order"
	// refused: event 2 is not the next
}

// Move a group to another store. Stop its workers first, or they would go on past the
// exported checkpoints. The old store is not changed, so the move can be repeated until
// workers have started on the new one.
func ExampleGroup_Import() {
	ctx := context.Background()
	hub, oldStore, stop := workers(ctx) // the same hub and store as the workers have
	defer stop()
	newStore := checkpointstore.NewMemory() // stands for a lasting one, such as a postgres.Store

	from, err := admin.Open(ctx, hub, oldStore, nil)
	check(err)
	defer from.Close()
	var exported bytes.Buffer
	_, err = from.Export(ctx, &exported)
	check(err)

	to, err := admin.Open(ctx, hub, newStore, nil)
	check(err)
	defer to.Close()
	backup, err := admin.ReadBackup("the export", &exported)
	check(err)
	result, err := to.Import(ctx, []admin.Backup{backup}, nil)
	check(err)
	for _, change := range result.Changes {
		fmt.Printf("partition %s goes on after event %d\n", change.Partition, change.To.Checkpoint.Sequence)
	}
	// Output: partition 0 goes on after event 1
}
