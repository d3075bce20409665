//go:build linux

package main

import (
	"context"
	"fmt"
)

func (b *bench) checkpoints(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Against a checkpoint per batch",
		setUp: fmt.Sprintf("The official processor waits for a checkpoint after each batch of %d, so a crash replays at most that many events a partition. "+
			"Baton saves every %s, so a crash replays up to that long's worth.", batchSize, timerCheckpoint),
		header: []string{"Backlog", "Consumer", "Events a second"},
	}
	targets := newVerdicts()
	for _, l := range b.backlogs(4) {
		ours := l.reader("Baton, batch handler", spec{Side: baton})
		theirs := l.reader(greedy.String(), spec{Side: greedy, Count: batchSize})
		theirs.spec.Timed = min(l.timed, b.checkpointEvents)

		r, err := l.start()
		if err != nil {
			return nil, err
		}
		b.compareOn(ctx, r, "checkpoints "+l.String(), ours, theirs)
		r.stop()
		for _, c := range []*contender{ours, theirs} {
			figures.add(l.String(), c.name, c.sample(trial.rate).format(whole))
		}
		targets.judge(l.String()+": Baton's rate over the official one", ours.sample(trial.rate).over(theirs.sample(trial.rate)), decimal, atLeast(2))
	}
	return []table{figures, targets.table}, nil
}
