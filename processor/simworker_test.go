package processor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// worker is a simulated instance: a processor, and an application in one of the
// styles that users write.
type worker struct {
	*simulation.Machine
	scenario   *scenario
	processor  *processor.Processor
	dice       *dice
	goroutines sync.WaitGroup
	pace       time.Duration // the longest ordinary handler call

	keyed, flushes, deadLetters, byLoad bool

	outages     [len(outages)]atomic.Int32
	suffered    atomic.Bool // it has had an outage or a freeze
	diesAtHint  atomic.Bool
	stall       atomic.Int64 // how long the next handler call takes
	firstCutOff atomic.Pointer[time.Time]
	lastListing atomic.Pointer[checkpointstore.Listing]
	failed      sync.Map // by partition: when a call last failed
}

func startWorker(s *scenario, machine, name string, dice *dice) *worker {
	w := &worker{Machine: simulation.NewMachine(machine, s.hub, s.store), scenario: s, dice: dice}
	// Even the slowest application catches up in the healed phase.
	w.pace = []time.Duration{0, 20 * time.Millisecond, min(300*time.Millisecond, s.gap/3)}[dice.intN(3)]
	w.Store.Intercept(w.chooseFault)
	w.Broker.SetRoundTrip(s.roundTrip)
	options := &processor.Options{Name: name, Prefetch: []int{1, 5, 300}[dice.intN(3)], Logger: zap.New(traceCore{w: w, LevelEnabler: zap.WarnLevel})}
	if s.latest {
		options.Start = processor.Latest()
	}
	if w.byLoad = s.byLoad && dice.chance(0.9); w.byLoad {
		options.Balance = processor.Balance{ByLoad: true, Weight: func(*event) float64 { return 100 }}
	}
	var err error
	if w.processor, err = processor.NewWithBroker(w.Broker, w.Store, options); err != nil {
		panic(err)
	}
	s.watch.Join(w.Machine, w)

	// A processor that stops by itself shows as lost events or uneven shares.
	style := []string{"marks", "checkpoints", "events", "batches", "keyed events", "keyed batches"}[dice.intN(6)]
	if style == "marks" || style == "checkpoints" {
		s.ledger.Note(machine + " starts, with " + style)
		w.goroutines.Go(func() { w.takeClients(style == "checkpoints") })
		w.goroutines.Go(func() { s.ledger.Note(fmt.Sprint(machine, ": Run returns ", w.processor.Run(context.Background()))) })
		return w
	}
	w.keyed, w.flushes, w.deadLetters = style == "keyed events" || style == "keyed batches", dice.chance(0.4), dice.chance(0.4)
	s.ledger.Note(fmt.Sprintf("%s starts, with %s, OnEnd %t, DeadLetter %t", machine, style, w.flushes, w.deadLetters))
	handler, handling := w.handler(style == "batches" || style == "keyed batches")
	w.goroutines.Go(func() {
		s.ledger.Note(fmt.Sprint(machine, ": Process returns ", w.processor.Process(context.Background(), handler, handling)))
	})
	return w
}

func (w *worker) handler(batches bool) (processor.Handler, *processor.ProcessOptions) {
	options := &processor.ProcessOptions{MaxAttempts: 100, MaxRetryDelay: 200 * time.Millisecond, OnStart: func(ctx context.Context, p processor.Partition) error {
		w.begin(ctx, p)
		return nil
	}}
	if w.keyed {
		options.Concurrency, options.Window = 3, []int{0, 10}[w.dice.intN(2)]
	}
	if w.flushes {
		options.OnEnd = w.flush
	}
	if w.deadLetters {
		options.MaxAttempts, options.RetryDelay, options.DeadLetter = 2, 10*time.Millisecond, w.deadLetter
	}
	if w.deadLetters && w.dice.chance(0.5) {
		options.DeadLetterIf = processor.IsPermanent
	}
	if w.dice.chance(0.3) {
		options.HandlerTimeout = w.dice.between(time.Millisecond, time.Second)
	}
	if batches {
		options.MaxBatchSize, options.MaxBatchWait = 4, w.dice.between(0, 300*time.Millisecond)
		return processor.BatchHandler(w.handle), options
	}
	return processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
		return w.handle(ctx, p, []*event{e})
	}), options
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
			if client.UpdateCheckpoint(ctx, last) != nil {
				client.MarkProcessed(last)
			}
		} else {
			client.MarkProcessed(last)
		}
		if w.errs(0.01) {
			_ = client.Close(ctx) // the processor goes on trying to save the mark
		}
	}
}

// errs decides whether the application does something awkward.
func (w *worker) errs(p float64) bool { return !w.scenario.calm.Load() && w.dice.chance(p) }

func (w *worker) tenure(p processor.Partition) *simulation.Tenure {
	return w.scenario.ledger.Tenure(w.Name, p.ID, p.Epoch)
}

func (w *worker) begin(ctx context.Context, p processor.Partition) {
	context.AfterFunc(ctx, w.tenure(p).Ended)
	if w.flushes {
		w.tenure(p).Buffers()
	}
}

func (w *worker) handle(_ context.Context, p processor.Partition, events []*event) error {
	// With DeadLetter, it is passed like any other.
	if slices.ContainsFunc(events, func(e *event) bool {
		_, bad := w.scenario.bad.Load(badEvent{p.ID, e.SequenceNumber})
		return bad
	}) {
		w.tenure(p).Refuses()
		w.work(p, events, true)
		return errSink
	}
	// Only an application that can get past a bad event is given any for good.
	poisoned := w.deadLetters && slices.ContainsFunc(events, func(e *event) bool { return e.SequenceNumber%23 == 11 })
	switch {
	case w.work(p, events, poisoned || w.errs(0.02)):
		return nil
	case poisoned && w.dice.chance(0.5):
		return processor.Permanent(errSink)
	case w.deadLetters:
		w.scenario.watch.AllowUnready(w.Name, 2*time.Second) // DeadLetterIf may decline it
	}
	return errSink
}

func (w *worker) deadLetter(_ context.Context, p processor.Partition, e *event, cause error) error {
	if !w.work(p, []*event{e}, w.errs(0.2)) {
		w.scenario.watch.AllowUnready(w.Name, 2*time.Second) // it holds the partition
		return fmt.Errorf("could not dead-letter: %w", cause)
	}
	return nil
}

func (w *worker) flush(_ context.Context, p processor.Partition, _ error) error {
	end := w.tenure(p).Flush()
	flushed := w.spend(time.Second) && !w.errs(0.1)
	if end(flushed); !flushed {
		return errSink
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
	tenure := w.tenure(p)
	tenure.Handed(items)
	if !w.spend(w.pace) || fail {
		w.failed.Store(p.ID, time.Now())
		return false
	}
	tenure.Finished(items)
	return true
}

// spend takes the time of one call, and reports whether the machine outlived it.
func (w *worker) spend(longest time.Duration) bool {
	if stall := time.Duration(w.stall.Swap(0)); stall > 0 && time.Now().Before(w.scenario.faultsEnd) {
		defer w.scenario.watch.Fault(w.Name, false)()
		time.Sleep(stall)
	}
	time.Sleep(w.dice.between(0, longest))
	return w.Running()
}

func (w *worker) retire(drain bool) {
	w.scenario.watch.Leave(w.Name)
	w.goroutines.Go(func() {
		w.Running()
		if drain {
			_ = w.processor.Drain(context.Background()) // fails only with its context
		}
		began := time.Now()
		if err := w.processor.Close(context.Background()); err != nil {
			w.scenario.ledger.ExcuseSince(w.Name, began)
			w.scenario.ledger.Note(w.Name + " reports: " + err.Error())
		}
	})
}

func (w *worker) crash() {
	w.scenario.watch.Leave(w.Name)
	w.Crash()
	w.scenario.ledger.Excuse(w.Name)
	w.goroutines.Go(func() { _ = w.processor.Close(cancelled()) })
}

// Readiness implements simulation.Instance, as do Unhealthy and Unowned.
func (w *worker) Readiness() error {
	answer := httptest.NewRecorder()
	if w.processor.Readiness().ServeHTTP(answer, nil); answer.Code != http.StatusOK {
		return errors.New(answer.Body.String())
	}
	return nil
}

func (w *worker) unready() bool { return w.Readiness() != nil }

func (w *worker) Unhealthy(partition string) bool {
	return slices.ContainsFunc(w.processor.Status().Partitions, func(p processor.PartitionStatus) bool { return p.ID == partition && !p.Healthy })
}

func (w *worker) Unowned(partition string) bool {
	return slices.Contains(w.processor.Status().Unowned, partition)
}

// failsLately reports whether the application's failures explain a mark that stands still.
func (w *worker) failsLately(partition string) bool {
	last, failed := w.failed.Load(partition)
	return failed && time.Since(last.(time.Time)) < drainTimeout/5
}

// traceCore puts a processor's warnings into the trace, and shows the watch those that
// do not report the application's own error.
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
	deserved := false
	for _, field := range slices.Concat(c.fields, fields) {
		field.AddTo(values)
		err, _ := field.Interface.(error)
		deserved = deserved || errors.Is(err, errSink)
	}
	delete(values.Fields, "owner")
	c.w.scenario.ledger.Note(fmt.Sprintf("  %s logs: %s %v", c.w.Name, entry.Message, values.Fields))
	partition, _ := values.Fields["partition"].(string)
	if !deserved && (!strings.HasPrefix(entry.Message, "still waiting for work in hand") || !c.w.failsLately(partition)) {
		c.w.scenario.watch.Warned(c.w.Name, partition, entry.Message)
	}
	return nil
}

func (traceCore) Sync() error { return nil }
