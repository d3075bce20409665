package processor_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

func anyFailure(error) bool { return true }

func TestAnOutageOfTheSinkDeadLettersNoEvent(t *testing.T) {
	t.Parallel()
	for _, options := range []processor.ProcessOptions{{MaxBatchSize: 1}, {MaxBatchSize: 16}, {MaxBatchSize: 1, Concurrency: 4}, {MaxBatchSize: 8, Concurrency: 4}} {
		for _, choosy := range []bool{false, true} {
			inWorld(t, 1, func(w *world) {
				for i := range 100 {
					w.hub.Send(0, strconv.Itoa(i%3))
				}
				healed := time.Now().Add(30 * time.Second)
				var handled atomic.Int64
				var dead journal
				if options.DeadLetter = dead.deadLetter; choosy {
					options.DeadLetterIf = processor.IsPermanent
				}
				a := w.handleBatches(options, func(events []*event) error {
					switch {
					case time.Now().Before(healed):
						return errSink
					case hasEvent(events, 0) || hasEvent(events, 70):
						return fmt.Errorf("decoding: %w", processor.Permanent(errSink))
					}
					handled.Add(int64(len(events)))
					return nil
				})
				pass(29 * time.Second)
				want(w, "dead letters during the outage", dead.String(), "")
				want(w, "state", a.partition(0).State, processor.PartitionHeld)
				want(w, "probes", a.probes(), unready)
				w.wantError(a.partition(0).LastError, errSink)
				w.wantText(a.partition(0).LastError, "the handler failed for sequence number")
				a.wantLog("held: the handler keeps failing")
				pass(20 * time.Second)
				want(w, "dead letters", dead.String(), "0 70")
				want(w, "events handled", handled.Load(), 98)
				want(w, "checkpoint", w.checkpoint(0), 99)
				want(w, "probes afterwards", a.probes(), passing)
			})
		}
	}
}

func TestAFailureThatTurnsIntoADeclinedOneIsNoLongerOfferedToDeadLetter(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var steps journal
		errChosen := errors.New("chosen")
		w.handle(processor.ProcessOptions{
			MaxAttempts: 1, DeadLetterIf: func(err error) bool { return errors.Is(err, errChosen) },
			DeadLetter: func(context.Context, processor.Partition, *event, error) error { steps.add("dead"); return errSink },
		}, func(context.Context, processor.Partition, *event) error {
			switch steps.add("handle"); len(steps.all()) {
			case 1:
				return errChosen
			case 6:
				return nil
			}
			return errSink
		})
		pass(lease)
		want(w, "steps", steps.String(), "handle dead dead handle handle handle")
		want(w, "checkpoint", w.checkpoint(0), 0)
	})
}

func TestAPermanentErrorThatIsNotChosenHoldsWithoutARetry(t *testing.T) {
	t.Parallel()
	for text, predicate := range map[string]func(error) bool{
		"not a dead letter: the sink failed":                                                  func(error) bool { return false },
		`DeadLetterIf failed for sequence number 0: asked about "the sink failed": panic: no`: func(error) bool { panic("no") },
		"runtime.Goexit": func(error) bool { return mishaps["Goexit"]() == nil },
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2)
			var calls journal
			a := w.handle(processor.ProcessOptions{DeadLetter: calls.deadLetter, DeadLetterIf: predicate}, func(context.Context, processor.Partition, *event) error {
				calls.add("handle")
				return processor.Permanent(errSink)
			})
			pass(time.Minute)
			want(w, "calls", calls.String(), "handle")
			want(w, "state", a.partition(0).State, processor.PartitionHeld)
			w.wantText(a.partition(0).LastError, text)
			w.takes(0, time.Second, "a shutdown", func() { w.must(a.Shutdown(context.Background())) })
		})
	}
}

func TestOptionsThatContradictEachOtherAreRefused(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		handler := func(context.Context, processor.Partition, *event) error { return nil }
		w.wantText(<-w.handle(processor.ProcessOptions{DeadLetterIf: processor.IsPermanent}, handler).result, "DeadLetterIf needs a DeadLetter")
		w.wantText(<-w.handle(processor.ProcessOptions{HandlerTimeout: -1}, handler).result, "negative")
		_, err := processor.NewWithBroker(nil, checkpointstore.NewMemory(), &processor.Options{Logger: zap.NewNop(), Slog: slog.Default()})
		w.wantText(err, "both Logger and Slog")
	})
}

func TestATimeoutFailsTheHandlerAndDeadLetterButNotALateSuccessOrAHook(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		var steps journal
		hook := func(ctx context.Context, _ processor.Partition) error {
			time.Sleep(2 * time.Second)
			return ctx.Err()
		}
		a := w.handle(processor.ProcessOptions{
			HandlerTimeout: time.Second, MaxAttempts: 2,
			OnStart: hook, OnStop: func(ctx context.Context, p processor.Partition, _ error) { w.must(hook(ctx, p)) },
			DeadLetterIf: anyFailure, DeadLetter: func(ctx context.Context, _ processor.Partition, _ *event, cause error) error {
				w.wantError(cause, context.DeadlineExceeded, errSink)
				w.wantText(cause, "outlasted HandlerTimeout (1s): the sink failed")
				if steps.add("dead"); len(steps.all()) == 3 {
					<-ctx.Done()
				}
				return ctx.Err()
			},
		}, func(ctx context.Context, _ processor.Partition, e *event) error {
			steps.addEvent(e)
			w.takes(time.Second, time.Second, "a call", func() { <-ctx.Done() })
			if e.SequenceNumber == 0 {
				return errSink
			}
			return nil
		})
		pass(time.Minute)
		want(w, "steps", steps.String(), "0 0 dead dead 1")
		want(w, "checkpoint", w.checkpoint(0), 1)
		want(w, "probes", a.probes(), passing)
		a.cancel()
		w.must(<-a.result)
	})
}

func TestACallThatIgnoresItsTimeoutFailsLivenessAndKeepsItsPlace(t *testing.T) {
	t.Parallel()
	for concurrency, meanwhile := range map[int]string{1: "0", 4: "0 1"} {
		inWorld(t, 1, func(w *world) {
			var calls journal
			stuck, release := withCancel()
			defer release()
			a := w.handle(processor.ProcessOptions{HandlerTimeout: time.Second, Concurrency: concurrency}, func(ctx context.Context, _ processor.Partition, e *event) error {
				if calls.addEvent(e); e.SequenceNumber == 0 {
					<-stuck.Done()
				}
				return ctx.Err()
			})
			pass(lease)
			w.hub.Send(0, "a")
			pass(time.Millisecond)
			w.hub.Send(0, "b", "a")
			pass(drainTimeout)
			want(w, "calls beside the one that is stuck", calls.String(), meanwhile)
			want(w, "probes within the bound", a.probes(), passing)
			pass(time.Second)
			want(w, "probes at the bound", a.probes(), [2]int{503, 503})
			w.wantText(a.partition(0).LastError, "the handler ignores its context")
			pass(time.Minute)
			want(w, "calls a minute later", calls.String(), meanwhile)
			release()
			pass(lease)
			want(w, "calls", calls.String(), map[int]string{1: "0 0 1 2", 4: "0 1 0 2"}[concurrency])
			want(w, "probes afterwards", a.probes(), passing)
		})
	}
}

func TestAPanicsStackIsLoggedOnceForEachEventAndReachesDeadLetter(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 16} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 16)
			refusals := 0
			a := w.handleBatches(processor.ProcessOptions{MaxBatchSize: size, DeadLetterIf: anyFailure, DeadLetter: func(_ context.Context, _ processor.Partition, _ *event, cause error) error {
				w.wantText(cause, "outage_test.go")
				if refusals++; refusals < 5 {
					return fmt.Errorf("could not record %w", cause)
				}
				return nil
			}}, func(events []*event) error {
				if hasEvent(events, 3) || hasEvent(events, 12) {
					panic("oops")
				}
				return nil
			})
			pass(time.Minute)
			want(w, "checkpoint", w.checkpoint(0), 15)
			stacks := 0
			for _, entry := range a.logs.All() {
				stacks += strings.Count(fmt.Sprint(entry.ContextMap()), "[running")
			}
			want(w, "stacks", stacks, 2)
			want(w, "lines that announce one", a.logged("the handler panicked"), 2)
		})
	}
}

func TestConcurrencyWithoutKeysDrawsOneWarningAndOnlyThen(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options          processor.ProcessOptions
		events, warnings int
		laterKey         string
	}{
		"no keys":               {processor.ProcessOptions{Concurrency: 4}, 500, 1, ""},
		"no concurrency":        {processor.ProcessOptions{}, 500, 0, ""},
		"a few strays":          {processor.ProcessOptions{Concurrency: 4}, 3, 0, ""},
		"one keyed partition":   {processor.ProcessOptions{Concurrency: 4}, 500, 0, "k"},
		"the program's own key": {processor.ProcessOptions{Concurrency: 4, Key: func(e *event) string { return e.Offset }}, 500, 0, ""},
	} {
		inWorld(t, 3, func(w *world) {
			w.sendToAll(c.events)
			a := w.handle(c.options, func(context.Context, processor.Partition, *event) error { return nil })
			pass(heartbeat)
			w.hub.Send(2, c.laterKey)
			pass(time.Minute)
			w.sendToAll(c.events)
			pass(time.Minute)
			want(w, name, a.logged("Concurrency has no effect"), c.warnings)
		})
	}
}

func TestSlogGetsTheLevelsThatItEnables(t *testing.T) {
	t.Parallel()
	for level, wanted := range map[slog.Level]string{slog.LevelDebug: "INFO WARN ERROR", slog.LevelWarn: "WARN ERROR", slog.LevelError: "ERROR"} {
		var text strings.Builder
		inWorld(t, 1, func(w *world) {
			w.send(0, 1)
			w.createWithLogger("a", processor.Options{Slog: slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: level}))}).
				process(processor.EventHandler(func(context.Context, processor.Partition, *event) error { return errSink }), nil)
			pass(lease)
		})
		for _, name := range []string{"INFO", "WARN", "ERROR"} {
			if strings.Contains(text.String(), "level="+name) != strings.Contains(wanted, name) || !strings.Contains(text.String(), "partition=0") {
				t.Errorf("at %s, want %s, but the log is:\n%s", level, wanted, &text)
			}
		}
	}
}

// blockingSlog has no mutex, on which virtual time could not pass.
type blockingSlog struct {
	slog.Handler
	pipe blockingWriter
}

func (blockingSlog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (h blockingSlog) Handle(context.Context, slog.Record) error {
	<-h.pipe
	return nil
}

func TestASlogThatBlocksFailsLiveness(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		pipe := make(blockingWriter)
		a := w.createWithLogger("a", processor.Options{Slog: slog.New(blockingSlog{slog.DiscardHandler, pipe})}).consume()
		pass(time.Minute)
		w.hub.Detach(0)
		pass(lease + time.Second)
		want(w, "probes while it blocks", a.probes(), [2]int{503, 503})
		close(pipe)
		pass(heartbeat)
		want(w, "probes afterwards", a.probes(), passing)
	})
}
