//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// distantTraffic is slow, so that fleets with hundreds of partitions can share a machine.
const distantTraffic = 500 * time.Millisecond

var (
	warned    = metric{"Warnings", count}
	connected = metric{"Connections", count}
)

// distance starts one process of Baton and one of the official processor, far from the broker.
func (b *bench) distance(ctx context.Context) ([]table, error) {
	metrics := []metric{flowing, connected, lost, repeated, warned}
	figures := table{
		title: "One instance starts at a distance",
		setUp: fmt.Sprintf("The round trip is to the broker. Every partition has an event waiting, and gets another every %s. "+
			"Baton's warnings and errors are counted until %s after all partitions deliver.", distantTraffic, b.warningWindow),
		header: append([]string{"Hub", "Side"}, headings(metrics)...),
	}
	targets := newVerdicts()
	for _, at := range b.distantSites {
		at.traffic = distantTraffic
		label := fmt.Sprintf("%d partitions at %s", at.partitions, at.brokerRoundTrip)
		start := scenario{name: label, site: at, run: (*fleet).distantStart}
		ours, theirs := &matchup{scenario: start, side: baton}, &matchup{scenario: start, side: greedy}
		b.play(ctx, ours, theirs)
		for _, m := range []*matchup{ours, theirs} {
			figures.add(append([]string{label, m.side.String()}, cells(metrics, m.runs)...)...)
		}
		// The runs overlap and end in any order, so they form no pairs.
		var shares sample
		if official := flowing.in(theirs.runs); len(official) > 0 {
			shares = sampleOf(flowing.in(ours.runs), func(took float64) float64 { return took / official.median() })
		}
		share := 0.15
		if at.partitions <= b.fleetPartitions {
			share = 0.2 // with few partitions, the handshakes count for more
		}
		targets.judgeEveryRun(label+": Baton's time over the official median", shares, b.runs, ratio, atMost(share))
		targets.judgeEveryRun(label+": Baton's connections", connected.in(ours.runs), b.runs, count, atMost(2))
		targets.judgeEveryRun(label+": Baton's warnings", warned.in(ours.runs), b.runs, count, exactly(0))
	}
	return []table{figures, targets.table}, nil
}

// distantStart is a cold start in which nothing goes wrong, so any warning is false.
func (f *fleet) distantStart() (figures, error) {
	began, err := f.startOne("--log-level", "warn", "--log-format", "json")
	if err != nil {
		return nil, err
	}
	f.settle(began, 0)
	connections := map[int64]bool{}
	for _, link := range f.Links() {
		connections[link.Connection] = true
	}
	measured := figures{flowing: f.ledger.timeToFlow(f.partitionIDs(), began), connected: float64(len(connections))}
	if f.side == baton {
		sleep(f.ctx, f.bench.warningWindow)
		lines, last := f.members[0].stderr.read()
		if measured[warned] = float64(lines); lines > 0 {
			f.bench.progress.Printf("Baton's log ends with:\n%s", last)
		}
	}
	return f.finish(began, measured)
}
