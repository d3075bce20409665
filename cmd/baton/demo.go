package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ehbaton/baton/cmd/baton/internal/demo"
	"github.com/ehbaton/baton/cmd/baton/internal/flags"
	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

const defaultDemoDuration = 20 * time.Second

func (p *process) demoCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a fleet scale out, deploy, skip a bad event and crash, with no Azure account",
		Long: `Demo starts the emulator, traffic and three workers. It adds a worker, retires
one, finds and skips a bad event, and crashes a worker, and shows who reads each
partition meanwhile. It ends with the events, losses and repeats that it counted,
and fails if a promise was broken.`,
		Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			view := &demoView{out: p.Out, began: time.Now()}
			view.printf("An emulated event hub with %d partitions and steady traffic. Each letter is a\nworker; a dot is a partition that nobody reads. The lease is shortened to %s.\n\n", demo.Partitions, demo.Lease)
			view.row("", demo.PartitionIDs())
			counts, err := demo.Run(p.stop, cmp.Or(duration, defaultDemoDuration), view)
			view.conclude(counts, err)
			return errors.Join(err, view.err)
		},
	}
	flags.AddDuration(cmd, &duration, "duration", "how long to run; a step that needs longer gets it (default 20s)")
	return cmd
}

// demoView keeps its first failure to write in err.
type demoView struct {
	out   io.Writer
	began time.Time
	err   error
}

func (v *demoView) printf(format string, args ...any) {
	if v.err == nil {
		_, v.err = fmt.Fprintf(v.out, format, args...)
	}
}

func (v *demoView) row(label string, cells []string) {
	var row strings.Builder
	for _, cell := range cells {
		fmt.Fprintf(&row, "%3s", cmp.Or(cell, "."))
	}
	v.printf("%7s %s\n", label, row.String())
}

func (v *demoView) Phase(name, story string) { v.printf("%s: %s\n", name, story) }

func (v *demoView) Readers(workers []string) {
	v.row(fmt.Sprintf("%.1fs", time.Since(v.began).Seconds()), workers)
}

func (v *demoView) Report(step, outcome string) {
	v.printf("%6.1fs   %s: %s\n", time.Since(v.began).Seconds(), step, terminal.Printable(outcome))
}

func (v *demoView) conclude(counts []demo.Count, err error) {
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
