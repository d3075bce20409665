package simulation_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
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

func put(machine, name string, pairs ...string) simulation.Call {
	call := simulation.Call{Machine: machine, Operation: simulation.Put, Name: name, Metadata: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		call.Metadata[pair[0]] = pair[1]
	}
	return call
}

// claim makes a machine a member, and the owner of partition 0.
func (l ledger) claim(machine, epoch string) {
	l.Stored(put(machine, "member/"+machine+"-1"))
	l.Stored(put(machine, "ownership/0", "ownerid", machine+"-1", "epoch", epoch))
}

// release ends a's claim, a second before whatever comes next.
func (l ledger) release() {
	l.Stored(put("a", "ownership/0", "ownerid", "", "epoch", "1"))
	time.Sleep(time.Second)
}

func (l ledger) expel(machine string) {
	l.Stored(simulation.Call{Machine: "b", Operation: simulation.Delete, Name: "member/" + machine + "-1"})
}

func (l ledger) official(name string, pairs ...string) {
	simulation.NewOfficial(simulation.NewMachine("official", nil, nil), l.Ledger, "")
	l.Stored(put("official", name, pairs...))
}

// repeatAfter has a finish event 0, and b finish it again after the steps.
func repeatAfter(steps func(ledger)) func(ledger) {
	return func(l ledger) {
		l.claim("a", "1")
		l.finish("a", 1, 0)
		steps(l)
		l.finish("b", 2, 0, 1)
	}
}

func refusedFor(d time.Duration) func(ledger) {
	return repeatAfter(func(l ledger) {
		l.Served(put("a", "checkpoint/0", "epoch", "1"), false)
		time.Sleep(d)
		l.release()
	})
}

// conflictThenRefusedFor has a's final save conflict with its own earlier write, which
// lands late. Four seconds after that first attempt, the store begins to refuse it.
func conflictThenRefusedFor(d time.Duration) func(ledger) {
	return func(l ledger) {
		l.claim("a", "1")
		l.finish("a", 1, 0, 1)
		earlier, final := put("a", "checkpoint/0", "epoch", "1", "sequencenumber", "0"), put("a", "checkpoint/0", "epoch", "1", "sequencenumber", "1")
		l.Served(earlier, true)
		time.Sleep(2 * time.Second)
		l.Served(final, true)
		l.Stored(earlier)
		time.Sleep(4 * time.Second)
		l.Served(final, false)
		time.Sleep(d)
		l.release()
		l.finish("b", 2, 1)
	}
}

// conflictAndRead has a give up after 45 s, at a conflict and the read that follows it.
func conflictAndRead(served bool) func(ledger) {
	return repeatAfter(func(l ledger) {
		l.Served(put("a", "checkpoint/0", "epoch", "1"), false)
		time.Sleep(45 * time.Second)
		l.Served(put("a", "checkpoint/0", "epoch", "1"), true)
		l.Served(simulation.Call{Machine: "a", Operation: simulation.Get, Name: "checkpoint/0"}, served)
		l.release()
	})
}

// stopped has a finish both events and run its hooks, and then takes the steps.
func stopped(steps func(ledger)) func(ledger) {
	return func(l ledger) {
		l.Tenure("a", "0", 1).Starts()
		l.finish("a", 1, 0, 1)
		l.Tenure("a", "0", 1).Stops()
		steps(l)
	}
}

// retried hands a event 0 with a second to finish it, then event 1, and after the steps event 0 again.
func retried(steps func(first *simulation.Attempt)) func(ledger) {
	return func(l ledger) {
		tenure := l.Tenure("a", "0", 1)
		first := tenure.Begin(0, time.Now().Add(time.Second))
		tenure.Begin(1, time.Time{}).Succeeded()
		steps(first)
		tenure.Begin(0, time.Time{}).Succeeded()
	}
}

func keep(sink *simulation.Sink, sequences ...int64) {
	for _, sequence := range sequences {
		sink.Handed(sequence)
		sink.Keeps(sequence)
	}
}

// buffered has a's sink keep both events, and flushes it after the steps.
func buffered(steps func(ledger, *simulation.Sink)) func(ledger) {
	return func(l ledger) {
		sink := l.Tenure("a", "0", 1).Sink(time.Minute)
		keep(sink, 0, 1)
		steps(l, sink)
		sink.Flushed()
	}
}

// startAfter begins at "latest" with one event in the hub. Another is sent after
// the first is read elsewhere, and the start is then saved.
func startAfter(sequence int64) func(ledger) {
	return func(l ledger) {
		hub := simulation.NewHub(1)
		hub.Send(0, "")
		l.StartsAtLatest(hub)
		l.Tenure("a", "1", 1).Handed([]simulation.Item{{}})
		hub.Send(0, "")
		l.write("checkpoint/0", "sequencenumber", strconv.FormatInt(sequence, 10))
		l.finish("a", 1, []int64{0, 1}[sequence+1:]...)
	}
}

func (l ledger) wantOnly(t *testing.T, promise string) {
	t.Helper()
	got := l.Violations()
	if promise == "" && len(got) > 0 || promise != "" && (len(got) != 1 || !strings.HasPrefix(got[0], promise)) {
		t.Errorf("got violations %q, want %q", got, promise)
	}
}

func TestEachCheckerFailsOnItsOwnFaultOnly(t *testing.T) {
	save := put("a", "checkpoint/0", "epoch", "1", "sequencenumber", "1")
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

		"a crash of the owner":         {repeatAfter(func(l ledger) { l.Excuse("a") }), ""},
		"a crash after a handoff":      {repeatAfter(func(l ledger) { l.release(); l.Excuse("a") }), simulation.Repeated},
		"an expulsion":                 {repeatAfter(func(l ledger) { l.expel("a") }), ""},
		"an expulsion after a handoff": {repeatAfter(func(l ledger) { l.release(); l.expel("a") }), simulation.Repeated},
		"a shutdown that failed": {repeatAfter(func(l ledger) {
			began := time.Now()
			l.release()
			l.ExcuseSince("a", began)
		}), ""},
		"a checkpoint refused for long":  {refusedFor(45 * time.Second), ""},
		"a checkpoint given up too soon": {refusedFor(30 * time.Second), simulation.Repeated},

		"a save that conflicts and is then refused": {conflictThenRefusedFor(41 * time.Second), ""},
		"the same, given up too soon":               {conflictThenRefusedFor(39 * time.Second), simulation.Repeated},
		"a conflict that cannot be read back":       {conflictAndRead(false), ""},
		"a save given up while the store answers":   {conflictAndRead(true), simulation.Repeated},

		"an official processor's steal": {repeatAfter(func(l ledger) { l.official("ownership/0", "ownerid", "official") }), ""},
		"an official processor's claim after a handoff": {repeatAfter(func(l ledger) {
			l.release()
			l.official("ownership/0", "ownerid", "official")
		}), simulation.Repeated},
		"an official processor's rewind": {repeatAfter(func(l ledger) {
			l.write("checkpoint/0", "sequencenumber", "0")
			l.release()
			l.official("checkpoint/0", "sequencenumber", "-1")
		}), ""},

		"a start at latest":           {startAfter(0), ""},
		"a start before latest":       {startAfter(-1), simulation.WrongStart},
		"a start saved after reading": {startAfter(1), simulation.WrongStart},

		"a start after OnStop":  {stopped(func(l ledger) { l.Tenure("a", "0", 2).Starts() }), ""},
		"a start before OnStop": {stopped(func(l ledger) { l.Tenure("a", "0", 2).Starts(); l.Tenure("a", "0", 3).Starts() }), simulation.Unhooked},
		"a save after OnStop":   {stopped(func(l ledger) { l.Served(save, true) }), simulation.Unhooked},
		"an event after OnStop": {stopped(func(l ledger) { l.finish("a", 1, 2) }), simulation.Unhooked},

		"a retry after a failure": {retried((*simulation.Attempt).Failed), ""},
		"a retry after a timeout": {retried(func(*simulation.Attempt) { time.Sleep(time.Second) }), ""},
		"a retry before a result": {retried(func(*simulation.Attempt) {}), simulation.Disorder},
		"a retry after a success": {retried(func(a *simulation.Attempt) { a.Succeeded(); time.Sleep(time.Second) }), simulation.Disorder},

		"a new sink":            {buffered(func(_ ledger, s *simulation.Sink) { s.Discard(true); keep(s, 0, 1) }), ""},
		"a write that repeats":  {buffered(func(_ ledger, s *simulation.Sink) { keep(s, 1) }), simulation.Disorder},
		"a buffer that is lost": {buffered(func(_ ledger, s *simulation.Sink) { s.Discard(true) }), simulation.Lost},
		"a save before a flush": {buffered(func(l ledger, _ *simulation.Sink) { l.Stored(save) }), simulation.Lost},
		"a flush after a save":  {buffered(func(l ledger, s *simulation.Sink) { s.Flushed(); l.Stored(save); keep(s, 2) }), ""},
		"a flush before a save": {buffered(func(_ ledger, s *simulation.Sink) { s.Flushed(); keep(s, 2) }), simulation.Unsaved},
		"a repeat after a long wait in a buffer": {buffered(func(l ledger, _ *simulation.Sink) {
			time.Sleep(time.Minute)
			l.Tenure("a", "0", 1).Ended()
			l.finish("b", 2, 1)
		}), simulation.Repeated},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := ledger{simulation.NewLedger(15 * time.Second)}
				c.history(l)
				l.CheckEvents([]int64{2})
				l.wantOnly(t, c.want)
			})
		})
	}
}
