package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// setup is what a worker is built from. A test changes it through options.
type setup struct {
	hub   processor.Hub
	store checkpointstore.Store
	processor.Options
	// excused is an error that the worker's stop may report.
	excused error
}

type option func(*setup)

func fromLatest(c *setup) { c.Start = processor.Latest() }

// shortLease is for tests that wait for a lease, or part of one, to run out.
func shortLease(c *setup) { c.Timings.Lease = 6 * time.Second }

func through(proxy *testrig.Proxy) option {
	return func(c *setup) {
		c.hub.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: proxy.Address()}
	}
}

// worker is a processor in the test's own process.
type worker struct {
	*processor.Processor
	t    *testing.T
	logs *observer.ObservedLogs
	// excused is the setup's.
	excused error
	// ran has the result of Run or Process.
	ran chan error
	// stop is a deploy: drain, then shut down. Only startWorker sets it.
	stop func()
}

// newWorker looks often but keeps the default lease, which no load runs out.
func (s *site) newWorker(name string, options []option) *worker {
	s.t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	c := setup{hub: s.hub, store: s.store, Options: processor.Options{
		Name: name, Logger: zap.New(core),
		Timings: processor.Timings{
			Heartbeat: time.Second, HandoffPoll: 200 * time.Millisecond,
			Checkpoint: 500 * time.Millisecond, PartitionRefresh: time.Second,
		},
	}}
	for _, option := range options {
		option(&c)
	}
	p, err := processor.New(c.hub, c.store, &c.Options)
	testrig.Check(s.t, err)
	w := &worker{Processor: p, t: s.t, logs: logs, excused: c.excused, ran: make(chan error, 1)}
	s.t.Cleanup(func() {
		// A context that has ended skips the wait for events that the test never marked.
		_ = p.Close(s.t.Context())
		if s.t.Failed() {
			s.t.Logf("the log of %s ends:\n%s", name, lastLines(w.logText()))
		}
	})
	return w
}

// startWorker enters every event in the ledger, through Process.
func (s *site) startWorker(name string, options ...option) *worker {
	s.t.Helper()
	w := s.newWorker(name, options)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		w.ran <- w.Process(ctx, processor.EventHandler(func(_ context.Context, partition processor.Partition, event *azeventhubs.ReceivedEventData) error {
			s.ledger.record(name, partition.ID, event.SequenceNumber)
			return nil
		}), nil)
	}()
	w.stop = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-w.ran, w.Close(context.Background())); !nothingBut(err, w.excused) {
			s.t.Errorf("stopping %s: %v", name, err)
		}
	})
	s.stops = append(s.stops, w.stop)
	return w
}

// nothingBut reports whether each of the errors joined in err matches target.
func nothingBut(err, target error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !nothingBut(err, target) })
	}
	return err == nil || errors.Is(err, target)
}

// startRun leaves the partition clients to the test.
func (s *site) startRun(name string, options ...option) *worker {
	s.t.Helper()
	w := s.newWorker(name, options)
	go func() { w.ran <- w.Run(context.Background()) }()
	return w
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testrig.Patience)
	t.Cleanup(cancel)
	return ctx
}

func (w *worker) next() *partitionclient.Client {
	w.t.Helper()
	client, err := w.NextPartitionClient(patient(w.t))
	testrig.Check(w.t, err)
	return client
}

// clients takes the next n clients, by partition.
func (w *worker) clients(n int) map[string]*partitionclient.Client {
	w.t.Helper()
	clients := map[string]*partitionclient.Client{}
	for range n {
		client := w.next()
		clients[client.PartitionID()] = client
	}
	return clients
}

// receive takes one event, which must have this sequence number.
func receive(t *testing.T, client *partitionclient.Client, sequence int64) *azeventhubs.ReceivedEventData {
	t.Helper()
	events, err := client.ReceiveEvents(patient(t), 1)
	testrig.Check(t, err)
	if len(events) != 1 || events[0].SequenceNumber != sequence {
		t.Fatalf("partition %s gave %d events from sequence number %d; want only %d", client.PartitionID(), len(events), events[0].SequenceNumber, sequence)
	}
	return events[0]
}

// wantEnded checks that the client gives no event, for this reason.
func wantEnded(t *testing.T, client *partitionclient.Client, reason error) error {
	t.Helper()
	events, err := client.ReceiveEvents(patient(t), 100)
	if len(events) > 0 || !errors.Is(err, reason) || !errors.Is(err, partitionclient.ErrDisconnected) {
		t.Fatalf("partition %s gave %d events and the error %v; want none and %v", client.PartitionID(), len(events), err, reason)
	}
	return err
}

func (w *worker) awaitPartition(id, what string, holds func(processor.PartitionStatus) bool) {
	w.t.Helper()
	testrig.Await(w.t, func() error {
		status := w.Status()
		if slices.ContainsFunc(status.Partitions, func(p processor.PartitionStatus) bool { return p.ID == id && holds(p) }) {
			return nil
		}
		return fmt.Errorf("partition %s is not %s: %+v", id, what, status)
	})
}

// awaitError waits until Status shows an error with this text for the partition.
func (w *worker) awaitError(id, text string) {
	w.t.Helper()
	w.awaitPartition(id, "reporting "+text, func(p processor.PartitionStatus) bool {
		return p.LastError != nil && strings.Contains(p.LastError.Error(), text)
	})
}

func (w *worker) warnings() []observer.LoggedEntry {
	return w.logs.Filter(func(entry observer.LoggedEntry) bool { return entry.Level >= zap.WarnLevel }).All()
}

// wantWarning checks that a warning or an error with this text was logged.
func (w *worker) wantWarning(text string) {
	w.t.Helper()
	testrig.Until(w.t, "the log warns of "+text, func() bool {
		return slices.ContainsFunc(w.warnings(), func(entry observer.LoggedEntry) bool { return strings.Contains(entry.Message, text) })
	})
}

func (w *worker) logText() string {
	var text strings.Builder
	for _, entry := range w.logs.All() {
		fmt.Fprintln(&text, entry.Time.Format(time.StampMilli), entry.Level, entry.Message, entry.ContextMap())
	}
	return text.String()
}

func lastLines(text string) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "\n")
}

// awaitLinks waits until each partition has one link, and returns them in order.
func (s *site) awaitLinks() []emulator.Link {
	s.t.Helper()
	var links []emulator.Link
	testrig.Until(s.t, "each partition has a link", func() bool {
		links = s.emulator.Links()
		// One with no owner level only looks for another reader.
		return len(links) == len(s.partitions()) && !slices.ContainsFunc(links, func(l emulator.Link) bool { return l.Epoch == nil })
	})
	return links
}
