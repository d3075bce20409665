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
	b.play(ctx, matchups...)
	return b.fleetTables(matchups), b.writeChart(fleetsFile, fleetsChart(matchups))
}

// play runs Baton's matchups and the official ones from two queues, side by side, so that both meet
// the same machine. In one queue, the official fleets, which wait for minutes, would take every place
// at first, and too many of Baton's would then run at once and lengthen each other's pauses.
func (b *bench) play(ctx context.Context, matchups ...*matchup) {
	queues := map[side][]*matchup{}
	for _, m := range matchups {
		queues[m.side] = append(queues[m.side], m)
	}
	var playing sync.WaitGroup
	playing.Go(func() { b.playQueue(ctx, queues[baton]) })
	// The balanced fleets are the slowest, so they go first and do not run on alone at the end.
	playing.Go(func() { b.playQueue(ctx, slices.Concat(queues[balanced], queues[greedy])) })
	playing.Wait()
}

// playQueue starts the runs in order, up to b.parallel at once. One that fails does not stop the others.
func (b *bench) playQueue(ctx context.Context, queue []*matchup) {
	var mu sync.Mutex // guards the matchups' runs
	var running errgroup.Group
	running.SetLimit(b.parallel)
	for _, m := range queue {
		for run := 1; run <= b.runs && sleep(ctx, stagger); run++ {
			running.Go(func() error {
				began, label := time.Now(), fmt.Sprintf("%s, %s, run %d", m.name, string(m.side), run)
				measured, err := b.playOnce(ctx, m)
				if err != nil {
					b.fail(label, err)
					return nil
				}
				b.progress.Printf("fleet: %s took %s", label, time.Since(began).Round(time.Second))
				mu.Lock()
				defer mu.Unlock()
				m.runs = append(m.runs, measured)
				return nil
			})
		}
	}
	_ = running.Wait() // no run returns an error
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
			"The official ones receive one event a call, and checkpoint every %s and on exit. Up to %d of Baton's fleets ran at once, beside as many official ones.",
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
			targets.judgeEveryRun(m.title+": "+p.metric.name, p.metric.in(m.runs), b.runs, p.metric.unit, p.target)
		}
	}
	return []table{events, requests, targets.table, loadTable(matchups), crowdTable(matchups)}
}
