//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// target is the range in which a sample's median should lie.
type target struct {
	low, high float64
	everyRun  bool
}

func atLeast(v float64) target { return target{low: v, high: math.Inf(1)} }
func atMost(v float64) target  { return target{low: math.Inf(-1), high: v} }
func exactly(v float64) target { return target{low: v, high: v} }

// inEveryRun makes the target hold for each value, as a promise must.
func (t target) inEveryRun() target {
	t.everyRun = true
	return t
}

// met is false where nothing was measured.
func (t target) met(s sample) bool {
	if len(s) == 0 {
		return false
	}
	if !t.everyRun {
		s = sample{s.median()}
	}
	return slices.Min(s) >= t.low && slices.Max(s) <= t.high
}

func (t target) format(u unit) string {
	text, limit := "", t.high
	switch {
	case math.IsInf(t.high, 1):
		text, limit = "at least ", t.low
	case math.IsInf(t.low, -1):
		text = "at most "
	}
	text += strconv.FormatFloat(limit, 'g', 4, 64) + u.suffix
	if t.everyRun {
		text += " in every run"
	}
	return text
}

const notMet = "**no**"

// verdicts is a table of targets.
type verdicts struct{ table }

func newVerdicts() *verdicts {
	return &verdicts{table{header: []string{"Measure", "Result", "Target", "Met"}}}
}

func (v *verdicts) judge(measure string, s sample, u unit, t target) {
	met := notMet
	if t.met(s) {
		met = "yes"
	}
	v.add(measure, s.format(u), t.format(u), met)
}

// judgeEveryRun expects a value from each of so many runs. A run that failed has none, and so misses the target.
func (v *verdicts) judgeEveryRun(measure string, s sample, runs int, u unit, t target) {
	if t = t.inEveryRun(); len(s) < runs {
		v.add(measure, fmt.Sprintf("%s; %d of %d runs failed", s.format(u), runs-len(s), runs), t.format(u), notMet)
		return
	}
	v.judge(measure, s, u, t)
}
