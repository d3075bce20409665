package dispatch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

var oneByOne = Options[string]{MaxBatchSize: 1, Concurrency: 1}

// counted returns a handler whose calls take some time and have one result.
func counted(calls *atomic.Int64, takes time.Duration, result error) func([]*broker.Event) error {
	return func([]*broker.Event) error {
		calls.Add(1)
		time.Sleep(takes)
		return result
	}
}

func TestNoCallBeginsOnceTheLeaseHasLapsed(t *testing.T) {
	for name, c := range map[string]struct {
		options Options[string]
		calls   int64 // before the lapse
	}{
		"a batch that was filling": {Options[string]{MaxBatchSize: 9, MaxBatchWait: time.Second, Concurrency: 1}, 0},
		"a retry":                  {oneByOne, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int64
			r := start(t, 3, c.options, counted(&calls, 0, errSink))
			synctest.Wait()
			r.lapse()
			if time.Sleep(time.Minute); calls.Load() != c.calls {
				t.Errorf("%s was handled with no lease", name)
			}
		})
	}
}

func TestATenureWaitsForTheCallsOfTheLastOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		d, last, next := dispatcher(t, oneByOne, counted(&calls, time.Minute, nil)), open(t, 1), open(t, 1)
		d.Start(t.Context(), "0", last.Tenure)
		time.Sleep(time.Second)
		last.Lose()
		d.Start(t.Context(), "0", next.Tenure)
		if time.Sleep(50 * time.Second); calls.Load() != 1 {
			t.Error("two tenures' calls run at once")
		}
		next.wantAfter(t, 2*time.Minute, 0, records.Receiving)
	})
}

func TestACallThatOutlastsItsTimeoutKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		options := oneByOne
		options.HandlerTimeout = time.Second
		start(t, 2, options, counted(&calls, time.Minute, nil))
		if time.Sleep(50 * time.Second); calls.Load() != 1 {
			t.Errorf("%d calls run at once", calls.Load())
		}
		time.Sleep(2 * time.Minute)
	})
}

func TestAnEventThatIsNotDeadLetteredHoldsTheMark(t *testing.T) {
	for _, chosen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			options := oneByOne
			options.DeadLetterIf = func(error) bool { return chosen }
			options.DeadLetter = func(context.Context, string, *broker.Event, error) error {
				if chosen {
					return errors.New("the queue is full")
				}
				return nil
			}
			start(t, 3, options, counted(new(atomic.Int64), 0, errSink)).wantAfter(t, time.Minute, -1, records.Held)
		})
	}
}

func TestAStopSavesOnlyWhatWasHandled(t *testing.T) {
	for _, c := range []struct {
		result     error
		checkpoint int64
	}{{nil, 0}, {errSink, -1}} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, 3, oneByOne, counted(new(atomic.Int64), time.Second, c.result))
			synctest.Wait()
			if r.stop(); r.Outcome().Checkpoint.SequenceNumber != c.checkpoint {
				t.Errorf("after %v the checkpoint is at %d", c.result, r.Outcome().Checkpoint.SequenceNumber)
			}
		})
	}
}

// overtaking returns while event 0 takes a second. Event 3 waits behind it, and the other four have finished.
func overtaking(t *testing.T) reading {
	defer synctest.Wait()
	return start(t, 6, Options[string]{MaxBatchSize: 1, Concurrency: 3, Window: 8, Key: keyOf}, func(events []*broker.Event) error {
		if events[0].SequenceNumber == 0 {
			time.Sleep(time.Second)
		}
		return nil
	})
}

func TestTheMarkWaitsForASlowEventThatLaterOnesHaveOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := overtaking(t)
		r.wantAfter(t, 0, -1, records.Receiving)
		r.wantAfter(t, time.Second, 5, records.Receiving)
	})
}

func TestAStopFinishesTheEventsThatLaterOnesHaveOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := overtaking(t)
		if r.stop(); r.Outcome().Checkpoint.SequenceNumber != 5 {
			t.Errorf("the events after %d would repeat", r.Outcome().Checkpoint.SequenceNumber)
		}
	})
}

func TestAHandlersErrorIsStoredOnlyAsItIsDescribed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 1, oneByOne, counted(new(atomic.Int64), 0, errSink))
		time.Sleep(time.Minute)
		if stored := new(tenure.History).Judge(r.Tenure, nil, timing.Default).Trouble.Error; stored == "" || strings.Contains(stored, errSink.Error()) {
			t.Errorf("the store would get %q", stored)
		}
	})
	describe := Describer(func(err error) string { return fmt.Sprint(len(err.Error()), " bytes") })
	if got := tenure.Public(describe.Blame("the handler", errSink)); got != "the handler: 15 bytes" {
		t.Errorf("it is described as %q", got)
	}
}
