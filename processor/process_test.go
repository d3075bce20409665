package processor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

var errSink = errors.New("the sink failed")

// journal is a list of lines that handlers may share.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) addEvent(e *event) { j.add(strconv.FormatInt(e.SequenceNumber, 10)) }

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.lines)
}

func (j *journal) String() string { return strings.Join(j.all(), " ") }

func (w *world) handle(options processor.ProcessOptions, handler processor.EventHandler) *instance {
	return w.create("a", processor.Options{}).process(handler, &options)
}

func TestAFailureOrPanicIsRetriedWithBackoffWhileOtherPartitionsGoOn(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(3)
		var attempts []time.Time
		var handled journal
		a := w.handle(processor.ProcessOptions{RetryDelay: 10 * time.Second, MaxRetryDelay: time.Minute}, func(_ context.Context, p processor.Partition, e *event) error {
			if p.ID == "0" && e.SequenceNumber == 1 {
				switch attempts = append(attempts, time.Now()); len(attempts) {
				case 1:
					return errSink
				case 2:
					panic("oops")
				}
			}
			handled.add(fmt.Sprint(p.ID, ":", e.SequenceNumber))
			return nil
		})
		pass(7 * time.Second)
		want(w, "checkpoints", fmt.Sprint(w.checkpoint(0), w.checkpoint(1)), "0 2")
		w.wantError(a.partition(0).LastError, errSink)
		pass(time.Minute)
		want(w, "handled", len(handled.all()), 6)
		want(w, "checkpoint", w.checkpoint(0), 2)
		if first, second := attempts[1].Sub(attempts[0]), attempts[2].Sub(attempts[1]); first < 8*time.Second || second < 16*time.Second {
			t.Errorf("retried after %s and %s", first, second)
		}
	})
}

func TestAnExhaustedOrPermanentFailureGoesToTheDeadLetterFunction(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 4)
		var tried, dead journal
		refused := false
		w.handle(processor.ProcessOptions{MaxAttempts: 3, DeadLetterIf: anyFailure, DeadLetter: func(_ context.Context, _ processor.Partition, e *event, cause error) error {
			w.wantError(cause, errSink)
			if !refused {
				refused = true
				return errors.New("the dead-letter queue is down")
			}
			dead.addEvent(e)
			return nil
		}}, func(_ context.Context, _ processor.Partition, e *event) error {
			tried.addEvent(e)
			return []error{nil, errSink, processor.Permanent(errSink), nil}[e.SequenceNumber]
		})
		pass(lease)
		want(w, "attempts", tried.String(), "0 1 1 1 2 3")
		want(w, "dead letters", dead.String(), "1 2")
		want(w, "checkpoint", w.checkpoint(0), 3)
	})
}

func TestWithNoDeadLetterFunctionThePartitionHoldsUntilItHeals(t *testing.T) {
	t.Parallel()
	for _, failure := range []error{errSink, processor.Permanent(errSink)} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 3)
			healed := time.Now().Add(time.Minute)
			var handled journal
			a := w.handle(processor.ProcessOptions{}, func(_ context.Context, _ processor.Partition, e *event) error {
				if e.SequenceNumber == 1 && time.Now().Before(healed) {
					return failure
				}
				handled.addEvent(e)
				return nil
			})
			pass(50 * time.Second)
			status := a.partition(0)
			want(w, "status", fmt.Sprint(status.State, status.Healthy, status.Lag), "heldfalse 2")
			want(w, "checkpoint", w.checkpoint(0), 0)
			a.wantLog("held")

			if pass(time.Minute); failure == errSink { //nolint:errorlint // tells the two cases apart
				want(w, "handled", handled.String(), "0 1 2")
				want(w, "healthy", a.partition(0).Healthy, true)
			} else {
				want(w, "handled", handled.String(), "0")
			}
			w.takes(0, 0, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
		})
	}
}

func TestBatchesFillUpToTheirSizeOrTheirWait(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 2} {
		inWorld(t, 1, func(w *world) {
			var batches journal
			a := w.create("a", processor.Options{}).process(processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
				batches.add(fmt.Sprint(events[0].SequenceNumber, "+", len(events)))
				clear(events) // the slice is the handler's
				return nil
			}), &processor.ProcessOptions{MaxBatchSize: 4, MaxBatchWait: 10 * time.Second, Concurrency: concurrency})
			for range 6 {
				pass(time.Second)
				w.send(0, 1)
			}
			pass(8 * time.Second)
			want(w, "batches", batches.String(), "0+4")
			pass(2 * time.Second)
			want(w, "batches", batches.String(), "0+4 4+2")

			// A batch that is filling is either handled or left to the next owner.
			w.send(0, 1)
			pass(time.Second)
			w.takes(0, 0, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
			want(w, "checkpoint", w.checkpoint(0), int64(3+len(batches.all())))
		})
	}
}

func TestOnlyTheEventsAtFaultInABatchAreDeadLettered(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 5)
		var handled, dead journal
		w.create("a", processor.Options{}).process(processor.BatchHandler(func(_ context.Context, _ processor.Partition, events []*event) error {
			if slices.ContainsFunc(events, func(e *event) bool { return e.SequenceNumber == 2 }) {
				return errSink
			}
			for _, e := range events {
				handled.addEvent(e)
			}
			return nil
		}), &processor.ProcessOptions{MaxBatchWait: time.Second, DeadLetterIf: anyFailure, DeadLetter: func(_ context.Context, _ processor.Partition, e *event, _ error) error {
			dead.addEvent(e)
			return nil
		}})
		pass(lease)
		want(w, "handled", handled.String(), "0 1 3 4")
		want(w, "dead letters", dead.String(), "2")
		want(w, "checkpoint", w.checkpoint(0), 4)
	})
}

func TestConcurrentWorkStaysInItsWindowAndBelowTheLowestUnfinishedEvent(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for i := range 100 {
			w.hub.Send(0, strconv.Itoa(i%10))
		}
		var handled journal
		w.handle(processor.ProcessOptions{Concurrency: 4, Window: 20}, func(_ context.Context, _ processor.Partition, e *event) error {
			if e.SequenceNumber == 3 {
				time.Sleep(time.Minute)
			}
			handled.addEvent(e)
			return nil
		})
		pass(30 * time.Second)
		// The window is 3 to 22, and 13 has the key of 3.
		want(w, "events finished", len(handled.all()), 3+18)
		want(w, "13 overtook 3", slices.Contains(handled.all(), "13"), false)
		want(w, "checkpoint", w.checkpoint(0), 2)
		pass(time.Minute)
		want(w, "events finished", len(handled.all()), 100)
		want(w, "checkpoint", w.checkpoint(0), 99)
	})
}

func TestConcurrencyFollowsTheKeyFunctionAndKeepsKeylessEventsInOrder(t *testing.T) {
	t.Parallel()
	for wanted, key := range map[int]func(*event) string{1: nil, 8: func(e *event) string { return e.Offset }} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 50)
			var started journal
			w.handle(processor.ProcessOptions{Concurrency: 8, Key: key}, func(ctx context.Context, _ processor.Partition, e *event) error {
				started.addEvent(e)
				<-ctx.Done()
				return ctx.Err()
			})
			pass(time.Second)
			want(w, "calls at once", len(started.all()), wanted)
		})
	}
}

func TestAKeyFunctionThatPanicsHoldsThePartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 5)
		a := w.handle(processor.ProcessOptions{Concurrency: 2, Key: func(e *event) string { return []string{"a", "b"}[e.SequenceNumber] }},
			func(context.Context, processor.Partition, *event) error { return nil })
		pass(lease)
		want(w, "state", a.partition(0).State, processor.PartitionHeld)
		want(w, "checkpoint", w.checkpoint(0), 1)
	})
}

func TestAHandoffFinishesTheWindowAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		for i := range 400 {
			w.hub.Send(0, strconv.Itoa(i*i%7))
		}
		start := func(name string) *instance {
			return w.create(name, processor.Options{}).process(processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
				items, tenure := []simulation.Item{{Sequence: e.SequenceNumber, Key: *e.PartitionKey}}, w.ledger.Tenure(name, p.ID, p.Epoch)
				tenure.Handed(items)
				time.Sleep(time.Duration(1+e.SequenceNumber%5) * 100 * time.Millisecond)
				want(w, "the handler's context", ctx.Err(), nil)
				tenure.Finished(items)
				return nil
			}), &processor.ProcessOptions{Concurrency: 4})
		}
		a := start("a")
		pass(time.Second)
		start("b")
		pass(time.Second)
		a.cancel()
		w.must(<-a.result)
		if at := w.checkpoint(0); at < 1 || at > 300 {
			t.Fatalf("the handoff came at event %d, not in mid-backlog", at)
		}
		pass(2 * time.Minute)
		w.wantAllEvents(false)
	})
}

func TestTheHandlersContextEndsAtALossOrTheDrainTimeout(t *testing.T) {
	t.Parallel()
	cases := map[error]struct {
		end         func(*world, *instance)
		least, most time.Duration
	}{
		partitionclient.ErrShutdown:      {func(_ *world, a *instance) { a.shutDown() }, drainTimeout, drainTimeout},
		partitionclient.ErrOwnershipLost: {func(w *world, _ *instance) { w.plant("ownership/0", "ownerid", "official") }, 0, heartbeat},
	}
	for reason, c := range cases {
		inWorld(t, 1, func(w *world) {
			w.send(0, 1)
			ended := make(chan error, 2)
			a := w.handle(processor.ProcessOptions{
				MaxAttempts:  1,
				DeadLetterIf: anyFailure, DeadLetter: func(context.Context, processor.Partition, *event, error) error {
					t.Error("an interrupted event was dead-lettered")
					return nil
				},
				OnStop: func(_ context.Context, _ processor.Partition, reason error) { ended <- reason },
			}, func(ctx context.Context, _ processor.Partition, _ *event) error {
				<-ctx.Done()
				ended <- context.Cause(ctx)
				return ctx.Err()
			})
			pass(time.Second)
			c.end(w, a)
			w.takes(c.least, c.most, "the context's end", func() {
				w.wantError(<-ended, reason)
				w.wantError(<-ended, reason)
			})
			pass(time.Second)
			want(w, "checkpoint", w.checkpoint(0), -1)
		})
	}
}

func TestNoHandlerStartsWhileTheLeaseIsPaused(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 100)
		var handled journal
		a := w.handle(processor.ProcessOptions{Concurrency: 2, Window: 100}, func(_ context.Context, _ processor.Partition, e *event) error {
			handled.addEvent(e)
			time.Sleep(time.Second)
			return nil
		})
		pass(time.Second)
		a.Store.Intercept(failing(anyCall, unavailable))
		pass(time.Minute)
		want(w, "events handled within the lease", len(handled.all()), 14)
		a.Store.Intercept(nil)
		pass(2 * time.Minute)
		want(w, "events handled", len(handled.all()), 100)
	})
}

func TestOnStopRunsAfterTheLastCheckpointAndBeforeTheRelease(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		var steps journal
		a := w.handle(processor.ProcessOptions{
			OnStart: func(context.Context, processor.Partition) error {
				if steps.add("start"); len(steps.all()) == 1 {
					return errSink
				}
				return nil
			},
			OnStop: func(ctx context.Context, _ processor.Partition, reason error) {
				w.wantError(reason, partitionclient.ErrShutdown)
				checkpoint := w.checkpoint(0)
				time.Sleep(2 * time.Second)
				steps.add(fmt.Sprint("stop ", ctx.Err(), checkpoint, w.owner(0) != ""))
			},
		}, func(_ context.Context, _ processor.Partition, e *event) error {
			steps.addEvent(e)
			return nil
		})
		pass(time.Second)
		a.Store.Intercept(once(isCheckpointWrite, unavailable))
		w.must(a.Shutdown(context.Background()))
		want(w, "steps", steps.String(), "start start 0 1 2 stop <nil> 2 true")
		want(w, "owner", w.owner(0), "")
	})
}

func TestAnOnStopThatHangsDelaysTheReleaseByTheDrainTimeoutAndLosesNoCheckpoint(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.handle(processor.ProcessOptions{OnStop: func(context.Context, processor.Partition, error) { time.Sleep(time.Minute) }},
			func(context.Context, processor.Partition, *event) error { return nil })
		pass(time.Second)
		w.takes(drainTimeout, drainTimeout, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
		a.wantLog("OnStop has not returned")
		want(w, "checkpoint", w.checkpoint(0), 2)
		pass(time.Minute)
	})
}

func TestAHandlerThatHangsOnTheLastEventIsReported(t *testing.T) {
	t.Parallel()
	for _, concurrency := range []int{1, 64} {
		inWorld(t, 1, func(w *world) {
			a := w.handle(processor.ProcessOptions{Concurrency: concurrency}, func(context.Context, processor.Partition, *event) error {
				time.Sleep(time.Minute)
				return nil
			})
			pass(time.Hour)
			w.send(0, 1)
			pass(20 * time.Second)
			want(w, "warnings so far", a.logs.Len(), 0)
			pass(20 * time.Second)
			want(w, "state", a.partition(0).State, processor.PartitionUnread)
			a.wantLog("has not finished an event")
			pass(21 * time.Second)
			want(w, "healthy", a.partition(0).Healthy, true)
		})
	}
}

func TestErrStopLeavesItsEventUnprocessed(t *testing.T) {
	t.Parallel()
	wrapped := fmt.Errorf("%w: %w", processor.ErrStop, errSink)
	for returned, result := range map[error]error{processor.ErrStop: nil, wrapped: errSink} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 5)
			a := w.handle(processor.ProcessOptions{}, func(_ context.Context, _ processor.Partition, e *event) error {
				if e.SequenceNumber == 2 {
					return returned
				}
				return nil
			})
			if err := <-a.result; !errors.Is(err, result) {
				t.Errorf("Process returned %v, want %v", err, result)
			}
			want(w, "checkpoint", w.checkpoint(0), 1)
		})
	}
}

func TestProcessReturnsPastAHandlerThatIgnoresItsContext(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		never := make(chan struct{})
		defer close(never)
		a := w.handle(processor.ProcessOptions{}, func(context.Context, processor.Partition, *event) error {
			<-never
			return nil
		})
		pass(time.Second)
		a.cancel()
		w.takes(drainTimeout, drainTimeout+2*time.Second, "Process", func() { w.must(<-a.result) })
		want(w, "checkpoint", w.checkpoint(0), -1)
	})
}

func TestProcessRefusesBadOptionsBeforeItStarts(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.create("a", processor.Options{})
		each := processor.EventHandler(func(context.Context, processor.Partition, *event) error { return nil })
		for advice, call := range map[string]struct {
			handler processor.Handler
			options processor.ProcessOptions
		}{
			"handler is missing":     {},
			"the handler is missing": {handler: processor.BatchHandler(nil)},
			"need a BatchHandler":    {each, processor.ProcessOptions{MaxBatchSize: 2}},
			"negative":               {each, processor.ProcessOptions{Concurrency: -1}},
			"at least the Concurr":   {each, processor.ProcessOptions{Concurrency: 8, Window: 4}},
			"at least RetryDelay":    {each, processor.ProcessOptions{RetryDelay: time.Minute, MaxRetryDelay: time.Second}},
		} {
			if err := a.Process(context.Background(), call.handler, &call.options); err == nil || !strings.Contains(err.Error(), advice) {
				t.Errorf("got error %v, want one with %q", err, advice)
			}
		}
		want(w, "writes", len(w.written()), 0)
	})
}
