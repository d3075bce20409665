package statusview

import (
	"testing"
	"time"

	"github.com/ehbaton/baton/processor"
)

func TestTheBarKeepsTheTimeLeftAsTheTerminalNarrows(t *testing.T) {
	t.Parallel()
	for columns, want := range map[int]string{
		57: "[=====               ]  25%  1,000 of 4,000  30s left",
		36: "[===            ]  25%  30s left",
		20: " 25% 30s left",
		6:  " 25%…",
	} {
		var bar Bar
		contains(t, bar.Line(processor.Progress{Left: 4000, Unfinished: []string{"0"}}, epoch, 80), "0%", "waiting")
		if got := bar.Line(processor.Progress{Done: 1000, Left: 3000, Unfinished: []string{"0"}}, epoch.Add(10*time.Second), columns); got != want {
			t.Errorf("in %d columns got %q, want %q", columns, got, want)
		}
	}
}
