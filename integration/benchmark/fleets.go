//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// stagger keeps the fleets' start-ups from competing for the processor.
const stagger = 500 * time.Millisecond

// matchup is one side in one scenario, with its runs.
type matchup struct {
	scenario
	side side
	runs []figures
}

func (b *bench) fleets(ctx context.Context) ([]table, error) {
	var matchups []*matchup
	for _, s := range scenarios {
		for _, side := range s.sides {
			if b.chosen[s.name] && slices.Contains(b.sides, side) {
				matchups = append(matchups, &matchup{scenario: s, side: side})
			}
		}
	}
	if len(matchups) == 0 {
		return nil, errors.New("none of -sides takes part in the chosen scenarios")
	}
	err := b.play(ctx, matchups)
	return b.fleetTables(matchups), err
}

// play runs the matchups concurrently. One that fails does not stop the others.
func (b *bench) play(ctx context.Context, matchups []*matchup) error {
	slowestFirst := slices.Clone(matchups)
	slices.SortStableFunc(slowestFirst, func(x, y *matchup) int {
		return slices.Index(allSides, y.side) - slices.Index(allSides, x.side)
	})
	var mu sync.Mutex // guards errs and the matchups' runs
	var errs []error
	var running errgroup.Group
	running.SetLimit(b.parallel)
	for _, m := range slowestFirst {
		for run := 1; run <= b.fleetRuns && sleep(ctx, stagger); run++ {
			running.Go(func() error {
				began, label := time.Now(), fmt.Sprintf("%s, %s, run %d", m.name, string(m.side), run)
				measured, err := b.playOnce(ctx, m)
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					b.progress.Printf("fleet: %s failed", label)
					errs = append(errs, fmt.Errorf("%s: %w", label, err))
					return nil
				}
				b.progress.Printf("fleet: %s took %s", label, time.Since(began).Round(time.Second))
				m.runs = append(m.runs, measured)
				return nil
			})
		}
	}
	_ = running.Wait() // the errors are in errs
	return errors.Join(errs...)
}

func (b *bench) playOnce(ctx context.Context, m *matchup) (figures, error) {
	f, err := b.newFleet(ctx, m.side, m.site)
	if err != nil {
		return nil, err
	}
	defer f.close()
	return m.run(f)
}

func (b *bench) fleetTables(matchups []*matchup) []table {
	common := []metric{lost, repeated, moved, paused, evened}
	events := table{
		title: "Fleets",
		setUp: fmt.Sprintf("Each side has its default timings. %d partitions get an event every %s, unless the scenario has traffic of its own. Baton's processes are `baton consume`. "+
			"The official ones receive one event a call, and checkpoint every %s and on exit. Up to %d fleets ran at once.",
			b.fleetPartitions, trafficInterval, b.officialCheckpoint, b.parallel),
		header: append([]string{"Scenario", "Side"}, headings(common)...),
	}
	requests := table{
		title: "Store requests at rest",
		setUp: fmt.Sprintf("%d instances on %d partitions, counted for %s. The last two columns are the requests on checkpoints while every partition has traffic; "+
			"the others leave those out. A month has 30 days; 10,000 calls cost $%g for List and Put Blob, and otherwise $%g.",
			fleetSize, b.fleetPartitions, b.restWindow, listOrPutPrice, otherPrice),
		header: append([]string{"Side"}, headings(restMetrics)...),
	}
	targets := newVerdicts()
	targets.title = "Baton's targets for fleets"
	for _, m := range matchups {
		if m.name == restScenario {
			requests.add(append([]string{m.side.String()}, cells(restMetrics, m.runs)...)...)
		} else if len(lost.in(m.runs)) > 0 {
			events.add(append([]string{m.title, m.side.String()}, cells(common, m.runs)...)...)
		}
		if m.side != baton {
			continue
		}
		for _, p := range m.promises(b.fleetPartitions) {
			measure, values := m.title+": "+p.metric.name, p.metric.in(m.runs)
			if failed := b.fleetRuns - len(m.runs); failed > 0 {
				targets.add(measure, fmt.Sprintf("%d of %d runs failed", failed, b.fleetRuns), p.target.inEveryRun().format(p.metric.unit), notMet)
				continue
			}
			targets.judge(measure, values, p.metric.unit, p.target.inEveryRun())
		}
	}
	return []table{events, requests, targets.table, loadTable(matchups), crowdTable(matchups)}
}
