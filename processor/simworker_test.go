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
	style      style
	goroutines sync.WaitGroup

	outages     [len(outages)]atomic.Int32
	suffered    atomic.Bool // it has had an outage or a freeze
	diesAtHint  atomic.Bool
	imposed     atomic.Pointer[time.Time] // the end of the waits that it has logged for its peers
	stall       atomic.Int64              // how long the next handler call takes
	firstCutOff atomic.Pointer[time.Time]
	lastListing atomic.Pointer[checkpointstore.Listing]
	failed      sync.Map // by partition: when a call last failed
}

func startWorker(s *scenario, machine string, st style) *worker {
	w := &worker{Machine: simulation.NewMachine(machine, s.hub, s.store), scenario: s, style: st}
	w.Store.Intercept(w.chooseFault)
	w.Broker.SetRoundTrip(s.roundTrip)
	options := &processor.Options{Name: st.Name, Prefetch: st.Prefetch, Logger: zap.New(traceCore{w: w, LevelEnabler: zap.WarnLevel})}
	if s.latest {
		options.Start = processor.Latest()
	}
	if st.ByLoad {
		options.Balance = processor.Balance{ByLoad: true, Weight: func(*event) float64 { return 100 }}
	}
	var err error
	if w.processor, err = processor.NewWithBroker(w.Broker, w.Store, options); err != nil {
		panic(err)
	}
	s.watch.Join(w.Machine, w)

	// A processor that stops by itself shows as lost events or uneven shares.
	if st.Clients {
		w.goroutines.Go(w.takeClients)
		w.goroutines.Go(func() { s.ledger.Note(fmt.Sprint(machine, ": Run returns ", w.processor.Run(context.Background()))) })
		return w
	}
	handler, handling := w.handler()
	w.goroutines.Go(func() {
		s.ledger.Note(fmt.Sprint(machine, ": Process returns ", w.processor.Process(context.Background(), handler, handling)))
	})
	return w
}

func (w *worker) handler() (processor.Handler, *processor.ProcessOptions) {
	options := &processor.ProcessOptions{MaxAttempts: 100, MaxRetryDelay: 200 * time.Millisecond, OnStart: func(ctx context.Context, p processor.Partition) error {
		w.begin(ctx, p)
		w.tenure(p).Starts()
		return nil
	}, OnStop: func(_ context.Context, p processor.Partition, _ error) { w.tenure(p).Stops() }}
	if w.style.Keyed {
		options.Concurrency, options.Window = 3, w.style.Window
	}
	if w.style.DeadLetters {
		options.MaxAttempts, options.RetryDelay, options.DeadLetter = 2, 10*time.Millisecond, w.deadLetter
	}
	if w.style.DeadLetters && !w.style.OnlyPermanent {
		options.DeadLetterIf = func(error) bool { return true }
	}
	options.HandlerTimeout = w.style.HandlerTimeout
	switch {
	case w.style.Async:
		options.Window = w.style.Window
		return processor.AsyncHandler(w.startEvent), options
	case w.style.Sink:
		options.MaxAttempts, options.FlushBytes, options.FlushInterval = 2, w.style.FlushBytes, w.style.FlushInterval
		return processor.SinkHandler(w.openSink), options
	case w.style.Batches:
		options.MaxBatchSize, options.MaxBatchWait = 4, w.style.BatchWait
		return processor.BatchHandler(w.handle), options
	}
	return processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
		return w.handle(ctx, p, []*event{e})
	}), options
}

func (w *worker) takeClients() {
	for {
		client, err := w.processor.NextPartitionClient(context.Background())
		if err != nil {
			return
		}
		w.goroutines.Go(func() { w.read(client) })
	}
}

func (w *worker) read(client *partitionclient.Client) {
	ctx := context.Background()
	partition := processor.Partition{ID: client.PartitionID(), Epoch: client.Epoch()}
	w.begin(client.Context(), partition)
	var inHand sync.WaitGroup
	defer inHand.Wait()
	for w.Running() {
		r := w.scenario.rolls.next(callKind{machine: w.Name, operation: "receive", subject: partition.ID})
		events, err := client.ReceiveEvents(ctx, decide(w.scenario.rolls, question{r.id, "size", 0}, 1+r.intN(5)))
		if err != nil {
			return
		}
		r = w.attempt("read", partition, events[0])
		switch last := events[len(events)-1]; {
		case w.style.Acks && !w.Crashed():
			w.acknowledge(client, partition, events, &inHand)
		case !w.work(r, partition, events, false):
			return
		case !w.style.Checkpoints || client.UpdateCheckpoint(ctx, last) != nil:
			client.MarkProcessed(last)
		}
		if w.errs(r, 0.01) {
			inHand.Wait()
			_ = client.Close(ctx) // the processor goes on trying to save the mark
		}
	}
}

// attempt rolls for a call that begins with the event.
func (w *worker) attempt(operation string, p processor.Partition, e *event) roll {
	return w.scenario.rolls.next(callKind{operation: operation, subject: p.ID, sequence: e.SequenceNumber})
}

// awkward decides whether the application does something that it does only while there are faults.
func (w *worker) awkward(r roll, topic string, p float64) bool {
	return !w.scenario.calm.Load() && decide(w.scenario.rolls, question{r.id, topic, 0}, r.of(topic).chance(p))
}

func (w *worker) errs(r roll, p float64) bool { return w.awkward(r, "errs", p) }

// isBad reports an event that an operator is to skip. DeadLetter may pass it like any other.
func (w *worker) isBad(p processor.Partition, sequence int64) bool {
	_, bad := w.scenario.bad.Load(badEvent{p.ID, sequence})
	return bad
}

// poisoned reports an event that always fails. Only an application that can get past one is given any.
func (w *worker) poisoned(sequence int64) bool { return w.style.DeadLetters && sequence%23 == 11 }

// poison returns the error of a call that has such an event.
func (w *worker) poison(r roll) error {
	if decide(w.scenario.rolls, question{r.id, "permanent", 0}, r.of("permanent").chance(0.5)) {
		return processor.Permanent(errSink)
	}
	w.scenario.watch.AllowUnready(w.Name, 2*time.Second) // DeadLetterIf may decline it
	return errSink
}

func (w *worker) tenure(p processor.Partition) *simulation.Tenure {
	return w.scenario.ledger.Tenure(w.Name, p.ID, p.Epoch)
}

func (w *worker) begin(ctx context.Context, p processor.Partition) {
	context.AfterFunc(ctx, w.tenure(p).Ended)
}

func (w *worker) handle(_ context.Context, p processor.Partition, events []*event) error {
	r := w.attempt("handle", p, events[0])
	if slices.ContainsFunc(events, func(e *event) bool { return w.isBad(p, e.SequenceNumber) }) {
		w.tenure(p).Refuses()
		w.work(r, p, events, true)
		return errSink
	}
	poisoned := slices.ContainsFunc(events, func(e *event) bool { return w.poisoned(e.SequenceNumber) })
	switch {
	case w.work(r, p, events, poisoned || w.errs(r, 0.02)):
		return nil
	case poisoned:
		return w.poison(r)
	case w.style.DeadLetters:
		w.scenario.watch.AllowUnready(w.Name, 2*time.Second) // DeadLetterIf may decline it
	}
	return errSink
}

func (w *worker) deadLetter(_ context.Context, p processor.Partition, e *event, cause error) error {
	if r := w.attempt("dead-letter", p, e); !w.work(r, p, []*event{e}, w.errs(r, 0.2)) {
		w.fails(p)
		return fmt.Errorf("could not dead-letter: %w", cause)
	}
	return nil
}

// work reports whether the events were finished.
func (w *worker) work(r roll, p processor.Partition, events []*event, fail bool) bool {
	if w.Crashed() {
		return false
	}
	items := make([]simulation.Item, len(events))
	for i, e := range events {
		if items[i].Sequence = e.SequenceNumber; w.style.Keyed {
			items[i].Key = *e.PartitionKey
		}
	}
	tenure := w.tenure(p)
	if w.style.Sink {
		defer w.buffer(p).Busy()()
	}
	if w.style.Async || w.style.Sink {
		tenure.Diverts(items[0].Sequence) // only DeadLetter comes here
	} else {
		tenure.Handed(items)
	}
	if !w.spend(r, w.style.Pace) || fail {
		w.failed.Store(p.ID, time.Now())
		return false
	}
	tenure.Finished(items)
	return true
}

// spend takes the time of one call, and reports whether the machine outlived it.
func (w *worker) spend(r roll, longest time.Duration) bool {
	if stall := time.Duration(w.stall.Swap(0)); stall > 0 && time.Now().Before(w.scenario.faultsEnd) {
		defer w.scenario.watch.Fault(w.Name, false)()
		time.Sleep(stall)
	}
	time.Sleep(decide(w.scenario.rolls, question{r.id, "duration", int64(longest)}, r.of("duration").between(0, longest)))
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

// waits reports whether the worker may be without its share, or keeping a peer from one.
func (w *worker) waits() bool {
	until := w.imposed.Load()
	return w.Readiness() != nil || until != nil && time.Now().Before(*until)
}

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
		deserved = deserved || errors.Is(err, errSink) || c.w.style.Async && err != nil && strings.Contains(err.Error(), "outlasted HandlerTimeout")
	}
	delete(values.Fields, "owner")
	c.w.scenario.ledger.Note(fmt.Sprintf("  %s logs: %s %v", c.w.Name, entry.Message, values.Fields))
	if length, timed := values.Fields["for"].(time.Duration); timed && values.Fields["member"] != nil {
		if until, last := time.Now().Add(length), c.w.imposed.Load(); last == nil || until.After(*last) {
			c.w.imposed.Store(&until)
		}
	}
	partition, _ := values.Fields["partition"].(string)
	if !deserved && (!strings.HasPrefix(entry.Message, "still waiting for work in hand") || !c.w.failsLately(partition)) {
		c.w.scenario.watch.Warned(c.w.Name, partition, entry.Message)
	}
	return nil
}

func (traceCore) Sync() error { return nil }
