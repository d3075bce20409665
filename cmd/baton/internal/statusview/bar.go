package statusview

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/processor"
)

const (
	narrowestBar, widestBar = 10, 40
	// timeColumns are kept for the time left, so that the bar does not jump as that changes.
	timeColumns = len("59m59s left")
)

// Bar shows the progress of a run that has an end. The zero value is ready.
type Bar struct{ done trail }

// Line takes the progress at a time, and returns a line that is narrower than columns.
// Where room is short it drops the counts first, and then the bar.
func (b *Bar) Line(p processor.Progress, at time.Time, columns int) string {
	b.done = b.done.add(step{at, p.Done})
	total, share := p.Done+p.Left, 0.0
	if total > 0 {
		share = float64(p.Done) / float64(total)
	}
	columns-- // a terminal may wrap after its last column
	percent, left := fmt.Sprintf("%3d%%", int(100*share)), b.timeLeft(p)
	all := humanize.Comma(total)
	for _, counts := range []string{fmt.Sprintf("  %*s of %s", len(all), humanize.Comma(p.Done), all), ""} {
		figures := " " + percent + counts + "  "
		if width := min(widestBar, columns-len("[]")-len(figures)-timeColumns); width >= narrowestBar {
			return terminal.Clip(fmt.Sprintf("[%-*s]%s%s", width, strings.Repeat("=", int(share*float64(width))), figures, left), columns)
		}
	}
	return terminal.Clip(percent+" "+left, columns)
}

func (b *Bar) timeLeft(p processor.Progress) string {
	r := b.done.rate()
	switch {
	case len(p.Unfinished) == 0:
		return "done"
	case p.Left == 0 || r.value == 0:
		return "waiting"
	}
	return brief(max(time.Second, estimate(float64(p.Left)/r.value))) + " left"
}
