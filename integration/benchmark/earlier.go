//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// turns is how many short trials stand for each run. The machine's speed drifts by more
// than the difference that is looked for, so the two sides must be close in time.
const turns = 4

// earlier compares the rate with that of the same handlers on another commit's library.
func (b *bench) earlier(ctx context.Context) ([]table, error) {
	source, err := testrig.Source(b.against)
	if err != nil {
		return nil, fmt.Errorf("-against needs a commit of this clone: %w", err)
	}
	dir, err := os.MkdirTemp("", "baton-benchmark")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program, err := source.Build("./integration/benchmark", dir)
	if err != nil {
		return nil, err
	}

	figures := table{
		title:  "Beside an earlier commit",
		setUp:  fmt.Sprintf("The handlers of the backlog throughput, built here and at %.7s, in %d pairs of short trials.", b.against, turns*b.runs),
		header: []string{"Backlog", "Handler", "Events a second", "Earlier", "CPU over earlier"},
	}
	targets := newVerdicts()
	for _, l := range b.shortBacklogs() {
		if err := b.pairOn(ctx, l, program, func(handler string, now, then *contender) {
			figures.add(l.String(), handler, now.sample(trial.rate).format(whole), then.sample(trial.rate).format(whole),
				now.sample(trial.cpuPerEvent).over(then.sample(trial.cpuPerEvent)).format(ratio))
			targets.judge(fmt.Sprintf("%s; %s: rate over the earlier commit's", l, handler),
				now.sample(trial.rate).over(then.sample(trial.rate)), ratio, atLeast(0.95))
		}); err != nil {
			return nil, err
		}
	}
	return []table{figures, targets.table}, nil
}

// shortBacklogs include a distant one, where the links' credit sets the rate.
func (s sizes) shortBacklogs() []backlog {
	distant := s.backlogs(4)[0]
	distant.roundTrip, distant.timed = 40*time.Millisecond, distant.timed/8
	all := slices.Concat(s.backlogs(4), s.backlogs(32), []backlog{distant})
	for i := range all {
		all[i].timed /= turns
	}
	return all
}

func (b *bench) pairOn(ctx context.Context, l backlog, program string, report func(handler string, now, then *contender)) error {
	r, err := l.start()
	if err != nil {
		return err
	}
	defer r.stop()
	often := *b
	often.runs *= turns
	for _, handler := range []string{"Batch", "Event"} {
		now := l.reader("now", spec{Side: baton, PerEvent: handler == "Event"})
		then := l.reader("earlier", spec{Side: baton, PerEvent: handler == "Event", Program: program})
		if err := often.compareOn(ctx, r, fmt.Sprint("earlier ", l, ", ", handler), now, then); err != nil {
			return err
		}
		report(handler, now, then)
	}
	return nil
}
