//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"strconv"
)

// backlog is the shape of a hub's content.
type backlog struct {
	size       string
	bodyBytes  int
	partitions int
	timed      int // events over all partitions
	warmUp     int // events per partition
}

func (s sizes) backlogs(partitions int) []backlog {
	return []backlog{
		{size: "100 B", bodyBytes: 100, partitions: partitions, timed: s.smallEvents, warmUp: s.warmUp},
		{size: "10 KB", bodyBytes: 10_000, partitions: partitions, timed: s.largeEvents, warmUp: s.warmUp},
	}
}

func (l backlog) String() string {
	if l.partitions == 1 {
		return l.size + ", 1 partition"
	}
	return fmt.Sprintf("%s, %d partitions", l.size, l.partitions)
}

func (l backlog) each() int { return l.warmUp + l.timed/l.partitions }

func (l backlog) start() (*rig, error) {
	return startBacklog(site{partitions: l.partitions}, l.each(), bodyOf(l.bodyBytes))
}

// reader returns a contender that reads the whole backlog.
func (l backlog) reader(name string, s spec) *contender {
	s.Partitions, s.WarmUp, s.Timed = l.partitions, l.warmUp*l.partitions, l.timed
	return &contender{name: name, spec: s}
}

func (b *bench) throughput(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Backlog throughput",
		setUp: "The handler only counts. Baton has its default options. The bare loop and the official processor receive " +
			strconv.Itoa(batchSize) + " events a call; the first saves no checkpoint, the second one every " + timerCheckpoint.String() + ".",
		header: []string{"Backlog", "Consumer", "Events a second", "CPU per event", "Emulator's share of all CPU time"},
	}
	targets, limits := newVerdicts(), newVerdicts()
	limits.title = "The emulator's limit"
	limits.setUp = "The ceiling is the rate of a client that only counts frames, on the same backlog."
	var results []backlogResult

	for _, l := range append(b.backlogs(4), b.backlogs(32)...) {
		base := l.reader("Bare loop", spec{Side: bare, Count: batchSize})
		ours := []*contender{
			l.reader("Baton, batch handler", spec{Side: baton}),
			l.reader("Baton, event handler", spec{Side: baton, PerEvent: true}),
		}
		theirs := l.reader(greedy.String(), spec{Side: greedy, Count: batchSize, Checkpoint: timerCheckpoint})
		all := []*contender{ours[0], ours[1], theirs, base}
		ceiling, err := b.readBacklog(ctx, l, all)
		if err != nil {
			return nil, err
		}
		results = append(results, backlogResult{l, all})

		fastest := base.sample(trial.rate)
		for _, c := range all {
			figures.add(l.String(), c.name, c.sample(trial.rate).format(whole),
				c.sample(trial.cpuPerEvent).format(microseconds), c.sample(trial.emulatorShare).format(percent))
			fastest = fastest.combine(c.sample(trial.rate), math.Max)
		}
		wantRate := 1.0
		if l.bodyBytes > 1000 {
			wantRate = 1.3
		}
		for _, c := range ours {
			label := fmt.Sprintf("%s; %s: ", l, c.name)
			targets.judge(label+"rate over the bare loop's", c.sample(trial.rate).over(base.sample(trial.rate)), ratio, atLeast(wantRate))
			targets.judge(label+"CPU over the bare loop's", c.sample(trial.cpuPerEvent).over(base.sample(trial.cpuPerEvent)), ratio, atMost(1.1))
		}
		figures.add(l.String(), "Emulator's ceiling", ceiling.format(whole), "-", "-")
		limits.judge(l.String()+": ceiling over the fastest consumer's rate", ceiling.over(fastest), decimal, atLeast(2))
	}
	return []table{figures, targets.table, limits.table}, b.writeChart(throughputFile, throughputChart(results))
}

// backlogResult is a backlog with the consumers that have read it.
type backlogResult struct {
	backlog
	contenders []*contender
}

// readBacklog runs the contenders, and returns the emulator's ceiling.
func (b *bench) readBacklog(ctx context.Context, l backlog, contenders []*contender) (sample, error) {
	r, err := l.start()
	if err != nil {
		return nil, err
	}
	defer r.stop()
	b.compareOn(ctx, r, "throughput "+l.String(), contenders...)
	var ceiling sample
	for run := 0; run < b.runs && ctx.Err() == nil; run++ {
		rate, err := r.ceiling(l.partitions, l.each())
		if err != nil {
			b.fail(fmt.Sprintf("%s, counting frames, run %d", l, run+1), err)
			continue
		}
		ceiling = append(ceiling, rate)
	}
	return ceiling, nil
}
