//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// flat is the most growth that still counts as none. A longer run meets more
// collections, so its peak is somewhat higher with the same live data.
const flat = 1.25

func (b *bench) memory(ctx context.Context) ([]table, error) {
	const partitions, work = 4, 200 * time.Microsecond
	figures := table{
		title: "Memory",
		setUp: fmt.Sprintf("Peak resident size while reading a whole backlog of 10 KB events on %d partitions, with a batch handler that takes %s for each event.",
			partitions, work),
		header: []string{"Events in the backlog", "Consumer", "Peak memory"},
	}
	var peaks []sample
	for _, each := range []int{b.memoryEvents, 10 * b.memoryEvents} {
		l := backlog{bodyBytes: 10_000, partitions: partitions, warmUp: 1, timed: (each - 1) * partitions}
		ours := l.reader(baton.String(), spec{Side: baton, Work: work})
		theirs := l.reader(greedy.String(), spec{Side: greedy, Work: work, Count: batchSize, Checkpoint: timerCheckpoint})

		r, err := l.start()
		if err != nil {
			return nil, err
		}
		b.compareOn(ctx, r, fmt.Sprint("memory ", each*partitions), ours, theirs)
		r.stop()
		for _, c := range []*contender{ours, theirs} {
			figures.add(fmt.Sprint(each*partitions), c.name, c.sample(trial.peak).format(megabytes))
		}
		peaks = append(peaks, ours.sample(trial.peak))
	}
	targets := newVerdicts()
	targets.judge("Baton's peak at 10 times the backlog over its peak at 1", peaks[1].over(peaks[0]), decimal, atMost(flat))
	return []table{figures, targets.table}, nil
}
