package admin

import (
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/records"
)

func (w *world) wantOnlyLooked() {
	w.Helper()
	if attaches := w.hub.AttachesWithLevel(); attaches > 0 || w.writes.Load() > 0 {
		w.Errorf("got %d attaches that could take a link, and %d writes; want none", attaches, w.writes.Load())
	}
}

func TestPlanDraftsEachPlaceWithNoWriteAndNoLinkTaken(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hub.Expire(0, 2)
		sentAt := time.Now().Truncate(time.Second)
		time.Sleep(time.Minute)
		future := sentAt.Add(time.Hour)
		for _, c := range []struct {
			place    Place
			position records.Position
			start    time.Time
		}{
			{place: Place{Kind: Earliest}, position: records.Position{SequenceNumber: 1}},
			{place: Place{Kind: Latest}, position: at(0, sent-1)},
			{place: Place{Kind: AtSequence, Sequence: 5}, position: records.Position{SequenceNumber: 4}},
			{place: Place{Kind: AtSequence, Sequence: sent}, position: at(0, sent-1)},
			{place: Place{Kind: AtTime, Time: sentAt}, position: records.Beginning, start: sentAt},
			{place: Place{Kind: AtTime, Time: sentAt.Add(time.Second)}, position: at(0, sent-1)},
			{place: Place{Kind: AtTime, Time: future}, position: records.Beginning, start: future},
		} {
			plan := w.plan(move{Partition: "0", Place: &c.place})
			if got := plan.Steps[0]; got.From.Position != at(0, stoppedAt) || got.To.Position != c.position || !got.To.StartTime.Equal(c.start) || plan.Refusal != nil || plan.New {
				w.Errorf("%s: got %+v", c.place, plan)
			}
		}
		w.wantOnlyLooked()
	})
}

func TestPlanReportsEveryWrongMove(t *testing.T) {
	inWorld(t, func(w *world) {
		w.hub.Expire(0, 2)
		elsewhere := records.Checkpoint{Position: at(2, 1), HubCreated: w.described.Created.Add(-time.Hour)}
		for _, c := range []struct {
			moves []move
			want  []string
		}{
			{[]move{{Partition: "3"}, {Partition: "x", Source: "line 2"}}, []string{`no partition "3"`, `line 2: the event hub has no partition "x"`}},
			{[]move{
				{Partition: "0", Place: &Place{Kind: AtSequence, Sequence: 1}},
				{Partition: "1", Place: &Place{Kind: AtSequence, Sequence: sent + 1}},
				{Partition: "2", Checkpoint: elsewhere},
			}, []string{"partition 0: event 1 has expired", "partition 1: sequence number 11 is past the end", "partition 2: the checkpoint is from another event hub"}},
		} {
			plan, err := w.group.plan(w.Context(), w.described, c.moves, false, true)
			for _, want := range c.want {
				if plan != nil || err == nil || !strings.Contains(err.Error(), want) {
					w.Errorf("got %v; want %q and no plan", err, want)
				}
			}
		}
	})
}

func TestAGroupWithNoStateIsPointedOut(t *testing.T) {
	inWorld(t, func(w *world) {
		mistyped := testHub
		mistyped.ConsumerGroup = "mistyped"
		w.group = w.open(w.operator, mistyped)
		if plan, notes := w.planRewind(), w.status().Notes; !plan.New || len(notes) != 1 || !strings.Contains(notes[0], "no state") {
			w.Errorf("new is %v, and the notes are %q", plan.New, notes)
		}
	})
}
