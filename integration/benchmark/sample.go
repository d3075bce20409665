//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// never is the time of something that did not happen before its deadline.
var never = math.Inf(1)

// sample holds one value for each run.
type sample []float64

// median needs at least one value.
func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the lowest value that at least p percent of them do not exceed.
func (s sample) percentile(p int) float64 {
	sorted := slices.Sorted(slices.Values(s))
	return sorted[(p*len(s)+99)/100-1]
}

// over divides run by run, so that a drift of the machine's speed cancels.
func (s sample) over(base sample) sample {
	return s.combine(base, func(a, b float64) float64 { return a / b })
}

// minus subtracts run by run.
func (s sample) minus(base sample) sample {
	return s.combine(base, func(a, b float64) float64 { return a - b })
}

// combine stops at the end of the shorter sample, which has lost a run to a failure.
func (s sample) combine(other sample, f func(a, b float64) float64) sample {
	combined := make(sample, min(len(s), len(other)))
	for i := range combined {
		combined[i] = f(s[i], other[i])
	}
	return combined
}

// sampleOf takes one value from each run.
func sampleOf[Run any](runs []Run, value func(Run) float64) sample {
	s := make(sample, len(runs))
	for i, run := range runs {
		s[i] = value(run)
	}
	return s
}

// unit says how values are printed.
type unit struct {
	decimals int // -1 for as many as needed
	suffix   string
}

var (
	count        = unit{-1, ""}
	whole        = unit{0, ""}
	decimal      = unit{2, ""}
	ratio        = unit{3, ""}
	percent      = unit{0, "%"}
	seconds      = unit{2, " s"}
	milliseconds = unit{2, " ms"}
	microseconds = unit{2, " µs"}
	kilobytes    = unit{0, " kB"}
	megabytes    = unit{1, " MB"}
)

func (u unit) number(v float64) string {
	if v == never {
		return "never"
	}
	return strconv.FormatFloat(v, 'f', u.decimals, 64)
}

func (u unit) format(v float64) string {
	if v == never {
		return u.number(v)
	}
	return u.number(v) + u.suffix
}

// format gives the median, and the spread if there is any.
func (s sample) format(u unit) string {
	if len(s) == 0 {
		return "-"
	}
	low, high := u.number(slices.Min(s)), u.number(slices.Max(s))
	if low == high {
		return u.format(s.median())
	}
	return fmt.Sprintf("%s (%s to %s)", u.format(s.median()), low, high)
}
