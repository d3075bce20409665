//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"syscall"
	"time"

	"github.com/ehbaton/baton/internal/testkit/officialloop"
)

// textBody is 100 bytes of JSON, which has quotes to escape as real bodies do.
var textBody = fmt.Appendf(nil, `{"device":"sensor-17","unit":"celsius","value":21.5,"note":"%s"}`, bytes.Repeat([]byte("x"), 38))

// printing compares the CPU time of the baton command with that of the loop that a user could write in its place.
func (b *bench) printing(ctx context.Context) ([]table, error) {
	figures := table{
		title: "Writing JSON lines",
		setUp: fmt.Sprintf("Each process writes a backlog of %d events to a pipe, and its CPU time counts from start to exit. "+
			"The official loop receives %d events a call, writes the same lines with one call for each batch, and checkpoints every %s.",
			b.printedEvents, batchSize, timerCheckpoint),
		header: []string{"Backlog", "Consumer", "Events a second", "CPU per event"},
	}
	targets := newVerdicts()
	for _, partitions := range []int{4, 32} {
		l := backlog{size: "100 B", partitions: partitions, timed: b.printedEvents}
		ours := l.reader("baton consume", spec{Side: baton})
		theirs := l.reader(greedy.String(), spec{Side: greedy, Count: batchSize, Checkpoint: timerCheckpoint})
		if err := b.printBacklog(ctx, l, ours, theirs); err != nil {
			return nil, err
		}
		for _, c := range []*contender{ours, theirs} {
			figures.add(l.String(), c.name, c.sample(trial.rate).format(whole), c.sample(trial.cpuPerEvent).format(microseconds))
		}
		targets.judge(l.String()+": CPU of baton consume over the official loop's",
			ours.sample(trial.cpuPerEvent).over(theirs.sample(trial.cpuPerEvent)), ratio, atMost(1))
	}
	return []table{figures, targets.table}, nil
}

// printBacklog counts a run as failed unless it writes the same lines as the first.
func (b *bench) printBacklog(ctx context.Context, l backlog, contenders ...*contender) error {
	r, err := startBacklog(site{partitions: l.partitions}, l.each(), func(int) []byte { return textBody })
	if err != nil {
		return err
	}
	defer r.stop()
	var first digest
	b.interleave(ctx, "consume "+l.String(), b.runs, contenders, func(s spec) (trial, error) {
		t, written, err := b.tryPrinter(ctx, r, s)
		if err == nil && first == (digest{}) {
			first = written
		}
		if err == nil && written != first {
			err = errors.New("its lines differ from those of the first run")
		}
		return t, err
	})
	return nil
}

// tryPrinter runs a process until it has written the backlog, and stops it with SIGTERM.
func (b *bench) tryPrinter(ctx context.Context, r *rig, s spec) (_ trial, written digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	defer r.DropConnections() // no link of this consumer may meet the next

	cmd, err := b.printer(ctx, r, s)
	if err != nil {
		return trial{}, digest{}, err
	}
	began, complete := time.Now(), make(chan struct{})
	printer, err := startProcess(ctx, cmd, func(line []byte) error {
		if written.add(line); written.lines == s.Timed {
			close(complete)
		}
		return nil
	})
	if err != nil {
		return trial{}, digest{}, err
	}
	select {
	case <-complete:
	case <-printer.exited:
	}
	elapsed := time.Since(began)
	printer.signal(syscall.SIGTERM)
	if err = printer.wait(); err == nil && written.lines != s.Timed {
		err = fmt.Errorf("the consumer wrote %d lines, not %d", written.lines, s.Timed)
	}
	return trial{end: reading{Events: int64(written.lines), Elapsed: elapsed, CPU: printer.cpu}}, written, err
}

// printer returns the command that writes a rig's events as lines, with an empty store.
func (b *bench) printer(ctx context.Context, r *rig, s spec) (_ command, err error) {
	if s.Endpoints, err = r.freshEndpoints(ctx); err != nil {
		return command{}, err
	}
	if s.Side == baton {
		return command{path: b.baton, args: []string{"consume", "--container", s.Endpoints.Container}, env: r.Environment()}, nil
	}
	loop, err := json.Marshal(s.officialLoop())
	return command{path: b.yardstick, env: []string{officialloop.Variable + "=" + string(loop)}}, err
}

// digest stands for some lines, in whatever order they came.
type digest struct {
	lines int
	sum   uint64
}

var digestSeed = maphash.MakeSeed()

func (d *digest) add(line []byte) {
	d.lines++
	d.sum += maphash.Bytes(digestSeed, line)
}
