package processor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

type storeFault int

const (
	storeDown storeFault = iota
	storeHangs
	storeErrs
	storeSlow
	writesLandLate
	repliesLost
	listingsStale
	listingsTorn
)

var storeFaults = [...]string{
	storeDown: "store down", storeHangs: "store hangs", storeErrs: "store errors", storeSlow: "store slow",
	writesLandLate: "writes land late", repliesLost: "replies lost", listingsStale: "stale listings", listingsTorn: "torn listings",
}

// worker is a simulated instance: a processor, and an application in one of the
// styles that users write.
type worker struct {
	*simulation.Machine
	scenario   *scenario
	processor  *processor.Processor
	dice       *dice
	goroutines sync.WaitGroup
	pace       time.Duration // the longest ordinary handler call
	keyed      bool

	faults      [len(storeFaults)]atomic.Int32
	stall       atomic.Int64 // how long the next handler call takes
	calm        atomic.Bool  // the application fails and closes nothing any more
	lastListing atomic.Pointer[checkpointstore.Listing]
}

func startWorker(s *scenario, name string) *worker {
	w := &worker{Machine: simulation.NewMachine(name, s.hub, s.store), scenario: s, dice: s.dice.fork()}
	// Even the slowest application catches up in the healed phase.
	w.pace = []time.Duration{0, 20 * time.Millisecond, min(300*time.Millisecond, s.gap/3)}[s.dice.intN(3)]
	w.Store.Intercept(w.chooseFault)
	var err error
	w.processor, err = processor.NewWithBroker(w.Broker, w.Store, &processor.Options{
		Name: name, Prefetch: []int{1, 5, 300}[s.dice.intN(3)], Logger: zap.New(traceCore{w: w, LevelEnabler: zap.WarnLevel}),
	})
	if err != nil {
		s.t.Fatal(err)
	}

	style := []string{"marks", "checkpoints", "events", "batches", "keyed events", "keyed batches"}[s.dice.intN(6)]
	s.ledger.Note(name + " starts, with " + style)
	var handler processor.Handler = processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
		return w.handle(ctx, p, []*event{e})
	})
	options := &processor.ProcessOptions{MaxAttempts: 100, MaxRetryDelay: 200 * time.Millisecond, OnStart: func(ctx context.Context, p processor.Partition) error {
		w.begin(ctx, p)
		return nil
	}}
	if style == "batches" || style == "keyed batches" {
		handler = processor.BatchHandler(w.handle)
		options.MaxBatchSize, options.MaxBatchWait = 4, s.dice.between(0, 300*time.Millisecond)
	}
	if w.keyed = style == "keyed events" || style == "keyed batches"; w.keyed {
		options.Concurrency, options.Window = 3, 10
	}
	// A processor that stops by itself shows as lost events or uneven shares.
	if style == "marks" || style == "checkpoints" {
		w.goroutines.Go(func() { w.takeClients(style == "checkpoints") })
		w.goroutines.Go(func() { s.ledger.Note(fmt.Sprint(name, ": Run returns ", w.processor.Run(context.Background()))) })
	} else {
		w.goroutines.Go(func() {
			s.ledger.Note(fmt.Sprint(name, ": Process returns ", w.processor.Process(context.Background(), handler, options)))
		})
	}
	return w
}

func (w *worker) takeClients(immediate bool) {
	for {
		client, err := w.processor.NextPartitionClient(context.Background())
		if err != nil {
			return
		}
		w.goroutines.Go(func() { w.read(client, immediate) })
	}
}

func (w *worker) read(client *partitionclient.Client, immediate bool) {
	ctx := context.Background()
	partition := processor.Partition{ID: client.PartitionID(), Epoch: client.Epoch()}
	w.begin(client.Context(), partition)
	for w.Running() {
		events, err := client.ReceiveEvents(ctx, 1+w.dice.intN(5))
		if err != nil || !w.work(partition, events, false) {
			return
		}
		if last := events[len(events)-1]; immediate {
			_ = client.UpdateCheckpoint(ctx, last) // the mark stays if this fails
		} else {
			client.MarkProcessed(last)
		}
		if !w.calm.Load() && w.dice.chance(0.01) {
			_ = client.Close(ctx) // the processor goes on trying to save the mark
		}
	}
}

func (w *worker) begin(ctx context.Context, p processor.Partition) {
	context.AfterFunc(ctx, w.scenario.ledger.Tenure(w.Name, p.ID, p.Epoch).Ended)
}

func (w *worker) handle(_ context.Context, p processor.Partition, events []*event) error {
	if !w.work(p, events, !w.calm.Load() && w.dice.chance(0.02)) {
		return errors.New("the sink failed")
	}
	return nil
}

// work reports whether the events were finished.
func (w *worker) work(p processor.Partition, events []*event, fail bool) bool {
	if w.Crashed() {
		return false
	}
	items := make([]simulation.Item, len(events))
	for i, e := range events {
		if items[i].Sequence = e.SequenceNumber; w.keyed {
			items[i].Key = *e.PartitionKey
		}
	}
	tenure := w.scenario.ledger.Tenure(w.Name, p.ID, p.Epoch)
	tenure.Handed(items)
	time.Sleep(time.Duration(w.stall.Swap(0)) + w.dice.between(0, w.pace))
	if !w.Running() || fail {
		return false
	}
	tenure.Finished(items)
	return true
}

func (w *worker) retire(drain bool) {
	w.goroutines.Go(func() {
		w.Running()
		if drain {
			_ = w.processor.Drain(context.Background()) // fails only with its context
		}
		if err := w.processor.Close(context.Background()); err != nil {
			w.scenario.ledger.Excuse(w.Name)
			w.scenario.ledger.Note(w.Name + " reports: " + err.Error())
		}
	})
}

func (w *worker) crash() {
	w.Crash()
	w.scenario.ledger.Excuse(w.Name)
	w.goroutines.Go(func() { _ = w.processor.Close(cancelled()) })
}

func (w *worker) chooseFault(call simulation.Call) simulation.Fault {
	on := func(fault storeFault, p float64) bool { return w.faults[fault].Load() > 0 && w.dice.chance(p) }
	write := call.Operation == simulation.Put || call.Operation == simulation.Delete
	fault := simulation.Fault{Delay: w.dice.between(2*time.Millisecond, 40*time.Millisecond)}
	switch {
	case on(storeDown, 1), on(storeErrs, 0.3):
		fault.Err = simulation.ErrUnavailable
	case on(storeHangs, 1):
		fault.Hang = true
	case on(storeSlow, 1):
		fault.Delay = w.dice.between(0, 3*time.Second)
	case write && on(writesLandLate, 0.3):
		fault.Delay = w.dice.between(5*time.Second, 30*time.Second)
	case write && on(repliesLost, 0.5):
		fault.LoseReply = w.dice.chance(0.5)
		fault.Repeat = !fault.LoseReply
	}
	if !w.scenario.large || w.faults[listingsStale].Load()+w.faults[listingsTorn].Load() > 0 {
		stale, torn := on(listingsStale, 0.5), on(listingsTorn, 0.7)
		fault.Distort = func(now checkpointstore.Listing) checkpointstore.Listing { return w.distort(now, stale, torn) }
	}
	return fault
}

// distort answers with the previous listing, or with a mix of that and this one
// from which some records are missing.
func (w *worker) distort(now checkpointstore.Listing, stale, torn bool) checkpointstore.Listing {
	before := w.lastListing.Swap(&now)
	if before == nil || !stale && !torn {
		return now
	}
	if stale {
		return *before
	}
	mixed := map[string]checkpointstore.Record{}
	for _, record := range slices.Concat(before.Records, now.Records) {
		if w.dice.chance(0.7) {
			mixed[record.Name] = record
		}
	}
	return checkpointstore.Listing{Time: before.Time, Records: slices.Collect(maps.Values(mixed))}
}

// traceCore puts a processor's warnings into the trace.
type traceCore struct {
	zapcore.LevelEnabler
	w      *worker
	fields []zap.Field
}

func (c traceCore) With(fields []zap.Field) zapcore.Core {
	c.fields = slices.Concat(c.fields, fields)
	return c
}

func (c traceCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) || c.w.Crashed() {
		return checked
	}
	return checked.AddCore(entry, c)
}

func (c traceCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(values)
	}
	delete(values.Fields, "owner")
	c.w.scenario.ledger.Note(fmt.Sprintf("  %s logs: %s %v", c.w.Name, entry.Message, values.Fields))
	return nil
}

func (traceCore) Sync() error { return nil }
