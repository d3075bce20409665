//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ehbaton/baton/emulator"
)

const (
	scaleLimit = 2 * time.Minute
	// linearSlack allows for the longer names of higher partitions.
	linearSlack = 1.1
)

var (
	startTime  = metric{"Four start: time to balance", seconds}
	joinTime   = metric{"A fifth joins: time to balance", seconds}
	joinListed = metric{"Listed during the join", kilobytes}
	listSize   = metric{"One List", kilobytes}
)

func (b *bench) scale(ctx context.Context) ([]table, error) {
	runs := make([][]figures, len(b.scalePartitions))
	for run := 0; run < b.runs && ctx.Err() == nil; run++ {
		b.progress.Printf("scale: run %d of %d", run+1, b.runs)
		for i, partitions := range b.scalePartitions {
			measured, err := b.balance(ctx, partitions)
			if err != nil {
				b.fail(fmt.Sprintf("%d partitions, run %d", partitions, run+1), err)
				continue
			}
			runs[i] = append(runs[i], measured)
		}
	}

	metrics := []metric{startTime, joinTime, joinListed, listSize}
	growth := table{
		title: "Many partitions",
		setUp: "`baton consume` processes at default timings, with no traffic. " +
			"The fleet is balanced when every partition has one link and the processes' shares are within one of each other.",
		header: append([]string{"Partitions"}, headings(metrics)...),
	}
	targets := newVerdicts()
	for i, partitions := range b.scalePartitions {
		growth.add(append([]string{strconv.Itoa(partitions)}, cells(metrics, runs[i])...)...)
		if i == 0 {
			continue
		}
		for _, m := range metrics {
			targets.judge(fmt.Sprintf("%s, at %d partitions over %d", m.name, partitions, b.scalePartitions[0]),
				m.in(runs[i]).over(m.in(runs[0])), decimal, atMost(linearSlack*float64(partitions)/float64(b.scalePartitions[0])))
		}
	}
	return []table{growth, targets.table}, nil
}

// balance starts four processes together, and then a fifth.
func (b *bench) balance(ctx context.Context, partitions int) (figures, error) {
	f, err := b.newFleet(ctx, baton, site{partitions: partitions})
	if err != nil {
		return nil, err
	}
	defer f.close()
	grow := func(by int) (float64, error) {
		began := time.Now()
		if err := f.add(by); err != nil {
			return 0, err
		}
		await(ctx, scaleLimit, func() bool { return f.failure() != nil || linksEven(f.Links(), partitions, len(f.members)) })
		if !linksEven(f.Links(), partitions, len(f.members)) {
			return 0, f.unsettled()
		}
		return time.Since(began).Seconds(), nil
	}

	measured := figures{}
	if measured[startTime], err = grow(fleetSize); err != nil {
		return nil, err
	}
	sleep(ctx, time.Second) // until the four stop looking often
	before := f.StoreStats()
	if measured[joinTime], err = grow(1); err != nil {
		return nil, err
	}
	after := f.StoreStats()
	measured[joinListed] = float64(after.ListBytes-before.ListBytes) / 1e3
	measured[listSize], err = f.listSize()
	return measured, err
}

// listSize returns the mean kilobytes of the fleet's next few Lists.
func (f *fleet) listSize() (float64, error) {
	lists := func(s emulator.StoreStats) int64 { return s.Calls[emulator.StoreList] }
	// A call is counted when it arrives and its bytes when it is answered, so
	// take each count at a moment when none is in between.
	idle := func() (s emulator.StoreStats) {
		await(f.ctx, scaleLimit, func() bool {
			s = f.StoreStats()
			sleep(f.ctx, 10*storeLatency)
			next := f.StoreStats()
			return lists(next) == lists(s) && next.ListBytes == s.ListBytes
		})
		return s
	}
	before := idle()
	if !await(f.ctx, scaleLimit, func() bool { return lists(f.StoreStats()) > lists(before) }) {
		return 0, f.unsettled()
	}
	after := idle()
	return float64(after.ListBytes-before.ListBytes) / float64(lists(after)-lists(before)) / 1e3, nil
}

// linksEven reports whether each partition has one link, and the links are
// shared evenly among as many receiver names as there are processes.
func linksEven(links []emulator.Link, partitions, processes int) bool {
	linked, shares := map[string]bool{}, map[string]int{}
	for _, link := range links {
		linked[link.Partition] = true
		shares[link.Name]++
	}
	return len(links) == partitions && len(linked) == partitions && len(shares) == processes &&
		withinOne(slices.Collect(maps.Values(shares)))
}
