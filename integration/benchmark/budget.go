//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	budgetPartitions = 32
	// slowReading is the slow reader's bytes a second.
	slowReading = 100e6
)

// pace is how a process's output is read.
type pace string

const (
	fast    pace = "Fast"
	slow    pace = "Slow"
	blocked pace = "Blocked"
)

var paces = []pace{fast, slow, blocked}

// budget measures what the memory budget saves with large events.
func (b *bench) budget(ctx context.Context) ([]table, error) {
	peaks := table{
		title: "The memory budget",
		setUp: fmt.Sprintf("Peak resident size while writing JSON lines from %d partitions with %d MB of backlog each. The slow reader takes %g MB a second, "+
			"and the blocked one nothing for %s. The official loop receives one event a call, and would hold up to 300 of each partition if there were as many.",
			budgetPartitions, b.budgetBytes/1e6, slowReading/1e6, b.blockedFor),
		header: []string{"Events", "Reader", "Consumer", "Peak memory"},
	}
	targets := newVerdicts()
	large := func(size int) [][]byte {
		return slices.Repeat([][]byte{bytes.Repeat([]byte("x"), size)}, b.budgetBytes/size)
	}
	for _, l := range []struct {
		name   string
		bodies [][]byte
	}{
		{"100 KB", large(100_000)},
		{"1 MB", large(1_000_000)},
		{"100 of 100 B, then 1 MB", append(slices.Repeat([][]byte{textBody}, 100), large(1_000_000)...)},
	} {
		ours, err := b.peaksOn(ctx, l.name, l.bodies, &peaks)
		if err != nil {
			return nil, err
		}
		targets.judgeEveryRun(l.name+": peak memory of baton consume", ours, len(paces)*b.runs, megabytes, atMost(512))
	}
	return []table{peaks, targets.table}, nil
}

// peaksOn adds the rows for one backlog, and returns all of Baton's peaks.
func (b *bench) peaksOn(ctx context.Context, name string, bodies [][]byte, figures *table) (ours sample, err error) {
	r, err := startRig(site{partitions: budgetPartitions})
	if err != nil {
		return nil, err
	}
	defer r.stop()
	for partition := range budgetPartitions {
		if err := r.Append(strconv.Itoa(partition), bodies...); err != nil {
			return nil, err
		}
	}
	for _, reader := range paces {
		contenders := []*contender{{name: "baton consume", spec: spec{Side: baton}}}
		if reader == blocked { // with garbage as well, the official loop takes twice the backlog
			contenders = append(contenders, &contender{name: greedy.String(), spec: spec{Side: greedy, Count: 1, Checkpoint: timerCheckpoint}})
		}
		b.interleave(ctx, fmt.Sprint("budget ", name, ", ", reader), b.runs, contenders, func(s spec) (trial, error) {
			return b.tryPeak(ctx, r, s, reader, budgetPartitions*len(bodies))
		})
		for _, c := range contenders {
			figures.add(name, string(reader), c.name, c.sample(trial.peak).format(megabytes))
		}
		ours = append(ours, contenders[0].sample(trial.peak)...)
	}
	return ours, nil
}

// tryPeak runs a process until it has written so many lines, or has been blocked for long enough.
func (b *bench) tryPeak(ctx context.Context, r *rig, s spec, reader pace, lines int) (trial, error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	defer r.DropConnections() // no link of this consumer may meet the next

	cmd, err := b.printer(ctx, r, s)
	if err != nil {
		return trial{}, err
	}
	complete := make(chan struct{})
	printer, err := startProcess(ctx, cmd, func(line []byte) error {
		switch lines--; {
		case reader == blocked && retry.Sleep(ctx, b.blockedFor), lines == 0:
			close(complete)
			<-ctx.Done()
			return ctx.Err()
		case reader == slow:
			time.Sleep(time.Duration(float64(len(line)) / slowReading * float64(time.Second)))
		}
		return ctx.Err()
	})
	if err != nil {
		return trial{}, err
	}
	select {
	case <-printer.exited:
		return trial{}, errors.Join(errStoppedEarly, printer.wait())
	case <-complete:
	}
	peak := procBytes(fmt.Sprintf("/proc/%d/status", printer.process.Pid), "VmHWM")
	cancel()
	printer.kill()
	return trial{end: reading{PeakBytes: peak}}, nil
}
