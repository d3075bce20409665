//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const trialLimit = 3 * time.Minute

// trial is one run of one timed consumer.
type trial struct {
	start, end  reading
	emulatorCPU time.Duration // between the readings
}

func (t trial) events() float64 { return float64(t.end.Events - t.start.Events) }
func (t trial) rate() float64   { return t.events() / (t.end.Elapsed - t.start.Elapsed).Seconds() }

// peak is in megabytes.
func (t trial) peak() float64 { return t.end.PeakBytes / 1e6 }

// cpuPerEvent is in microseconds.
func (t trial) cpuPerEvent() float64 { return (t.end.CPU - t.start.CPU).Seconds() * 1e6 / t.events() }

// emulatorShare is the emulator's percentage of the CPU time of both processes.
func (t trial) emulatorShare() float64 {
	return 100 * t.emulatorCPU.Seconds() / (t.emulatorCPU + t.end.CPU - t.start.CPU).Seconds()
}

// contender is a consumer in a comparison, with its runs.
type contender struct {
	name   string
	spec   spec
	trials []trial
}

func (c *contender) sample(value func(trial) float64) sample { return sampleOf(c.trials, value) }

// interleave runs every contender once in each round. The order rotates, so that none is always first.
// A round in which one fails is left out for all of them, because ratios pair the runs of a round.
func (b *bench) interleave(ctx context.Context, label string, runs int, contenders []*contender, try func(spec) (trial, error)) {
rounds:
	for run := 0; run < runs && ctx.Err() == nil; run++ {
		b.progress.Printf("%s: run %d of %d", label, run+1, runs)
		round := map[*contender]trial{}
		for i := range contenders {
			c := contenders[(run+i)%len(contenders)]
			s := c.spec
			if b.profiles != "" {
				s.Profile = filepath.Join(b.profiles, fileName(fmt.Sprint(label, " ", c.name, " ", run+1))+".pprof")
			}
			var err error
			if round[c], err = try(s); err != nil {
				b.fail(fmt.Sprintf("%s, %s, run %d", label, c.name, run+1), err)
				continue rounds
			}
		}
		for c, t := range round {
			c.trials = append(c.trials, t)
		}
	}
}

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

func fileName(text string) string { return notInFileNames.ReplaceAllString(strings.ToLower(text), "-") }

// compareOn interleaves the contenders on one backlog.
func (b *bench) compareOn(ctx context.Context, r *rig, label string, contenders ...*contender) {
	b.interleave(ctx, label, b.runs, contenders, func(s spec) (trial, error) { return r.try(ctx, s) })
}

// try runs a timed consumer to its end, with an empty store.
func (r *rig) try(ctx context.Context, s spec) (trial, error) {
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	defer r.DropConnections() // no link of this consumer may meet the next

	var err error
	s.Role = metering
	if s.Endpoints, err = r.freshEndpoints(ctx); err != nil {
		return trial{}, err
	}
	var ownCPU []time.Duration
	readings, err := runConsumer[reading](ctx, s, 2, func() { ownCPU = append(ownCPU, cpuTime()) })
	if err != nil {
		return trial{}, err
	}
	return trial{start: readings[0], end: readings[1], emulatorCPU: ownCPU[1] - ownCPU[0]}, nil
}

// runConsumer returns the lines of a consumer that ends by itself after want of them.
func runConsumer[Line any](ctx context.Context, s spec, want int, onLine func()) ([]Line, error) {
	cmd, err := s.command()
	if err != nil {
		return nil, err
	}
	var lines []Line
	consumer, err := startChild(ctx, cmd, func(line Line) {
		onLine()
		lines = append(lines, line)
	})
	if err != nil {
		return nil, err
	}
	if err := consumer.wait(); err != nil {
		return nil, err
	}
	if len(lines) != want {
		return nil, fmt.Errorf("the consumer wrote %d lines, not %d", len(lines), want)
	}
	return lines, nil
}
