package dispatch

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

// receiveSize is how many events are taken at once for a handler that gets them one by one.
const receiveSize = 64

// none is above every sequence number.
const none = math.MaxInt64

// async calls a handler that reports each event's result later. One goroutine starts the events
// in order. Each that fails gets a goroutine of its own, which makes the usual attempts.
type async[P any] struct {
	*worker[P]
	turn chan struct{} // is full during a call of the handler, so that a retry never runs beside another call
	// pending counts the events that are neither finished nor given up, and settled is raised at none.
	pending atomic.Int64
	settled retry.Signal
	// furthest is the highest sequence number given to the handler.
	furthest atomic.Int64

	mu        sync.Mutex
	retrying  sync.WaitGroup
	speaker   int64 // the failing event whose attempts are logged, or none
	abandoned int64 // the lowest that will not be finished in this tenure
	over      bool  // no further retry may begin
}

// attempt is one call of the handler, until its result.
type attempt[P any] struct {
	async    *async[P]
	sequence int64
	began    time.Time
	ended    atomic.Bool
	// answered says that the handler has given its result, which may be after a timeout has ended the attempt.
	answered atomic.Bool
	// These are nil unless there is a tracer, or a timeout.
	endSpan func(error)
	ctx     context.Context
	cancel  context.CancelFunc

	// first is the event's first attempt, which may be this one. Its lateSuccess says that some
	// attempt has succeeded after its time ran out. result is nil for that one.
	first       *attempt[P]
	timedOut    atomic.Bool
	lateSuccess atomic.Bool
	result      chan error
}

// runAsync returns when delivery has stopped and the events have their results, or can no longer be saved.
func runAsync[P any](w *worker[P]) {
	a := &async[P]{worker: w, turn: make(chan struct{}, 1), settled: retry.NewSignal(), speaker: none, abandoned: none}
	var events []*broker.Event
	var calling *attempt[P]
	untilFailure := func() error {
		for w.tenure.Delivering().Err() == nil {
			if len(events) == 0 {
				events, _ = w.tenure.Receive(context.Background(), min(w.tenure.AwaitRoom(1), receiveSize))
				continue
			}
			event := events[0]
			events[0], events = nil, events[1:]
			calling = &attempt[P]{async: a, sequence: event.SequenceNumber}
			calling.first = calling
			a.pending.Add(1)
			if err := calling.start(event); err != nil {
				return err
			}
		}
		return nil
	}
	for err := isolate(untilFailure); err != nil; err = isolate(untilFailure) {
		calling.crashed(err)
	}

	for a.pending.Load() > 0 && retry.SleepOrWake(w.tenure.Working(), math.MaxInt64, a.settled) {
		continue
	}
	a.mu.Lock()
	a.over = true
	a.mu.Unlock()
	a.retrying.Wait()
}

// start calls the handler, and returns its panic.
func (at *attempt[P]) start(event *broker.Event) error {
	a := at.async
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	if !a.tenure.AwaitLease() {
		return errAbandoned
	}
	ctx := a.ctx
	at.began = a.Metrics.Now()
	a.furthest.Store(max(a.furthest.Load(), at.sequence))
	if a.Tracer != nil {
		ctx, at.endSpan = a.Tracer.Process(ctx, a.tenure.Partition(), []*broker.Event{event})
	}
	if timeout := a.Options.HandlerTimeout; timeout > 0 {
		at.ctx, at.cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
		ctx = at.ctx
		// No order depends on the result, so a lost acknowledgement need not be waited for.
		context.AfterFunc(ctx, func() {
			if context.Cause(at.ctx) == errTimeout { //nolint:errorlint // it is this context's own cause
				at.timedOut.Store(true)
				at.end(context.DeadlineExceeded)
			}
		})
		defer a.watchOverrun("the handler", at.sequence)()
	}
	return catch(func() error {
		a.Async(ctx, a.partition, event, at.done)
		return nil
	})
}

// done is the handler's callback. Its first call counts. A success after the timeout counts too,
// or a sink that is slower than that would be sent the event for ever.
func (at *attempt[P]) done(err error) {
	if !at.answered.Swap(true) && !at.end(err) && err == nil && at.timedOut.Load() {
		at.first.succeedLate()
	}
}

// succeedLate finishes the event at once, since its retry may be waiting for longer than a handoff does.
func (at *attempt[P]) succeedLate() {
	at.lateSuccess.Store(true)
	at.async.tenure.Lift(at.sequence)
	at.async.tenure.Finish(at.sequence)
}

// crashed takes a panic of the handler, which is the result unless it had given one.
func (at *attempt[P]) crashed(err error) {
	if a := at.async; !at.end(err) {
		a.Spacing.Warn(a.log, a.tenure.Partition(), "the handler panicked after it had called done", zap.Int64("sequence", at.sequence), zap.Error(err))
	}
}

// end takes the result, unless there is one already. It never waits, since it runs in the sink's callback.
func (at *attempt[P]) end(err error) bool {
	if at.ended.Swap(true) {
		return false
	}
	a := at.async
	if err != nil {
		given := err
		err = catch(func() error { return given })
	}
	if at.ctx != nil {
		err = a.orTimeout(at.ctx, err)
		at.cancel()
	}
	if at.endSpan != nil {
		at.endSpan(err)
	}
	if err != errAbandoned { //nolint:errorlint // the handler was not called
		a.Metrics.Handled(at.began, err)
	}
	switch {
	case at.result != nil:
		at.result <- err
	case err == nil:
		a.conclude(at.sequence, true)
	default:
		a.retry(at, err)
	}
	return true
}

func (a *async[P]) conclude(sequence int64, finished bool) {
	if finished {
		a.tenure.Finish(sequence)
	}
	if a.pending.Add(-1) == 0 {
		a.settled.Raise()
	}
}

// retry goes on from an event's first attempt, which has failed.
func (a *async[P]) retry(first *attempt[P], err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over {
		return
	}
	t := task{name: "the handler", events: []int64{first.sequence}, overtaken: a.overtaken, speaks: first.speaks, call: first.again}
	a.retrying.Go(func() {
		finished := a.settle(t, a.judge(err))
		a.mu.Lock()
		if !finished && first.lateSuccess.Load() {
			a.tenure.Lift(first.sequence)
			finished = true
		} else if !finished {
			a.abandoned = min(a.abandoned, first.sequence)
		}
		if a.speaker == first.sequence {
			a.speaker = none
		}
		a.mu.Unlock()
		a.conclude(first.sequence, finished)
	})
}

// speaks reports whether this event's failure is logged. An outage fails a whole window at once,
// so one event speaks for all. An earlier one takes over, and is heard from its next failure on.
func (at *attempt[P]) speaks(last bool) bool {
	a := at.async
	a.mu.Lock()
	defer a.mu.Unlock()
	if last {
		return at.sequence < a.abandoned
	}
	speaks := a.speaker == none || a.speaker == at.sequence
	a.speaker = min(a.speaker, at.sequence)
	return speaks
}

// again makes a further attempt, and waits for its result.
func (at *attempt[P]) again() error {
	a := at.async
	event := a.tenure.Again(at.sequence)
	if event == nil {
		return nil // an earlier attempt has succeeded after all
	}
	next := &attempt[P]{async: a, sequence: at.sequence, first: at, result: make(chan error, 1)}
	if err := isolate(func() error { return next.start(event) }); err != nil {
		next.crashed(err)
	}
	select {
	case err := <-next.result:
		if at.lateSuccess.Load() {
			return nil
		}
		return err
	case <-a.tenure.Working().Done():
		return errAbandoned
	}
}

func (a *async[P]) overtaken(sequence int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return sequence < min(a.furthest.Load(), a.abandoned)
}
