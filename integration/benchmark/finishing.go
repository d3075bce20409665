//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

const (
	ackDelay = 50 * time.Millisecond
	// defaultWindow is the documented Window of an AsyncHandler.
	defaultWindow = 1000
)

func (b *bench) finishing(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Finishing later, or in bulk",
		setUp: fmt.Sprintf("The handlers only count, and the sink's flush does nothing. Options are the defaults, unless a Window is named. "+
			"An event that is acknowledged %s late is counted then.", ackDelay),
		header: []string{"Backlog", "Consumer", "Events a second", "CPU per event"},
	}
	targets := newVerdicts()
	compare := func(l backlog, contenders ...*contender) error {
		r, err := l.start()
		if err != nil {
			return err
		}
		defer r.stop()
		b.compareOn(ctx, r, "finishing "+l.String(), contenders...)
		for _, c := range contenders {
			figures.add(l.String(), c.name, c.sample(trial.rate).format(whole), c.sample(trial.cpuPerEvent).format(microseconds))
		}
		return nil
	}

	// Both cases allow 20,000 events a second, far below what the rig delivers.
	for _, partitions := range []int{1, 4} {
		window := defaultWindow / partitions
		s := spec{Side: baton, Async: true, AckDelay: ackDelay}
		if window != defaultWindow {
			s.Window = window
		}
		// Acknowledgements come a window at a time, so the clock starts and stops at the end of one.
		l := backlog{size: "100 B", bodyBytes: 100, partitions: partitions, timed: b.lateEvents, warmUp: 4 * window}
		late := l.reader(fmt.Sprintf("Async handler, %s late, Window %d", ackDelay, window), s)
		l.timed *= 2 // the spare events keep every partition busy until the last timed one
		if err := compare(l, late); err != nil {
			return nil, err
		}
		allowed := float64(partitions*window) / ackDelay.Seconds()
		targets.judge(fmt.Sprintf("%s; %s: share of the %.0f a second that its window allows", l, late.name, allowed),
			late.sample(func(t trial) float64 { return t.rate() / allowed }), ratio, atLeast(0.8))
	}

	for _, l := range b.backlogs(4) {
		base := l.reader("Event handler", spec{Side: baton, PerEvent: true})
		async := l.reader("Async handler, prompt", spec{Side: baton, Async: true})
		sink := l.reader("Sink handler", spec{Side: baton, Sink: true})
		if err := compare(l, base, async, sink); err != nil {
			return nil, err
		}
		for _, c := range []*contender{async, sink} {
			targets.judge(fmt.Sprintf("%s; %s: rate over the event handler's", l, c.name),
				c.sample(trial.rate).over(base.sample(trial.rate)), ratio, atLeast(0.85))
		}
	}
	return []table{figures, targets.table}, nil
}
