package loadbalancer

import (
	"math"
	"slices"
	"sync"
	"time"
)

// Meter measures a partition's load from samples of its end, so the load does not
// depend on who reads it or on a backlog. It is safe for concurrent use.
//
// The load is the mean of the latest rates, which evens out producers that send in
// batches. The busiest few in a row are left out, so one burst counts for nothing,
// however large. When the rate shifts and stays so, the rates from before are forgotten.
type Meter struct {
	gap time.Duration

	mu      sync.Mutex
	rates   []float64 // the latest last
	load    float64
	last    int64 // at the latest sample
	sampled time.Time
	// weight is the mean of the latest sample that had events, and sum and count make the next.
	weight, sum float64
	count       int
}

// Counts of samples, which are 10 s apart by default.
const (
	meterMemory = 36
	burstProbes = 3
	shiftProbes = 7
)

// shift is the factor by which a load must change to be news.
const shift = 1.25

// NewMeter starts from the load that the last owner measured. It takes samples about an interval apart.
func NewMeter(load float64, interval time.Duration) *Meter {
	m := &Meter{gap: interval - interval/10, load: load, weight: 1}
	if load > 0 {
		m.rates = slices.Repeat([]float64{load}, meterMemory/2)
	}
	return m
}

// Load returns the events that arrive in a second, times their mean weight.
func (m *Meter) Load() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.load
}

// Weigh takes what one event costs, where 1 is an ordinary one. It ignores a weight that
// is negative or not finite.
func (m *Meter) Weigh(weight float64) {
	if weight >= 0 && !math.IsInf(weight, 1) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sum, m.count = m.sum+weight, m.count+1
	}
}

// Sample takes the partition's last sequence number at a time, unless that is too soon after the last.
func (m *Meter) Sample(last int64, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	elapsed := at.Sub(m.sampled)
	if elapsed < m.gap {
		return
	}
	if !m.sampled.IsZero() {
		if m.count > 0 {
			m.weight, m.sum, m.count = m.sum/float64(m.count), 0, 0
		}
		m.add(m.weight * float64(max(0, last-m.last)) / elapsed.Seconds())
	}
	m.last, m.sampled = last, at
}

func (m *Meter) add(rate float64) {
	m.rates = slices.Concat(m.rates[max(0, len(m.rates)+1-meterMemory):], []float64{rate})
	if len(m.rates) < shiftProbes {
		return
	}
	// A lull is a shift only where lulls are rare, so it is compared with the median.
	latest, median := m.rates[len(m.rates)-shiftProbes:], slices.Sorted(slices.Values(m.rates))[len(m.rates)/2]
	if slices.Min(latest) > shift*m.load || shift*slices.Max(latest) < median {
		m.rates = latest[1:] // the shift came during the first
	}
	var total, burst float64
	for i, rate := range m.rates {
		run := 0.0
		for _, r := range m.rates[i:min(i+burstProbes, len(m.rates))] {
			run += r
		}
		total, burst = total+rate, max(burst, run)
	}
	// Hundredths keep the stored text short.
	m.load = math.Round(100*max(0, total-burst)/float64(len(m.rates)-burstProbes)) / 100
}

// Shifted reports whether two loads differ by more than noise and an event a second.
func Shifted(a, b float64) bool { return max(a, b) > shift*min(a, b)+1 }
