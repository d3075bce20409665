package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

// untilArgs make a run give up on a partition after about a second.
func untilArgs(place string, more ...string) []string {
	return append([]string{"consume", "--until", place, "--heartbeat", "200ms", "--checkpoint-interval", "200ms", "--probe-interval", "400ms", "--drain-timeout", "1s"}, more...)
}

func (w *world) wantLags(want ...int64) {
	w.t.Helper()
	if got := w.lags(); !slices.Equal(got, want) {
		w.t.Errorf("the lags are %v, want %v", got, want)
	}
}

func TestARunToAFileSavesItsLastLinesAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 5)
	file, err := os.Create(filepath.Join(t.TempDir(), "events"))
	must(t, err)
	defer func() { must(t, file.Close()) }()
	for _, run := range []struct {
		place string
		lines int
	}{{"-1h", 0}, {"sequence:3", 3}, {"latest", 5}} {
		c := w.start(func(p *process) { p.stdout = file }, "consume", "--until", run.place).succeeds()
		written, err := os.ReadFile(file.Name())
		must(t, err)
		if len(parseEvents(t, string(written))) != run.lines || strings.Contains(c.log.String(), "\r") {
			t.Errorf("until %s, want %d lines and no bar:\n%s%q", run.place, run.lines, written, &c.log)
		}
	}
	w.wantLags(0)
}

func TestTwoInstancesEndOnceTheWholeGroupHasGotThere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	args := []string{"consume", "--until", "sequence:3", "--heartbeat", "200ms"}
	a := w.run(args...)
	w.fill("0", 4)
	until(t, "the first has written", func() bool { return strings.Count(a.out.String(), "\n") == 3 })
	b := w.run(args...)
	until(t, "both have joined", func() bool { return len(w.status().Members) == 2 })
	w.fill("1", 4)
	b.succeeds()
	w.wantLags(1, 1)
	if lines := a.succeeds().out.String() + b.out.String(); len(parseEvents(t, lines)) != 6 {
		t.Errorf("want three events of each partition:\n%s", lines)
	}
}

func TestARunThatStopsShortFailsAndNamesThePartition(t *testing.T) {
	t.Parallel()
	const short = "did not reach its end"
	for name, test := range map[string]func(*world){
		"signal": func(w *world) {
			c := w.run(untilArgs("sequence:9")...)
			until(w.t, "the events are written", func() bool { return strings.Count(c.out.String(), "\n") == 2 })
			c.signal()
			c.fails(short, "Unfinished at the signal: partitions 0,1.")
		},
		"signal before the start": func(w *world) {
			w.start(func(p *process) { p.stop = ended() }, untilArgs("latest")...).fails(short)
		},
		"suspended": func(w *world) {
			w.run("suspend", "--partition", "1", "--force").succeeds()
			w.run(untilArgs("latest")...).fails(short, "partition 1 is suspended", "Unfinished: partition 1.")
			w.wantLags(0, 1)
		},
		"held": func(w *world) {
			receiver := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Baton-Partition") == "1" {
					reply.WriteHeader(http.StatusUnprocessableEntity)
				}
			}))
			defer receiver.Close()
			w.run(untilArgs("latest", "--post", receiver.URL)...).fails(short, "partition 1 is held", "422")
			w.wantLags(0, 1)
			w.run("skip", "--partition", "1", "--sequence", "0", "--execute").succeeds()
			w.fill("0", 2)
			w.run(untilArgs("latest", "--post", receiver.URL)...).succeeds()
			w.wantLags(0, 0)
		},
		"flags": func(w *world) {
			w.run(untilArgs("latest", "--max-events", "1")...).fails("--max-events and --until")
			w.run(untilArgs("earliest")...).fails("--until earliest")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, emulator.Options{Partitions: 2})
			w.fill("0", 1)
			w.fill("1", 1)
			test(w)
		})
	}
}
