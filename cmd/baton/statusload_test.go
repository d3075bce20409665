package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ehbaton/baton/cmd/baton/internal/statusview"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/emulator"
)

func TestStatusShowsLoadsAndWhoKeepsTheGroupFromSharingByThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 4})
	w.put("member/a", "state", "active", "leasems", "600000", "features", "suspend,hint,load")
	w.put("member/b", "state", "active", "leasems", "600000", "features", "suspend,hint,load", "capacity", "2")
	w.put("ownership/0", "ownerid", "a", "epoch", "5", "load", "2.5")
	w.put("ownership/1", "ownerid", "b", "epoch", "5", "load", "100")
	w.put("ownership/2", "ownerid", "b", "epoch", "5", "load", "20")

	contains(t, w.run("status", "--json").succeeds().out.String(), "\n  \"balance\": \"load\"", `"load": 120`, `"load": 2.5`, `"load": null`, `"capacity": 2`)

	s := w.status()
	var view statusview.Live
	view.Observe(&s, nil, s.Time)
	size := terminal.Screen{Columns: 100, Rows: 24}
	live := strings.ReplaceAll(size.Paint(view.Lines(size), false), "\x1b[2K", "")
	for text, patterns := range map[string][]string{
		w.run("status").succeeds().out.String(): {`SEEN +LOAD\n`, `\nb .* 120\n`, `\n1 .* receiving +100\n`, `\nShared by load\.\n`},
		live:                                    {`Shared by load\. Load of members: b=120 a=2\.5`, `OWNER +LOAD`, `\n1 +receiving +b +100 `},
	} {
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				t.Errorf("nothing matches %s in:\n%s", pattern, text)
			}
		}
	}

	w.put("member/c", "state", "active", "leasems", "600000")
	w.put("ownership/3", "ownerid", "java")
	contains(t, w.run("status").succeeds().out.String(), "\nShared by count.\n", "These do not: c, java.\n")
}

func TestConsumeAsksToShareByLoadOnlyWhenTold(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"count": "count", "Load": "load"} {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.start(nil, "consume", "--balance", flag)
		until(t, "the member has joined", func() bool { return len(w.status().Members) > 0 })
		if got := w.status().Balance; got != want {
			t.Errorf("with --balance %q the group shares by %q", flag, got)
		}
	}
}
