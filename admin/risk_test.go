package admin

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

func (w *world) wantRisk(err error, text string) {
	w.Helper()
	if w.wantError(err, text); !errors.As(err, new(*RiskError)) {
		w.Errorf("got %v; want a RiskError", err)
	}
}

func TestAMoveCountsAsARewindUnlessItIsKnownNotToBe(t *testing.T) {
	noon := time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)
	hub, end := broker.Hub{Created: noon.Add(-time.Hour)}, broker.Partition{First: 3, Last: 9, LastEnqueued: noon.Add(time.Minute)}
	event := func(sequence int64) records.Checkpoint { return records.Checkpoint{Position: at(0, sequence)} }
	from := func(d time.Duration) records.Checkpoint {
		return records.Checkpoint{Position: records.Beginning, StartTime: noon.Add(d)}
	}
	timed, recreated := event(6), event(6)
	timed.Enqueued, recreated.HubCreated = records.Enqueued{Sequence: 6, Time: noon}, noon.Add(-2*time.Hour)
	offsetOnly := records.Checkpoint{Position: records.Position{Offset: "7", SequenceNumber: -1}}
	unreadable := records.Checkpoint{Position: records.Beginning, Unreadable: errors.New("garbled")}
	for name, c := range map[string]struct {
		from, to records.Checkpoint
		want     bool
	}{
		"one back":                          {event(6), event(5), true},
		"the same":                          {event(6), event(6), false},
		"forward":                           {event(6), event(7), false},
		"to the beginning":                  {event(6), records.Checkpoint{Position: records.Beginning}, true},
		"back over expired events":          {event(2), event(0), false},
		"from the beginning":                {records.Checkpoint{Position: records.Beginning}, from(0), false},
		"from a hub that is gone":           {recreated, event(4), false},
		"to the time of the last applied":   {timed, from(0), true},
		"to a later time":                   {timed, from(time.Millisecond), false},
		"to a time, with none stored":       {event(6), from(time.Second), true},
		"to a time after every event":       {event(6), from(time.Hour), false},
		"from a time to an earlier one":     {from(time.Second), from(0), true},
		"from a time to a number":           {from(time.Second), event(5), true},
		"to an offset with no number":       {event(6), offsetOnly, true},
		"from an unreadable one":            {unreadable, event(8), true},
		"from an unreadable one to the end": {unreadable, event(9), false},
	} {
		if got := (step{From: c.from, To: c.to, End: end}).mayRewind(hub); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAResetThatAnExactlyOnceOwnerOvertakesIsRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.save(records.Checkpoint{Partition: "0", Position: at(0, stoppedAt), Use: records.Transactional})
		plan := w.plan(move{Partition: "0", Place: &Place{Kind: AtSequence, Sequence: stoppedAt + 2}})
		w.check(plan.Refusal)
		w.save(records.Checkpoint{Partition: "0", Position: at(0, stoppedAt+2), Use: records.Transactional})
		w.wantRisk(w.group.execute(w.Context(), plan), "exactly once")
		w.wantCheckpoints(stoppedAt + 2)
		w.wantGone()
	})
}

func TestResumeLeavesASuspensionWhoseReasonHasJustChanged(t *testing.T) {
	inWorld(t, func(w *world) {
		w.check(failure(w.group.Suspend(w.Context(), &SuspendOptions{Reason: "mine"})))
		var once sync.Once
		w.operator.Store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Get, "suspension") {
				once.Do(func() {
					s := w.stored().Suspensions["1"]
					s.Reason = "theirs"
					_, _, err := w.truth.PutSuspension(w.Context(), s)
					w.check(err)
				})
			}
			return simulation.Fault{}
		})
		w.wantError(failure(w.group.Resume(w.Context(), nil)), "another reason")
		w.wantSuspensions("1:theirs")
	})
}
