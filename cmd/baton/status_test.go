package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/emulator"
)

func TestStatusReadsWhatAnySDKLeavesAndWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 11})
	for i := range 11 {
		w.fill(fmt.Sprint(i), 10)
	}
	w.put("ownership/0", "ownerid", "java-1")
	w.put("checkpoint/0", "offset", "no offset", "sequencenumber", "6")
	w.put("ownership/1", "ownerid", "")
	w.put("checkpoint/1", "offset", "", "sequencenumber", "1")
	must(t, w.ExpireEvents("1", 7))
	w.put("checkpoint/2", "offset", "9999", "sequencenumber", "500")
	w.put("checkpoint/3", "offset", "a b", "sequencenumber", "many")
	w.put("checkpoint/4", "offset", "1", "sequencenumber", "-9223372036854775808")
	must(t, w.ExpireEvents("5", 10))
	w.put("member/live", "state", "waiting", "leasems", "600000")
	w.put("ownership/6", "ownerid", "live", "epoch", "5")
	w.put("ownership/7", "ownerid", "expelled", "epoch", "5")
	before := w.writes()

	status := w.status()
	var got []string
	for _, p := range status.Partitions {
		problem, _, _ := strings.Cut(strings.TrimPrefix(p.Problem, "the checkpoint is "), " ")
		got = append(got, strings.Join(strings.Fields(p.ID+" "+p.Owner+" "+statusview.Lag(*p.Lag, !p.LagIsBound)+" "+problem), " "))
	}
	for _, m := range status.Members {
		got = append(got, fmt.Sprint(m.ID, " ", m.Kind, " ", m.State, " ", m.Partitions))
	}
	want := []string{
		"0 java-1 3", "1 3 events", "2 10 not", "3 <=10 unreadable", "4 <=10", "5 0", "6 live 10", "7 10", "8 10", "9 10", "10 10",
		"java-1 official active [0]", "live baton waiting [6]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	w.run("status", "--container", "absent").fails("does not exist")
	if w.writes() != before {
		t.Error("status wrote to the store")
	}
}

func TestStatusSaysThatAGroupWithNoStateMayBeMisnamed(t *testing.T) {
	t.Parallel()
	const warning = "The group's name may be wrong"
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.put("checkpoint/0", "offset", "-1", "sequencenumber", "-1")
	contains(t, w.run("status", "--consumer-group", "absent").succeeds().out.String(), warning)
	contains(t, strings.Join(w.status("--consumer-group", "absent").Notes, "\n"), warning)
	if output := w.run("status").succeeds().out.String(); strings.Contains(output, warning) {
		t.Errorf("a group with a checkpoint has the warning:\n%s", output)
	}
}

func TestStatusSaysWhereKEDACannotSeeTheGroup(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"/Orders/$Default": "cannot see these checkpoints",
		"/orders/$default": `/orders", not "`,
		"/Orders/$default": "",
	} {
		w := newWorld(t, emulator.Options{Partitions: 1, Hub: "Orders"})
		w.put(path+"/checkpoint/0", "offset", "-1", "sequencenumber", "-1")
		output := w.run("status").succeeds().out.String()
		if contains(t, output, path, want); strings.Contains(output, "KEDA") != (want != "") {
			t.Errorf("under %s:\n%s", path, output)
		}
	}
}

func TestStoredTextCannotReachTheTerminalAsControlCodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.put("ownership/0", "ownerid", "a\u009b2J\u202eb\tc")
	for _, args := range [][]string{{"status"}, {"status", "--json"}, {"reset", "--to", "latest"}} {
		c := w.run(args...)
		c.wait()
		output := c.out.String() + c.log.String()
		if contains(t, output, `a\u009b2J\u202eb\tc`); strings.ContainsAny(output, "\u009b\u202e\t") {
			t.Errorf("%v wrote a control code: %q", args, output)
		}
	}
	if got := terminal.Table([]string{"A"}, [][]string{{"\x1b[31m\r\n"}}); got != "A\n\\x1b[31m\\r\\n\n" {
		t.Errorf("a table has %q", got)
	}
}

func TestWatchOutlivesAnOutageOfTheHub(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.put("checkpoint/0", "offset", "-1", "sequencenumber", "-1")
	c := w.run("status", "--watch", "--json", "--interval", "10ms")
	shows := func(text string) {
		until(t, "it shows "+text, func() bool { return strings.Contains(c.out.String(), text) })
	}
	shows(`"lag":0`)
	w.RefuseConnections(true)
	shows(`"lag":null`)
	contains(t, w.run("status").fails("event hub").out.String(), "earliest", "?")
	w.fill("0", 4)
	w.RefuseConnections(false)
	shows(`"lag":4`)
	c.signal()
	c.succeeds()
}
