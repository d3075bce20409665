package dispatch

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/telemetry"
	"github.com/ehbaton/baton/internal/timing"
)

// within is a test whose tenure stops when ctx ends.
type within struct {
	testing.TB
	ctx context.Context
}

func (w within) Context() context.Context { return w.ctx }

type stoppable struct {
	reading
	stop func()
}

// startAsync gives the handler one event, a second for each attempt, and about a minute between them.
// It returns the callback of each call.
func startAsync(t *testing.T) (stoppable, <-chan func(error)) {
	ctx, stop := context.WithCancel(t.Context())
	r, calls := stoppable{open(within{t, ctx}, 1), stop}, make(chan func(error), 10)
	metrics, _ := telemetry.New(noop.Meter{})
	d := New(Config[string]{
		Options:   Options[string]{Window: 10, HandlerTimeout: time.Second, MaxAttempts: 5, RetryDelay: time.Minute, MaxRetryDelay: time.Minute},
		Permanent: func(err error) bool { return errors.Is(err, errSink) }, Timings: timing.Default, Log: zap.NewNop(), Metrics: metrics,
		Async: func(_ context.Context, _ string, _ *broker.Event, done func(error)) { calls <- done },
	})
	d.Start(t.Context(), "0", r.Tenure)
	t.Cleanup(d.Wait)
	return r, calls
}

func TestAnEventIsFinishedOnlyWhenItIsDoneWithNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mended atomic.Bool
		r := open(t, 3)
		dispatcher(t, Options[string]{Window: 10}, nil, func(c *Config[string]) {
			c.Async = func(_ context.Context, _ string, event *broker.Event, done func(error)) {
				err := map[bool]error{true: errSink}[event.SequenceNumber == 1 && !mended.Load()]
				time.AfterFunc(time.Second, func() { done(err) })
			}
		}).Start(t.Context(), "0", r.Tenure)
		r.wantAfter(t, 10*time.Second, 0, records.Held)
		mended.Store(true)
		r.wantAfter(t, 5*time.Second, 2, records.Receiving)
	})
}

func TestASuccessAfterALateFailureDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := startAsync(t)
		done := <-calls
		time.Sleep(2 * time.Second)
		done(errSink)
		done(nil)
		select {
		case again := <-calls:
			again(errSink)
		case <-time.After(2 * time.Minute):
		}
		r.wantAfter(t, 0, -1, records.Held)
	})
}

func TestALateSuccessCountsOnceTheAttemptsHaveEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := startAsync(t)
		first, second := <-calls, <-calls
		second(errSink)
		r.wantAfter(t, 0, -1, records.Held)
		first(nil)
		r.wantAfter(t, 0, 0, records.Receiving)
	})
}

func TestALateSuccessCountsIfAHandoffComesBeforeTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := startAsync(t)
		done := <-calls
		time.Sleep(2 * time.Second)
		done(nil)
		r.stop()
		if <-r.Done(); r.Outcome().Checkpoint.SequenceNumber != 0 {
			t.Errorf("the checkpoint is %v, so the next owner repeats the event", r.Outcome().Checkpoint)
		}
	})
}

func TestALateSuccessCountsWithoutWaitingForTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := startAsync(t)
		done := <-calls
		time.Sleep(2 * time.Second)
		done(nil)
		r.wantAfter(t, 0, 0, records.Receiving)
	})
}
