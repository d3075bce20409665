//go:build linux

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// meanRate is a partition's mean events a second, however they are spread.
	meanRate = 10.0
	// loadInterval is how often those that are due are sent.
	loadInterval = 500 * time.Millisecond
	// A fleet has loadPatience to bring its busiest member down to fairPeak times the
	// mean, and is then watched for loadStillness, in which every member lists again.
	fairPeak      = 1.25
	loadPatience  = 3 * time.Minute
	loadStillness = time.Minute
	// loadWarmUp lets the even traffic be measured and published before it changes.
	loadWarmUp  = 70 * time.Second
	burstLength = 20 * time.Second
)

var (
	peakBefore = metric{"Busiest over mean, at first", decimal}
	peakAfter  = metric{"Busiest over mean, after 3 minutes", decimal}
	fairTime   = metric{"Time until at most 1.25", seconds}
	lateMoves  = metric{"Moves in the fourth minute", count}
)

// shape returns each partition's part of the traffic, in any unit, given its reader.
type shape func(readers []int) []float64

func uniform(readers []int) []float64 { return slices.Repeat([]float64{1}, len(readers)) }

// favouring gives the partitions of one reader a multiple of what the others get.
func favouring(readers []int, multiple float64) []float64 {
	parts := uniform(readers)
	for i, reader := range readers {
		if reader == readers[0] {
			parts[i] = multiple
		}
	}
	return parts
}

// hotSpot gives one of four even readers 80%.
func hotSpot(readers []int) []float64 { return favouring(readers, 4*(fleetSize-1)) }

// zipf ranks the partitions at random.
func zipf(readers []int) (parts []float64) {
	for _, rank := range rand.Perm(len(readers)) {
		parts = append(parts, 1/float64(rank+1))
	}
	return parts
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// peak is the traffic of the busiest of the fleet's readers, over the mean.
func peak(readers []int, parts []float64) float64 {
	carried := map[int]float64{}
	for i, reader := range readers {
		carried[reader] += parts[i]
	}
	return slices.Max(slices.Collect(maps.Values(carried))) * fleetSize / sum(parts)
}

// arrivals draws from the Poisson distribution.
func arrivals(mean float64) (n int) {
	for at := rand.ExpFloat64(); at < mean; at += rand.ExpFloat64() {
		n++
	}
	return n
}

// establishByLoad starts even, random traffic and four members that share by load if
// their side can. What it returns sets each partition's rate, as a multiple of meanRate.
func (f *fleet) establishByLoad() (setRates func([]float64), err error) {
	var rates atomic.Pointer[[]float64]
	setRates = func(multiples []float64) { rates.Store(&multiples) }
	setRates(uniform(f.readers()))
	f.startSending(func(i int, elapsed time.Duration) int {
		return arrivals((*rates.Load())[i] * meanRate * elapsed.Seconds())
	})
	if err := f.add(fleetSize, "--balance", "load"); err != nil {
		return nil, err
	}
	// Sharing by load tolerates counts that differ by more than one, so settle is no use.
	if !await(f.ctx, time.Until(f.deadline), func() bool {
		readers := slices.Compact(slices.Sorted(slices.Values(f.readers())))
		return len(readers) == fleetSize && readers[0] != 0 && len(f.ledger.movesSince(time.Now().Add(-f.side.round()))) == 0
	}) {
		return nil, f.unsettled()
	}
	return setRates, f.awaitRest()
}

func (f *fleet) readers() []int { return f.ledger.readers(f.partitionIDs()) }

// shifting is a scenario in which even traffic takes another shape, and keeps its total.
func shifting(to shape) func(*fleet) (figures, error) {
	return func(f *fleet) (figures, error) {
		setRates, err := f.establishByLoad()
		if err != nil {
			return nil, err
		}
		sleep(f.ctx, loadWarmUp)
		parts := to(f.readers())
		mean := sum(parts) / float64(len(parts))
		for i := range parts {
			parts[i] /= mean
		}
		began, measured := time.Now(), figures{peakBefore: peak(f.readers(), parts), fairTime: never}
		setRates(parts)
		for time.Since(began) < loadPatience && sleep(f.ctx, f.traffic) {
			if measured[peakAfter] = peak(f.readers(), parts); measured[peakAfter] > fairPeak {
				measured[fairTime] = never
			} else {
				measured[fairTime] = min(measured[fairTime], time.Since(began).Seconds())
			}
		}
		sleep(f.ctx, loadStillness)
		measured[lateMoves] = float64(len(f.ledger.movesSince(began.Add(loadPatience))))
		return f.finish(began, measured)
	}
}

// burst counts moves from before any load is known, so it covers the noise alone too.
func (f *fleet) burst() (figures, error) {
	setRates, err := f.establishByLoad()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	sleep(f.ctx, loadWarmUp)
	setRates(favouring(f.readers(), 10))
	sleep(f.ctx, burstLength)
	setRates(uniform(f.readers()))
	sleep(f.ctx, loadPatience)
	return f.finish(began, figures{})
}

func loadTable(matchups []*matchup) table {
	metrics := []metric{peakBefore, peakAfter, fairTime, moved, lateMoves, repeated}
	t := table{
		title: "Sharing by load",
		setUp: fmt.Sprintf("%d instances; Baton's have `--balance load`. Events arrive at random, a mean of %g a second for each partition, and evenly at first.",
			fleetSize, meanRate),
		header: append([]string{"Scenario", "Side"}, headings(metrics)...),
	}
	for _, m := range matchups {
		if len(peakAfter.in(m.runs)) > 0 {
			t.add(append([]string{m.title, m.side.String()}, cells(metrics, m.runs)...)...)
		}
	}
	return t
}
