package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// exampleHub starts an emulated hub with one partition that holds the given events.
func exampleHub(bodies ...string) (processor.Hub, func()) {
	e, err := emulator.Start(&emulator.Options{Partitions: 1})
	check(err)
	for _, body := range bodies {
		check(e.Append("0", []byte(body)))
	}
	return processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, func() { check(e.Close()) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A minimal worker passes one function. These examples run on the emulator, and keep their
// checkpoints in memory. A real worker has a store that outlives it and a context that ends
// at a signal, as in the example of New.
func Example() {
	hub, closeHub := exampleHub("hello", "goodbye")
	defer closeHub()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.EventHandler(func(_ context.Context, partition processor.Partition, event *azeventhubs.ReceivedEventData) error {
		fmt.Printf("partition %s: %s\n", partition.ID, event.Body)
		if string(event.Body) == "goodbye" {
			stop()
		}
		return nil
	}), nil))
	// Output:
	// partition 0: hello
	// partition 0: goodbye
}

// A batch handler writes each batch before it returns, so the checkpoint never passes what the
// table has. Rows are keyed by their events, so a batch that comes again after a crash adds nothing.
func ExampleBatchHandler() {
	hub, closeHub := exampleHub("a", "b", "c", "d", "e")
	defer closeHub()
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	type key struct {
		partition string
		sequence  int64
	}
	var table sync.Map // stands for a database; partitions write to it at the same time
	check(p.Process(context.Background(), processor.BatchHandler(func(_ context.Context, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		for _, event := range events {
			table.Store(key{from.ID, event.SequenceNumber}, event.Body)
		}
		fmt.Println("stored", len(events), "rows")
		return nil
	}), &processor.ProcessOptions{MaxBatchSize: 3, MaxBatchWait: time.Minute}))
	// Output:
	// stored 3 rows
	// stored 2 rows
}

// OnStart and OnStop set up and free what a partition needs. OnStop is told why the tenure ended.
// It does not run after a crash, and comes after the last checkpoint, so it is no place to save data.
func ExampleProcessOptions_hooks() {
	hub, closeHub := exampleHub("hello")
	defer closeHub()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		fmt.Printf("%s\n", event.Body)
		stop() // as a signal would
		return nil
	}), &processor.ProcessOptions{
		OnStart: func(_ context.Context, partition processor.Partition) error {
			fmt.Println("partition", partition.ID, "starts")
			return nil
		},
		OnStop: func(_ context.Context, partition processor.Partition, reason error) {
			fmt.Println("partition", partition.ID, "ends; shutdown:", errors.Is(reason, partitionclient.ErrShutdown))
		},
	}))
	// Output:
	// partition 0 starts
	// hello
	// partition 0 ends; shutdown: true
}

// A job, or a test of a handler, runs to the end of the hub and then looks at the result. Append the
// events before Process. A handler that keeps failing fails the run after 30 s, with its error.
func ExampleOptions_until() {
	hub, closeHub := exampleHub("hello", "world")
	defer closeHub()
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Until: new(processor.Latest())})
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	// An outage is waited for without limit, so a job needs a deadline.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var seen atomic.Int64
	check(p.Process(ctx, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		seen.Add(int64(len(event.Body)))
		return nil
	}), nil))
	fmt.Println("this run saw", seen.Load(), "bytes")
	// Output:
	// this run saw 10 bytes
}

// A producer that reports each send by callback gets an AsyncHandler. The checkpoint waits
// for the callbacks, in whatever order they come.
func ExampleAsyncHandler() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	send := func(body []byte, sent func(error)) {
		if fmt.Printf("sending %s\n", body); string(body) == "c" {
			stop()
		}
		time.AfterFunc(10*time.Millisecond, func() { sent(nil) })
	}

	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.AsyncHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData, done func(error)) {
		send(event.Body, done)
	}), nil))
	// Output:
	// sending a
	// sending b
	// sending c
}

// A worker gives up only the events that can never be handled, and keeps them in
// another hub. Any other failure, such as an outage of the sink, holds and heals.
func ExampleProcessor_DeadLetterTo() {
	e, err := emulator.Start(nil)
	check(err)
	defer func() { check(e.Close()) }()
	check(e.Append("0", []byte("1"), []byte("two"), []byte("3")))
	hub := processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}
	deadLetters, err := e.AddHub("dead-letters", nil)
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	producer, err := azeventhubs.NewProducerClientFromConnectionString(e.ConnectionString(), deadLetters.HubName(), nil)
	check(err)
	defer func() { check(producer.Close(context.Background())) }()
	p, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Slog: slog.New(slog.DiscardHandler)})
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		order, err := strconv.Atoi(string(event.Body))
		if err != nil {
			return processor.Permanent(err)
		}
		if fmt.Println("order", order); order == 3 {
			stop()
		}
		return nil
	}), &processor.ProcessOptions{
		HandlerTimeout: 10 * time.Second,
		DeadLetter:     p.DeadLetterTo(producer),
	}))
	// Output:
	// order 1
	// order 3
}

// A test of a worker runs it on the emulator, breaks the connection midway and
// looks at what arrived. In a test function, emulator.StartForTest(t, nil) also
// does the cleaning up.
func Example_testOnTheEmulator() {
	e, err := emulator.Start(nil)
	check(err)
	defer func() { check(e.Close()) }()
	p, err := processor.New(processor.Hub{ConnectionString: e.ConnectionString(), Name: e.HubName()}, checkpointstore.NewMemory(), nil)
	check(err)

	seen, done := make(chan string), make(chan error)
	go func() {
		done <- p.Process(context.Background(), processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
			seen <- string(event.Body)
			return nil
		}), nil)
	}()

	check(e.Append("2", []byte("before the fault")))
	fmt.Println(<-seen)
	e.DropConnections()
	check(e.Append("2", []byte("after it")))
	fmt.Println(<-seen)

	check(errors.Join(p.Close(context.Background()), <-done))
	// Output:
	// before the fault
	// after it
}
