//go:build linux

package main

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const (
	// sparseTraffic lets the pool's connections sit idle for long enough to be pinged.
	sparseTraffic = 2 * time.Second
	// databasePatience is how long partitions may stay silent before that counts as never.
	databasePatience = 70 * time.Second
)

var (
	lapsed  = metric{"Lapses of the lease", count}
	resumed = metric{"Longest pause once silent", seconds}
)

// databaseNetwork puts PostgreSQL far from one instance, and then silences its connections.
func (b *bench) databaseNetwork(ctx context.Context) ([]table, error) {
	far := b.distantDatabase
	far.postgres, far.traffic = true, sparseTraffic
	metrics := []metric{flowing, lapsed, warned, resumed, lost}
	figures := table{
		title: "PostgreSQL at a distance, and falling silent",
		setUp: fmt.Sprintf("One instance at `postgres.Timings()`, with a default pool. Every partition has an event waiting, and gets another every %s. "+
			"Lapses and warnings count until %s after all partitions deliver. Then the open connections fall silent, and new ones work.", sparseTraffic, b.warningWindow/3),
		header: append([]string{"Hub", "Consumer"}, headings(metrics)...),
	}
	few := far
	few.partitions = 4 // so few that the silence meets an idle pool, where many keep it busy
	targets := newVerdicts()
	for _, c := range []struct {
		at      site
		name    string
		command bool
	}{{far, "Store.Handler", false}, {far, "baton consume", true}, {few, "Store.Handler", false}} {
		hub := fmt.Sprintf("%d partitions at %s", c.at.partitions, c.at.storeRoundTrip)
		label := hub + ", " + c.name
		m := &matchup{scenario: scenario{name: label, site: c.at, run: startThenSilence(c.at.storeRoundTrip, c.command)}, side: baton}
		b.play(ctx, m)
		figures.add(append([]string{hub, c.name}, cells(metrics, m.runs)...)...)
		for _, p := range []promise{within(flowing, 30), none(lapsed), within(resumed, 20), none(lost)} {
			targets.judgeEveryRun(label+": "+p.metric.name, p.metric.in(m.runs), b.runs, p.metric.unit, p.target)
		}
	}
	return []table{figures, targets.table}, nil
}

func startThenSilence(roundTrip time.Duration, command bool) func(*fleet) (figures, error) {
	return func(f *fleet) (figures, error) {
		address, err := url.Parse(f.schema)
		if err != nil {
			return nil, err
		}
		proxy, err := testrig.NewProxy(address.Host, roundTrip)
		if err != nil {
			return nil, err
		}
		defer proxy.Close()
		address.Host, address.RawQuery = proxy.Address(), "sslmode=disable" // and pgx's default timeouts
		f.schema, f.storeOnly = address.String(), command

		began, err := f.startOne("--log-level", "warn", "--log-format", "json")
		if err != nil {
			return nil, err
		}
		measured := figures{flowing: f.awaitFlow(began)}
		sleep(f.ctx, f.bench.warningWindow/3)
		log := &f.members[0].stderr
		lines, last := log.read()
		if measured[warned], measured[lapsed] = float64(lines), float64(log.countLapses()); lines > 0 {
			f.bench.progress.Printf("Baton's log ends with:\n%s", last)
		}

		proxy.SilencePresent()
		silenced := time.Now()
		// A line that is printed now may be of a transaction that will not commit, and consume
		// prints for as long as its lease lasts. Only later lines show that work goes on.
		sleep(f.ctx, f.bench.warningWindow/3)
		flows := f.awaitFlow(time.Now()) != never
		if measured, err = f.finish(silenced, measured); err != nil {
			return nil, err
		}
		if measured[resumed] = measured[paused]; !flows {
			measured[resumed] = never
		}
		return measured, nil
	}
}

// awaitFlow returns the seconds from since until every partition had delivered, or never.
func (f *fleet) awaitFlow(since time.Time) (took float64) {
	await(f.ctx, databasePatience, func() bool {
		took = f.ledger.timeToFlow(f.partitionIDs(), since)
		return took != never || len(f.dead()) > 0
	})
	return took
}
