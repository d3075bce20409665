package admin

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// addPartition adds partition 3, with a sequence number for each letter: e is an event,
// and m an unused number. It returns the time at the bar.
func (w *world) addPartition(log string) (bar time.Time) {
	w.hub.AddPartitions(1)
	for _, kind := range log {
		switch time.Sleep(time.Second); kind {
		case 'e':
			w.hub.Send(3, "")
		case 'm':
			w.hub.SendMarker(3)
		case '|':
			bar = time.Now()
		}
	}
	return bar
}

func TestSkipTakesOnlyTheFirstEventAfterAnyFormOfCheckpoint(t *testing.T) {
	forms := map[string]func(last int64, bar time.Time) records.Checkpoint{
		"both": func(last int64, _ time.Time) records.Checkpoint { return records.Checkpoint{Position: at(3, last)} },
		"number": func(last int64, _ time.Time) records.Checkpoint {
			return records.Checkpoint{Position: records.Position{SequenceNumber: last}}
		},
		"offset": func(last int64, _ time.Time) records.Checkpoint {
			return records.Checkpoint{Position: records.Position{Offset: simulation.Offset(3, last), SequenceNumber: -1}}
		},
		"time": func(_ int64, bar time.Time) records.Checkpoint {
			return records.Checkpoint{Position: records.Beginning, StartTime: bar}
		},
	}
	for log, next := range map[string]int64{"ee|ee": 2, "ee|e": 2, "ee|mmee": 4, "|ee": 0} {
		for form, checkpoint := range forms {
			t.Run(log+" "+form, func(t *testing.T) {
				inWorld(t, func(w *world) {
					bar := w.addPartition(log)
					if last := int64(strings.Index(log, "|") - 1); last >= 0 {
						c := checkpoint(last, bar)
						c.Partition = "3"
						w.save(c)
					}
					for sequence := range int64(len(log)) {
						_, err := w.group.Skip(w.Context(), "3", sequence, &SkipOptions{Preview: sequence == next})
						if _, refused := errors.AsType[*NotNextError](err); refused == (sequence == next) || w.writes.Load() > 0 {
							w.Fatalf("event %d: got %v and %d writes", sequence, err, w.writes.Load())
						}
					}
					result, err := w.group.Skip(w.Context(), "3", next, nil)
					w.check(err)
					if c := w.stored().Checkpoints["3"]; !result.Written || result.Event.SequenceNumber != next || c.Position != at(3, next) {
						w.Errorf("got %+v and the checkpoint %+v", result, c)
					}
					w.wantGone()
					w.wantSuspensions()
				})
			})
		}
	}
}

func TestSkipGoesByTheEarlierOfAnOffsetAndANumberThatDisagree(t *testing.T) {
	for _, c := range [][2]int64{{2, 5}, {5, 2}} {
		inWorld(t, func(w *world) {
			w.save(records.Checkpoint{Partition: "0", Position: records.Position{Offset: simulation.Offset(0, c[0]), SequenceNumber: c[1]}})
			w.wantError(failure(w.group.Skip(w.Context(), "0", 6, nil)), "that is event 3")
		})
	}
}

func sequences(events []*broker.Event) string {
	var numbers []int64
	for _, event := range events {
		numbers = append(numbers, event.SequenceNumber)
	}
	return fmt.Sprint(numbers)
}

func TestPeekStopsAtTheEndAndWritesNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		time.Sleep(time.Hour)
		w.hub.Send(0, "", "")
		for want, options := range map[string]*PeekOptions{
			"[7 8 9 10 11]":         nil,
			"[7 8]":                 {MaxEvents: 2},
			"[0 1 2 3 4 5 6 7 8 9]": {From: &Place{}},
			"[9 10 11]":             {From: &Place{Kind: AtSequence, Sequence: 9}},
			"[10 11]":               {From: &Place{Kind: Ago, Age: time.Minute}},
			"[]":                    {From: &Place{Kind: Latest}},
		} {
			began := time.Now()
			if events, err := w.group.Peek(w.Context(), "0", options); err != nil || sequences(events) != want || time.Since(began) > time.Second {
				w.Errorf("got %s and %v after %s; want %s", sequences(events), err, time.Since(began), want)
			}
		}
		if w.writes.Load() > 0 {
			w.Error("it wrote")
		}
	})
}

func TestPeekOutwaitsUnusedNumbers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addPartition("eemem")
		events, err := w.group.Peek(w.Context(), "3", nil)
		if err != nil || sequences(events) != "[0 1 3]" || len(w.notes) != 1 {
			w.Errorf("got %s, %v and the notes %q", sequences(events), err, w.notes)
		}
	})
}

func TestSkipChecksAgainOnceItOwnsThePartition(t *testing.T) {
	for moved, want := range map[int64]string{stoppedAt - 2: "that is event 5", stoppedAt + 2: "already at 8"} {
		inWorld(t, func(w *world) {
			w.beforeWrite("suspension", func() { w.save(records.Checkpoint{Partition: "0", Position: at(0, moved), Epoch: 2}) })
			w.wantError(failure(w.group.Skip(w.Context(), "0", stoppedAt+1, nil)), want)
			w.wantCheckpoints(moved)
		})
	}
}

func TestSkipPassesNoExpiredEventWithTheOneThatIsNamed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hub.Expire(0, stoppedAt+2)
		w.wantError(failure(w.group.Skip(w.Context(), "0", stoppedAt+2, nil)), "expired unread")
		w.wantCheckpoints(stoppedAt)
	})
}
