package simulation_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// instance says what it is told to.
type instance struct {
	*simulation.Machine
	unready, unhealthy, unowned bool
}

func (i *instance) Unhealthy(string) bool { return i.unhealthy }
func (i *instance) Unowned(string) bool   { return i.unowned }

func (i *instance) Readiness() error {
	if i.unready {
		return errors.New("not ready")
	}
	return nil
}

// watched is one idle partition, which a owns, and b as a standby. Both are sound.
type watched struct {
	ledger
	*simulation.Watch
	hub  *simulation.Hub
	a, b *instance
}

func newWatched() *watched {
	w := &watched{ledger: ledger{simulation.NewLedger(15 * time.Second)}, hub: simulation.NewHub(1)}
	w.Watch = simulation.NewWatch(w.Ledger, w.hub, simulation.Bounds{
		Settle: 20 * time.Second, Progress: 45 * time.Second, Report: time.Minute, Relayed: 90 * time.Second,
		Discovery: 30 * time.Second, ForeignExpiry: 2 * time.Minute,
	})
	w.a, w.b = &instance{Machine: simulation.NewMachine("a", w.hub, nil)}, &instance{Machine: simulation.NewMachine("b", w.hub, nil)}
	w.Join(w.a.Machine, w.a)
	w.Join(w.b.Machine, w.b)
	w.claim("a", "1")
	w.pass(60)
	return w
}

func (w *watched) pass(seconds int) {
	for range seconds {
		time.Sleep(time.Second)
		w.Check()
	}
}

// stall leaves a new event waiting.
func (w *watched) stall(seconds int) {
	w.hub.Send(0, "")
	w.pass(seconds)
}

// orphan crashes the owner, and leaves the standby able to see that but not to mend it.
func (w *watched) orphan() {
	w.Leave("a")
	w.a.Crash()
	w.Fault("b", false)
}

func TestTheWatchFailsOnEachBrokenPromiseOnly(t *testing.T) {
	for name, c := range map[string]struct {
		history func(*watched)
		want    string
	}{
		"a short wait":                    {func(w *watched) { w.stall(44) }, ""},
		"a long wait":                     {func(w *watched) { w.stall(47) }, simulation.Stalled},
		"slow progress":                   {func(w *watched) { w.stall(0); w.stall(40); w.finish("a", 1, 0); w.pass(40) }, ""},
		"a wait on a faulty owner":        {func(w *watched) { w.Fault("a", false); w.stall(55) }, ""},
		"a wait on a faulty standby":      {func(w *watched) { w.Fault("b", false); w.stall(55) }, simulation.Stalled},
		"a wait on a dead owner":          {func(w *watched) { w.Leave("a"); w.a.Crash(); w.stall(55) }, simulation.Stalled},
		"a wait with no owner":            {func(w *watched) { w.release(); w.Fault("a", false); w.stall(55) }, simulation.Stalled},
		"a wait with no sound instance":   {func(w *watched) { w.orphan(); w.stall(55) }, ""},
		"a wait on an official processor": {func(w *watched) { w.official("ownership/0", "ownerid", "official"); w.stall(160) }, ""},
		"a wait on an expired claim":      {func(w *watched) { w.official("ownership/0", "ownerid", "official"); w.stall(170) }, simulation.Stalled},
		"a wait on an added partition":    {func(w *watched) { w.hub.AddPartitions(1); w.hub.Send(1, ""); w.pass(80) }, simulation.Stalled},

		"an owner that says so":              {func(w *watched) { w.Fault("a", false); w.a.unhealthy, w.a.unready = true, true; w.stall(100) }, ""},
		"an owner that stays ready":          {func(w *watched) { w.Fault("a", false); w.a.unhealthy = true; w.stall(100) }, simulation.Silent},
		"an owner that names nothing":        {func(w *watched) { w.Fault("a", false); w.a.unready = true; w.stall(100) }, simulation.Silent},
		"a new owner that has yet to notice": {func(w *watched) { w.Fault("a", false); w.Fault("b", false); w.stall(40); w.claim("b", "2"); w.pass(45) }, ""},
		"owners that each say nothing":       {func(w *watched) { w.Fault("a", false); w.Fault("b", false); w.stall(50); w.claim("b", "2"); w.pass(45) }, simulation.Silent},
		"an orphan that is reported":         {func(w *watched) { w.orphan(); w.stall(30); w.Warned("b", "0", ""); w.b.unowned = true; w.pass(70) }, ""},
		"an orphan that is not logged":       {func(w *watched) { w.orphan(); w.b.unowned = true; w.stall(100) }, simulation.Silent},
		"an orphan that is not listed":       {func(w *watched) { w.orphan(); w.stall(30); w.Warned("b", "0", ""); w.pass(70) }, simulation.Silent},
		"an orphan that nobody sees":         {func(w *watched) { w.orphan(); w.Fault("b", true); w.stall(100) }, ""},

		"a sound instance that is not ready": {func(w *watched) { w.b.unready = true; w.pass(1) }, simulation.FalseAlarm},
		"an allowance that ends":             {func(w *watched) { w.AllowUnready("b", 5*time.Second); w.b.unready = true; w.pass(5) }, simulation.FalseAlarm},
		"a warning with no fault":            {func(w *watched) { w.Warned("a", "0", "") }, simulation.FalseAlarm},
		"a warning just after a fault":       {func(w *watched) { w.Fault("a", false)(); w.pass(19); w.Warned("a", "0", "") }, ""},
		"a warning long after a fault":       {func(w *watched) { w.Fault("a", false)(); w.pass(21); w.Warned("a", "0", "") }, simulation.FalseAlarm},
		"a warning of a broken link":         {func(w *watched) { w.Disturb(0); w.Warned("a", "0", ""); w.a.unready = true; w.pass(5) }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWatched()
				c.history(w)
				w.wantOnly(t, c.want)
			})
		})
	}
}
