package processor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// These tests run in virtual time at the default timings. A goroutine that is
// left behind fails its test, because synctest waits for all of them.

type event = azeventhubs.ReceivedEventData

const (
	heartbeat    = 5 * time.Second
	lease        = 15 * time.Second
	drainTimeout = 15 * time.Second
	groupPath    = "ns.example/events/$default"
)

func withCancel() (context.Context, context.CancelFunc) {
	return context.WithCancel(context.Background())
}

func cancelled() context.Context {
	ctx, cancel := withCancel()
	cancel()
	return ctx
}

// world is a hub, a store and the instances started on them.
type world struct {
	*testing.T
	hub    *simulation.Hub
	store  *simulation.Store
	ledger *simulation.Ledger

	mu     sync.Mutex
	writes []simulation.Call
}

func inWorld(t *testing.T, partitions int, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, hub: simulation.NewHub(partitions), store: simulation.NewStore(), ledger: simulation.NewLedger(drainTimeout)}
		w.store.Observe = func(call simulation.Call) {
			w.ledger.Stored(call)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.writes = append(w.writes, call)
		}
		t.Cleanup(w.store.Settle)
		test(w)
	})
}

// pass lets virtual time go by, and all that it sets off finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// within waits for a condition and fails the test if it takes longer than limit.
func (w *world) within(limit time.Duration, what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(limit); !holds(); pass(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("not within %s: %s\n%s", limit, what, w.ledger.Trace())
		}
	}
}

// takes runs do and fails the test if the virtual time spent is outside the bounds.
func (w *world) takes(least, most time.Duration, what string, do func()) {
	w.Helper()
	began := time.Now()
	do()
	if took := time.Since(began); took < least || took > most {
		w.Errorf("%s took %s, want %s to %s", what, took, least, most)
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) wantError(err error, targets ...error) {
	w.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			w.Errorf("got error %v, want one that matches %q", err, target)
		}
	}
}

func want[T comparable](w *world, what string, got, wanted T) {
	w.Helper()
	if got != wanted {
		w.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func (w *world) send(partition, count int) { w.hub.Send(partition, make([]string, count)...) }

func (w *world) sendToAll(count int) {
	for partition := range w.hub.Sent() {
		w.send(partition, count)
	}
}

// traffic sends to every partition ten times a second until it is stopped.
func (w *world) traffic() (stop func()) { return w.trafficEvery(100 * time.Millisecond) }

func (w *world) trafficEvery(gap time.Duration) (stop func()) {
	ctx, cancel := withCancel()
	var sender sync.WaitGroup
	sender.Go(func() {
		for ctx.Err() == nil {
			w.sendToAll(1)
			time.Sleep(gap)
		}
	})
	stop = func() {
		cancel()
		sender.Wait()
	}
	w.Cleanup(stop)
	return stop
}

// record returns a record of the group, which is zero if there is none.
func (w *world) record(name string) checkpointstore.Record {
	w.Helper()
	record, _, err := w.store.Records.Get(context.Background(), groupPath+"/"+name)
	w.must(err)
	return record
}

// plant overwrites a record of the group from outside, with keys and values in turn.
func (w *world) plant(name string, pairs ...string) checkpointstore.Record {
	w.Helper()
	metadata := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		metadata[pair[0]] = pair[1]
	}
	record, _, err := w.store.Records.Put(context.Background(), groupPath+"/"+name, metadata, w.record(name).ETag)
	w.must(err)
	return record
}

func (w *world) erase(name string) {
	w.Helper()
	_, err := w.store.Records.Delete(context.Background(), groupPath+"/"+name, w.record(name).ETag)
	w.must(err)
}

func (w *world) owner(partition int) string {
	return w.record(fmt.Sprint("ownership/", partition)).Metadata["ownerid"]
}

func (w *world) checkpoint(partition int) int64 {
	w.Helper()
	sequence, err := strconv.ParseInt(w.record(fmt.Sprint("checkpoint/", partition)).Metadata["sequencenumber"], 10, 64)
	w.must(err)
	return sequence
}

func (w *world) written() []simulation.Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes)
}

// settled waits until the machines share all partitions evenly.
func (w *world) settled(limit time.Duration, instances ...*instance) {
	w.Helper()
	partitions := len(w.hub.Sent())
	w.within(limit, "even shares", func() bool {
		shares, total := w.ledger.Shares(), 0
		for _, i := range instances {
			if share := shares[i.Name]; share == partitions/len(instances) || share == (partitions+len(instances)-1)/len(instances) {
				total += share
			} else {
				return false
			}
		}
		return total == partitions
	})
}

// wantAllEvents checks the ledger's promises on all that was sent, and the repeats.
func (w *world) wantAllEvents(repeatsAllowed bool) {
	w.Helper()
	if repeats := w.ledger.CheckEvents(w.hub.Sent()); repeats > 0 && !repeatsAllowed {
		w.Errorf("%d events were repeated", repeats)
	}
	if violations := w.ledger.Violations(); len(violations) > 0 {
		w.Errorf("%q\n%s", violations, w.ledger.Trace())
	}
}

// instance is one processor in a world.
type instance struct {
	*processor.Processor
	*simulation.Machine
	world  *world
	logs   *observer.ObservedLogs
	cancel context.CancelFunc // ends the context of Run or Process
	result chan error         // of Run or Process
}

// create returns a processor that is not yet running.
func (w *world) create(name string, options processor.Options) *instance {
	w.Helper()
	core, logs := observer.New(zap.WarnLevel)
	options.Logger = zap.New(core)
	i := w.createWithLogger(name, options)
	i.logs = logs
	return i
}

// createWithLogger leaves the options' logger, or the lack of one, as it is.
func (w *world) createWithLogger(name string, options processor.Options) *instance {
	w.Helper()
	i := &instance{Machine: simulation.NewMachine(name, w.hub, w.store), world: w, result: make(chan error, 1)}
	if options.Name == "" {
		options.Name = name
	}
	var err error
	i.Processor, err = processor.NewWithBroker(i.Broker, i.Store, &options)
	w.must(err)
	w.Cleanup(func() {
		i.Thaw()
		_ = i.Close(cancelled()) // tests that care call it themselves
	})
	return i
}

func (i *instance) launch(run func(context.Context) error) *instance {
	var ctx context.Context
	ctx, i.cancel = withCancel()
	go func() { i.result <- run(ctx) }()
	synctest.Wait()
	return i
}

func (i *instance) run() *instance { return i.launch(i.Run) }

func (i *instance) process(handler processor.Handler, options *processor.ProcessOptions) *instance {
	return i.launch(func(ctx context.Context) error { return i.Process(ctx, handler, options) })
}

// consume handles every event in 10 ms and tells the ledger.
func (i *instance) consume() *instance {
	return i.process(processor.EventHandler(func(_ context.Context, p processor.Partition, e *event) error {
		items := []simulation.Item{{Sequence: e.SequenceNumber}}
		tenure := i.world.ledger.Tenure(i.Name, p.ID, p.Epoch)
		tenure.Handed(items)
		time.Sleep(10 * time.Millisecond)
		if !i.Running() {
			return errors.New("crashed")
		}
		tenure.Finished(items)
		return nil
	}), nil)
}

func (i *instance) crash() {
	i.Crash()
	i.world.ledger.Excuse(i.Name)
}

func (w *world) start(name string) *instance { return w.create(name, processor.Options{}).run() }

// fleet starts n consumers and waits until they share the partitions.
func (w *world) fleet(n int) []*instance {
	w.Helper()
	instances := make([]*instance, n)
	for i := range instances {
		instances[i] = w.create(fmt.Sprint("w", i), processor.Options{}).consume()
		pass(700 * time.Millisecond)
	}
	w.settled(2*heartbeat, instances...)
	pass(time.Second)
	return instances
}

func (i *instance) next() *partitionclient.Client {
	i.world.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := i.NextPartitionClient(ctx)
	i.world.must(err)
	return client
}

// clients takes n clients and returns them by partition.
func (i *instance) clients(n int) map[int]*partitionclient.Client {
	i.world.Helper()
	clients := map[int]*partitionclient.Client{}
	for range n {
		client := i.next()
		id, _ := strconv.Atoi(client.PartitionID())
		clients[id] = client
	}
	return clients
}

func (i *instance) logged(snippet string) int { return i.logs.FilterMessageSnippet(snippet).Len() }

func (i *instance) wantLog(snippet string) {
	i.world.Helper()
	if i.logged(snippet) == 0 {
		i.world.Errorf("%s logged no warning with %q, only %v", i.Name, snippet, i.logs.All())
	}
}

func (i *instance) partition(id int) processor.PartitionStatus {
	for _, p := range i.Status().Partitions {
		if p.ID == strconv.Itoa(id) {
			return p
		}
	}
	return processor.PartitionStatus{}
}

// failing fails the calls that match, until the interceptor is replaced.
func failing(match func(simulation.Call) bool, fault simulation.Fault) func(simulation.Call) simulation.Fault {
	return func(call simulation.Call) simulation.Fault {
		if match(call) {
			return fault
		}
		return simulation.Fault{}
	}
}

// once gives the fault to the first call that matches.
func once(match func(simulation.Call) bool, fault simulation.Fault) func(simulation.Call) simulation.Fault {
	var first sync.Once
	return func(call simulation.Call) (chosen simulation.Fault) {
		if match(call) {
			first.Do(func() { chosen = fault })
		}
		return chosen
	}
}

var unavailable = simulation.Fault{Err: simulation.ErrUnavailable}

func anyCall(simulation.Call) bool { return true }

func isHint(c simulation.Call) bool {
	return c.Operation == simulation.Put && c.Name == groupPath+"/changed"
}

func isList(c simulation.Call) bool { return c.Operation == simulation.List }

func isDelete(c simulation.Call) bool { return c.Operation == simulation.Delete }

func isCheckpointWrite(c simulation.Call) bool { return c.Is(simulation.Put, "checkpoint") }

func isClaim(c simulation.Call) bool {
	return c.Is(simulation.Put, "ownership") && c.Metadata["ownerid"] != ""
}

func isRelease(c simulation.Call) bool {
	return c.Is(simulation.Put, "ownership") && c.Metadata["ownerid"] == ""
}

func tryReceive(client *partitionclient.Client, limit time.Duration, count int) ([]*event, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return client.ReceiveEvents(ctx, count)
}

// receive requires that the client's next events are from to to, and returns the last.
func (w *world) receive(client *partitionclient.Client, from, to int64) *event {
	w.Helper()
	var last *event
	for from <= to {
		events, err := tryReceive(client, time.Minute, int(to-from+1))
		w.must(err)
		for _, last = range events {
			if last.SequenceNumber != from {
				w.Fatalf("partition %s delivered event %d, want %d", client.PartitionID(), last.SequenceNumber, from)
			}
			from++
		}
	}
	return last
}

// wantNothing requires that the client delivers nothing for a while, and stays usable.
func (w *world) wantNothing(client *partitionclient.Client, d time.Duration) {
	w.Helper()
	if events, err := tryReceive(client, d, 1); len(events) > 0 || !errors.Is(err, context.DeadlineExceeded) {
		w.Errorf("partition %s gave %d events and error %v, want nothing", client.PartitionID(), len(events), err)
	}
}

// wantEnded requires that the client delivers nothing and has ended for one reason.
func (w *world) wantEnded(client *partitionclient.Client, reason error) error {
	w.Helper()
	events, err := tryReceive(client, time.Minute, 1)
	want(w, "events from an ended client", len(events), 0)
	w.wantError(err, partitionclient.ErrDisconnected)
	for _, other := range []error{partitionclient.ErrShutdown, partitionclient.ErrHandedOver, partitionclient.ErrOwnershipLost, partitionclient.ErrClosed} {
		want(w, fmt.Sprintf("%q matches %q", err, other), errors.Is(err, other), errors.Is(reason, other))
	}
	return err
}
