package service_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/processor"
	"github.com/ehbaton/baton/service"
)

// This is the whole main function of a worker. It runs until SIGTERM or SIGINT.
func Example() {
	handle := func(_ context.Context, from processor.Partition, event *azeventhubs.ReceivedEventData) error {
		// Return nil only once the event is finished for good. After a crash it may come again.
		_, err := fmt.Printf("partition %s: %s\n", from.ID, event.Body)
		return err
	}
	if err := service.Run(context.Background(), processor.EventHandler(handle), nil); err != nil {
		log.Fatal(err)
	}
}

// With Until, a worker is a job that ends once it has handled the events that were there.
func ExampleRun() {
	e, getenv := startEmulator()
	defer func() { check(e.Close()) }()
	check(e.Append("0", []byte("hello"), []byte("goodbye")))

	// An outage is waited for without limit, so a job needs a deadline.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	check(service.Run(ctx, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		_, err := fmt.Printf("%s\n", event.Body)
		return err
	}), &service.Options{
		Getenv:    getenv, // leave this out to read the real environment
		Processor: processor.Options{Until: new(processor.Latest())},
	}))
	// Output:
	// hello
	// goodbye
}

// With CHECKPOINTSTORE_POSTGRES_URL set, a handler's writes commit together with the checkpoint.
// So this count stays exact through deploys and crashes. It needs a table:
//
//	create table event_counts (partition text primary key, events bigint not null)
func ExampleService_Postgres() {
	count := func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*azeventhubs.ReceivedEventData) error {
		_, err := tx.Exec(ctx, `insert into event_counts as c values ($1, $2)
			on conflict (partition) do update set events = c.events + excluded.events`, from.ID, len(events))
		return err
	}
	run := func(ctx context.Context) error {
		s, err := service.Open(ctx, nil)
		if err != nil {
			return err
		}
		defer s.Close()
		store, _, err := s.Postgres()
		if err != nil {
			return err
		}
		return s.Run(ctx, store.Handler(count))
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// One program reads several hubs of a namespace. One signal stops all its processors, and if one
// fails, the errgroup's context stops the others.
func ExampleService_NewProcessor() {
	e, getenv := startEmulator()
	defer func() { check(e.Close()) }()
	refunds, err := e.AddHub("refunds", nil)
	check(err)
	check(errors.Join(e.Append("0", []byte("an order")), refunds.Append("0", []byte("a refund"))))

	// A real worker has neither Getenv nor Until.
	s, err := service.Open(context.Background(), &service.Options{Getenv: getenv, Processor: processor.Options{Until: new(processor.Latest())}})
	check(err)
	defer s.Close()

	all, ctx := errgroup.WithContext(context.Background())
	for _, name := range []string{s.Hub().Name, "refunds"} {
		all.Go(func() error {
			hub := s.Hub()
			hub.Name = name
			p, err := s.NewProcessor(hub, nil)
			if err != nil {
				return err
			}
			return s.Process(ctx, p, processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
				_, err := fmt.Printf("%s\n", event.Body)
				return err
			}), nil)
		})
	}
	check(all.Wait())
	// Unordered output:
	// an order
	// a refund
}

// A program that has an HTTP server adds the probes and the metrics to it. The server stays up
// until Run has returned, so that liveness still passes while the partitions are handed over.
func ExampleService_Monitoring() {
	e, getenv := startEmulator()
	defer func() { check(e.Close()) }()
	check(e.Append("0", []byte("hello")))

	// A real worker has neither Getenv nor Until.
	s, err := service.Open(context.Background(), &service.Options{Getenv: getenv, Processor: processor.Options{Until: new(processor.Latest())}})
	check(err)
	defer s.Close()

	mux := http.NewServeMux() // with your own routes
	for _, path := range []string{"/livez", "/readyz", "/metrics"} {
		mux.Handle(path, s.Monitoring())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0") // in a container, an address such as ":8080"
	check(err)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Print(err)
		}
	}()
	defer func() { check(server.Close()) }()

	for _, path := range []string{"/livez", "/readyz"} {
		reply, err := http.Get("http://" + listener.Addr().String() + path)
		check(err)
		fmt.Println("before Run,", path, "answers", reply.StatusCode)
		check(reply.Body.Close())
	}
	check(s.Run(context.Background(), processor.EventHandler(func(_ context.Context, _ processor.Partition, event *azeventhubs.ReceivedEventData) error {
		_, err := fmt.Printf("%s\n", event.Body)
		return err
	})))
	// Output:
	// before Run, /livez answers 200
	// before Run, /readyz answers 503
	// hello
}

// startEmulator starts a hub and a store, and returns a Getenv with the variables that name them.
func startEmulator() (*emulator.Emulator, func(string) string) {
	e, err := emulator.Start(nil)
	check(err)
	variables := map[string]string{"BATON_LOG_LEVEL": "warn"}
	for _, pair := range e.Environment() {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return e, func(name string) string { return variables[name] }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
