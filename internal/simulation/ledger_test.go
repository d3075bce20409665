package simulation_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/simulation"
)

type ledger struct{ *simulation.Ledger }

func (l ledger) finish(machine string, epoch int64, sequences ...int64) {
	for _, sequence := range sequences {
		tenure, items := l.Tenure(machine, "0", epoch), []simulation.Item{{Sequence: sequence}}
		tenure.Handed(items)
		tenure.Finished(items)
	}
}

func (l ledger) write(name, key, value string) {
	l.Stored(simulation.Call{Machine: "a", Operation: simulation.Put, Name: name, Metadata: map[string]string{key: value, "epoch": "1"}})
}

// abandon leaves event 0 in a's hand for a while, and has both a and b finish it.
func (l ledger) abandon(held time.Duration) {
	tenure, items := l.Tenure("a", "0", 1), []simulation.Item{{}}
	tenure.Handed(items)
	time.Sleep(held)
	tenure.Ended()
	l.finish("b", 2, 0, 1)
	tenure.Finished(items)
}

func TestEachCheckerFailsOnItsOwnFaultOnly(t *testing.T) {
	for name, c := range map[string]struct {
		history func(ledger)
		want    string
	}{
		"a clean handoff":   {func(l ledger) { l.finish("a", 1, 0); l.finish("b", 2, 1) }, ""},
		"a skipped event":   {func(l ledger) { l.finish("a", 1, 1) }, simulation.Lost},
		"swapped events":    {func(l ledger) { l.finish("a", 1, 1, 0) }, simulation.Disorder},
		"a former owner":    {func(l ledger) { l.finish("b", 2, 0); l.finish("a", 1, 1) }, simulation.Overlap},
		"a repeat":          {func(l ledger) { l.finish("a", 1, 0); l.finish("b", 2, 0, 1) }, simulation.Repeated},
		"a crash":           {func(l ledger) { l.finish("a", 1, 0); l.Excuse("a"); l.finish("b", 2, 0, 1) }, ""},
		"an early release":  {func(l ledger) { l.abandon(time.Second) }, simulation.Repeated},
		"the drain timeout": {func(l ledger) { l.abandon(15 * time.Second) }, ""},
		"an overtaken event": {func(l ledger) {
			l.Tenure("a", "0", 1).Handed([]simulation.Item{{}})
			l.finish("a", 1, 1)
			l.Tenure("a", "0", 1).Finished([]simulation.Item{{}})
		}, simulation.Disorder},
		"an early checkpoint": {func(l ledger) {
			l.write("checkpoint/0", "sequencenumber", "0")
			l.finish("a", 1, 0, 1)
		}, simulation.Lost},
		"a rewind": {func(l ledger) {
			l.finish("a", 1, 0, 1)
			l.write("checkpoint/0", "sequencenumber", "1")
			l.write("checkpoint/0", "sequencenumber", "0")
		}, simulation.Rewound},
		"uneven shares": {func(l ledger) {
			l.finish("a", 1, 0, 1)
			l.write("member/a-1", "state", "active")
			l.write("ownership/0", "ownerid", "a-1")
			l.write("ownership/1", "ownerid", "a-1")
			l.CheckShares([]string{"a", "b"}, 2, 0)
		}, simulation.Unsettled},
		"a late move": {func(l ledger) {
			l.finish("a", 1, 0, 1)
			l.write("member/a-1", "state", "active")
			l.write("ownership/0", "ownerid", "a-1")
			l.CheckShares([]string{"a"}, 1, time.Second)
		}, simulation.Unsettled},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := ledger{simulation.NewLedger(15 * time.Second)}
			c.history(l)
			l.CheckEvents([]int64{2})
			got := l.Violations()
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || !strings.HasPrefix(got[0], c.want)) {
				t.Errorf("%s: got violations %q, want %q", name, got, c.want)
			}
		})
	}
}
