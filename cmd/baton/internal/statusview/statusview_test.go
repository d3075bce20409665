package statusview

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/pflag"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/cmd/baton/internal/poster"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

const hostile = "x\x1b[2J\nPartition 9 is fine\r\u202e\xff\u009b"

func TestAPastedCommandHidesASignatureInAnyFlag(t *testing.T) {
	t.Parallel()
	flags := pflag.NewFlagSet("status", pflag.PanicOnError)
	flags.SortFlags = false
	for _, given := range [][2]string{{"watch", "true"}, {"storage-endpoint", "https://a.example/c?sig=secret"}, {"hub", "my hub"}, {"transport", "amqp"}} {
		flags.String(given[0], "", "")
		if err := flags.Set(given[0], given[1]); err != nil {
			t.Fatal(err)
		}
	}
	want := `baton resume --partition '1'\''' --storage-endpoint "${STORAGE_ENDPOINT:?}" --hub 'my hub' --transport amqp`
	if got := NewPaster(flags).command("resume", []string{"1'"}); got != want {
		t.Errorf("got %s", got)
	}
}

var epoch = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

// lookAt shows a partition that has taken 100 events a second, and whose owner saves every 5 s.
func lookAt(second int64, tenure int64, processed func(second int64) int64) *admin.Status {
	saved := second / 5 * 5
	end := 100_000 + 100*second
	return &admin.Status{Time: epoch.Add(time.Duration(second) * time.Second), Partitions: []admin.Partition{{
		ID: "0", Owner: "a", Epoch: tenure, State: "receiving", End: &admin.End{Sequence: end}, Lag: new(end - processed(saved)),
		Checkpoint: &admin.Checkpoint{Sequence: processed(saved), Modified: epoch.Add(time.Duration(saved) * time.Second)},
	}}}
}

func TestRatesAreSteadyThoughCheckpointsMoveInSteps(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start, out int64
		outlook    func(second int64) string
	}{
		"caught up": {100_000, 100, func(int64) string { return "caught up" }},
		"gaining":   {70_000, 200, func(second int64) string { return "in " + brief(time.Duration(300-second)*time.Second) }},
		"losing":    {70_000, 50, func(int64) string { return "not gaining" }},
	} {
		var f flows
		for second := int64(0); second < 90; second += 2 {
			s := lookAt(second, 1, func(second int64) int64 { return c.start + c.out*second })
			if f = f.after(s, s.Time); second < 5 {
				continue
			}
			if got := f["0"]; got.in != (rate{100, true}) || got.out != (rate{float64(c.out), true}) || got.outlook(s.Partitions[0], s.Time).String() != c.outlook(second) {
				t.Errorf("%s, after %d s: in %s, out %s, %s", name, second, got.in, got.out, got.outlook(s.Partitions[0], s.Time))
			}
		}
	}
}

func TestAResetIsNoRate(t *testing.T) {
	t.Parallel()
	for _, jump := range []int64{-40_000, 40_000} {
		var f flows
		for second := int64(0); second < 60; second += 2 {
			after := min(second/30, 1)
			s := lookAt(second, 1+after, func(second int64) int64 { return 50_000 + 100*second + jump*after })
			if f = f.after(s, s.Time); f["0"].out.known && math.Abs(f["0"].out.value-100) > 1 {
				t.Errorf("after a jump of %d, at %d s: out is %s", jump, second, f["0"].out)
			}
		}
		if !f["0"].out.known {
			t.Error("the rate never came back")
		}
	}
}

func TestACheckpointThatStopsHasNoRate(t *testing.T) {
	t.Parallel()
	var f flows
	for second := int64(0); second < 40; second += 2 {
		s := lookAt(second, 1, func(second int64) int64 { return 100 * min(second, 20) })
		f = f.after(s, s.Time)
	}
	if f["0"].out != (rate{0, true}) {
		t.Errorf("out is %s", f["0"].out)
	}
}

func TestTheLiveViewFitsAnyScreenAndShowsTroubleFirst(t *testing.T) {
	t.Parallel()
	s := &admin.Status{Group: hostile, Time: epoch, Members: []admin.Member{{ID: hostile, State: "active"}}}
	for i := range 200 {
		s.Partitions = append(s.Partitions, admin.Partition{ID: fmt.Sprint(i), Owner: "世界" + hostile, State: "receiving", Lag: new(int64(i))})
	}
	s.Partitions[77].State, s.Partitions[77].Event, s.Partitions[77].Reason = "held", new(int64(12345)), strings.Repeat(hostile, 9)
	var view Live
	view.Observe(s, nil, epoch)
	view.Observe(nil, errors.New("the store\nis down"), epoch)
	ours := regexp.MustCompile(`\x1b\[(H|2K|J|\?7[lh])`)
	for _, size := range []terminal.Screen{screen(1, 1), screen(2, 3), screen(20, 8), screen(40, 12), screen(62, 40), screen(80, 24), screen(200, 300)} {
		lines := strings.Split(ours.ReplaceAllString(size.Paint(view.Lines(size), false), ""), "\r\n")
		if len(lines) > max(2, size.Rows) {
			t.Errorf("%v has %d lines", size, len(lines))
		}
		for _, l := range lines {
			if ansi.StringWidth(l) > size.Columns || terminal.Printable(l) != l || strings.Contains(l, "baton skip") && !strings.HasSuffix(l, "12345 --execute") {
				t.Errorf("%v has the line %q", size, l)
			}
		}
		if size.Rows >= 12 && !regexp.MustCompile(`^77 +held`).MatchString(lines[6]) {
			t.Errorf("%v begins with %q", size, lines[6])
		}
	}
	size := screen(80, 24)
	contains(t, size.Paint(view.Lines(size), true), "\x1b[31m77 ", "the store is down", "\x1b[2K199 ", "more, no worse")
}

func TestLagInTimeSaysWhichWayItIsBounded(t *testing.T) {
	t.Parallel()
	seconds := func(n int64) *int64 { return &n }
	for want, p := range map[string]admin.Partition{
		"5m1s":   {MinLagSeconds: seconds(301), MaxLagSeconds: seconds(301)},
		"<=1h1m": {MinLagSeconds: seconds(2), MaxLagSeconds: seconds(3700)},
		">=3d0h": {MinLagSeconds: seconds(3 * 86400)},
		"?":      {MinLagSeconds: seconds(0)},
	} {
		if got := lagTime(p); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStatusOffersASkipOnlyOfAnEventThatItWouldHelp(t *testing.T) {
	t.Parallel()
	end := &admin.End{Sequence: 9, Retained: 5}
	for want, p := range map[string]admin.Partition{
		"No event is at fault":  {State: "held"},
		"must finish before":    {State: "held", Event: new(int64(7)), EarlierUnfinished: true},
		"--live --to earliest":  {State: "held", Event: new(int64(4)), End: end},
		"restart that instance": {State: "unread", Event: new(int64(7))},
		"resume --partition 0\n  To skip it, if the event is at fault and not a sink that is down: baton skip --partition 0 --sequence 5": {State: "held", Event: new(int64(5)), End: end},
	} {
		p.ID = "0"
		s := &admin.Status{Partitions: []admin.Partition{p}}
		notes := strings.Join(statusNotes(s, Paster{}), "\n")
		if contains(t, notes, want); strings.Contains(notes, "baton skip") != strings.Contains(want, "baton skip") {
			t.Errorf("got %q", notes)
		}
		if narrow := fmt.Sprint((&Live{status: s}).notes(80, 20)); strings.Contains(narrow, "baton skip") {
			t.Errorf("the live view has a skip without the peek: %q", narrow)
		}
	}
}

func TestPartitionsHeldByOneErrorAreOfferedASuspensionAndOnlyThePreviewOfASkip(t *testing.T) {
	t.Parallel()
	for second, want := range map[string][]string{
		"down":      {"unless the error is permanent", "baton suspend --partition 0,1\n", "preview a skip: baton skip --partition 1 --sequence 12"},
		"bad order": {"baton skip --partition 1 --sequence 12 --execute"},
	} {
		notes := strings.Join(statusNotes(&admin.Status{Partitions: []admin.Partition{
			{ID: "0", State: "held", Event: new(int64(7)), Reason: "failed for 7: down"},
			{ID: "1", State: "held", Event: new(int64(12)), Reason: "failed for 12: " + second},
		}}, Paster{}), "\n")
		if contains(t, notes, want...); strings.Contains(notes, "--execute") == strings.Contains(notes, "skip nothing") {
			t.Errorf("got %q", notes)
		}
	}
}

func TestAResumedPartitionIsNotSaidToHaveBeenUnownedAllAlong(t *testing.T) {
	t.Parallel()
	s := &admin.Status{Time: epoch, Members: []admin.Member{{State: "active"}}, Partitions: []admin.Partition{{ID: "0", State: "unowned", Since: epoch.Add(-time.Hour)}}}
	contains(t, strings.Join(statusNotes(s, Paster{}), "\n"), "is unowned, last owned at ", "after a resume")
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func screen(columns, rows int) terminal.Screen { return terminal.Screen{Columns: columns, Rows: rows} }

func TestOnlyAnEventThatTheReceiverRefusedIsOfferedASkip(t *testing.T) {
	t.Parallel()
	for blame, skips := range map[string]int{poster.BlamesEvent: 2, poster.BlamesReceiver: 0} {
		notes := strings.Join(statusNotes(&admin.Status{Partitions: []admin.Partition{
			{ID: "0", State: "held", Event: new(int64(7)), Reason: "one status" + blame},
			{ID: "1", State: "held", Event: new(int64(12)), Reason: "another" + blame},
		}}, Paster{}), "\n")
		if strings.Count(notes, "baton skip") != skips || strings.Contains(notes, "skip nothing") != (skips == 0) {
			t.Errorf("got %q", notes)
		}
	}
}
