package demo

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

// view tells what happens. It keeps its first failure to write in err.
type view struct {
	out   io.Writer
	began time.Time
	shown []string // each partition's reader, in the last row
	err   error
}

// newView writes the introduction.
func newView(out io.Writer) *view {
	v := &view{out: out, began: time.Now(), shown: make([]string, Partitions)}
	v.printf("An emulated event hub with %d partitions and steady traffic. Each letter is a\nworker; a dot is a partition that nobody reads. The lease is shortened to %s.\n\n", Partitions, Lease)
	v.row("", partitionIDs())
	return v
}

func (v *view) printf(format string, args ...any) {
	if v.err == nil {
		_, v.err = fmt.Fprintf(v.out, format, args...)
	}
}

func (v *view) row(label string, cells []string) {
	var row strings.Builder
	for _, cell := range cells {
		fmt.Fprintf(&row, "%3s", cmp.Or(cell, "."))
	}
	v.printf("%7s %s\n", label, row.String())
}

// readers shows each partition's worker, or "" for none, if that has changed.
func (v *view) readers(workers []string) {
	if !slices.Equal(workers, v.shown) {
		v.shown = workers
		v.row(fmt.Sprintf("%.1fs", time.Since(v.began).Seconds()), workers)
	}
}

// report tells what came of an operator's step. The outcome may quote stored text.
func (v *view) report(step, outcome string) {
	v.printf("%6.1fs   %s: %s\n", time.Since(v.began).Seconds(), step, terminal.Printable(outcome))
}

func (v *view) conclude(counts []Count, err error) {
	if len(counts) == 0 {
		return
	}
	var rows [][]string
	skipped := 0
	for _, c := range counts {
		skipped += c.Skipped
		rows = append(rows, []string{c.Phase, strconv.Itoa(c.Events), strconv.Itoa(c.Lost), strconv.Itoa(c.Repeated)})
	}
	v.printf("\n%s", terminal.Table([]string{"PHASE", "EVENTS", "LOST", "REPEATED"}, rows))
	if err == nil {
		v.printf("\nEvery promise held: no event was lost, and only a crash repeats any: those that\nthe crashed worker handled after its last checkpoint.\nThe operator skipped %s.\n", terminal.Count(skipped, "event"))
	}
}
