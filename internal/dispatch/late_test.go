package dispatch

import (
	"context"
	"errors"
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
