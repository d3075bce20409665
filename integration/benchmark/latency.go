//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	latencyPartitions = 32
	latencyRate       = 50 // events a second in each partition
	latencyWarmUp     = 10 // events per partition
)

func (b *bench) latency(ctx context.Context) ([]table, error) {
	reader := func(name string, s side) *contender {
		return &contender{name: name, spec: spec{
			Side: s, Partitions: latencyPartitions, Count: 1, PerEvent: true, Checkpoint: timerCheckpoint, Stamped: true,
			WarmUp: latencyWarmUp * latencyPartitions, Timed: b.latencyEvents * latencyPartitions,
		}}
	}
	base, ours := reader("Bare loop", bare), reader("Baton, event handler", baton)
	all := []*contender{base, ours, reader(greedy.String(), greedy)}
	b.interleave(ctx, "latency", b.runs, all, func(s spec) (trial, error) { return tryLive(ctx, s) })

	p50 := func(t trial) float64 { return t.end.P50 }
	p99 := func(t trial) float64 { return t.end.P99 }
	figures := table{
		title: "From enqueue to handler",
		setUp: fmt.Sprintf("%d partitions get %d events a second each, evenly spaced, with the time in the body. "+
			"The bare loop and the official processor receive one event a call.", latencyPartitions, latencyRate),
		header: []string{"Consumer", "p50", "p99"},
	}
	for _, c := range all {
		figures.add(c.name, c.sample(p50).format(milliseconds), c.sample(p99).format(milliseconds))
	}
	targets := newVerdicts()
	targets.judge("Baton's p99 less the bare loop's", ours.sample(p99).minus(base.sample(p99)), milliseconds, atMost(2))
	return []table{figures, targets.table}, nil
}

// tryLive runs a consumer on an empty hub, and sends its events once it has attached.
func tryLive(ctx context.Context, s spec) (trial, error) {
	r, err := startRig(site{partitions: s.Partitions})
	if err != nil {
		return trial{}, err
	}
	defer r.stop()
	var t trial
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() (err error) {
		t, err = r.try(ctx, s)
		return err
	})
	tasks.Go(func() error {
		if !await(ctx, trialLimit, func() bool { return len(r.Links()) == s.Partitions }) {
			return fmt.Errorf("the consumer did not attach to %d partitions", s.Partitions)
		}
		began, spacing, body := time.Now(), time.Second/time.Duration(latencyRate*s.Partitions), make([]byte, 100)
		for i := 0; i < s.WarmUp+s.Timed && ctx.Err() == nil; i++ {
			time.Sleep(time.Until(began.Add(time.Duration(i) * spacing)))
			binary.BigEndian.PutUint64(body, uint64(time.Now().UnixNano()))
			if err := r.Append(strconv.Itoa(i%s.Partitions), body); err != nil {
				return err
			}
		}
		return nil
	})
	err = tasks.Wait()
	return t, err
}
