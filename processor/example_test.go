package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strconv"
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

// A minimal worker passes one function. In a service, the store is a
// checkpointstore.Blob and the context comes from signal.NotifyContext.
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

// A batching sink writes each batch before it returns, so the checkpoint never
// passes what the sink has. Passing the epoch lets the sink refuse a former owner.
func Example_batchingSink() {
	hub, closeHub := exampleHub("a", "b", "c", "d", "e", "f")
	defer closeHub()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	var table struct {
		epoch int64
		rows  int
	}
	insert := func(epoch int64, events []*azeventhubs.ReceivedEventData) error {
		if epoch < table.epoch {
			return errors.New("a later owner has written")
		}
		table.epoch, table.rows = epoch, table.rows+len(events)
		fmt.Println("inserted", len(events), "rows")
		if table.rows == 6 {
			stop()
		}
		return nil
	}

	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.BatchHandler(func(_ context.Context, partition processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		return insert(partition.Epoch, events)
	}), &processor.ProcessOptions{
		MaxBatchSize: 3,
		MaxBatchWait: time.Minute,
		OnStop: func(_ context.Context, partition processor.Partition, reason error) {
			fmt.Println("partition", partition.ID, "ends; shutdown:", errors.Is(reason, partitionclient.ErrShutdown))
		},
	}))
	// Output:
	// inserted 3 rows
	// inserted 3 rows
	// partition 0 ends; shutdown: true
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

// lineSink gathers bodies, and prints them as one line.
type lineSink struct {
	bodies  []string
	flushed func()
}

func (s *lineSink) Write(_ context.Context, event *azeventhubs.ReceivedEventData) error {
	s.bodies = append(s.bodies, string(event.Body))
	return nil
}

func (s *lineSink) Flush(context.Context) error {
	fmt.Println(s.bodies)
	s.bodies = nil
	s.flushed()
	return nil
}

func (s *lineSink) Close() error { return nil }

// A sink buffers, and is told when to flush. The checkpoint never passes what it has not flushed.
func ExampleSinkHandler() {
	hub, closeHub := exampleHub("a", "b", "c")
	defer closeHub()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	defer func() { check(p.Close(context.Background())) }()

	check(p.Process(ctx, processor.SinkHandler(func(context.Context, processor.Partition) (processor.Sink, error) {
		return &lineSink{flushed: stop}, nil
	}), &processor.ProcessOptions{FlushBytes: 3, FlushInterval: time.Minute}))
	// Output:
	// [a b c]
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

// Partition clients give full control over goroutines and checkpoints.
func ExampleProcessor_NextPartitionClient() {
	hub, closeHub := exampleHub("hello")
	defer closeHub()
	ctx := context.Background()
	p, err := processor.New(hub, checkpointstore.NewMemory(), nil)
	check(err)
	done := make(chan error)
	go func() { done <- p.Run(ctx) }()

	// A worker does this in a loop, with a goroutine for each client.
	client, err := p.NextPartitionClient(ctx)
	check(err)
	events, err := client.ReceiveEvents(ctx, 100)
	check(err)
	fmt.Printf("%s\n", events[0].Body)
	client.MarkProcessed(events[len(events)-1])

	check(errors.Join(p.Drain(ctx), p.Close(ctx), <-done))
	_, err = client.ReceiveEvents(ctx, 100)
	fmt.Println(err)
	// Output:
	// hello
	// delivery has stopped: the processor was shut down
}
