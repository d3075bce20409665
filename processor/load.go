package processor

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/tenure"
)

// Balance says how a fleet shares partitions. The zero value shares them by count.
type Balance struct {
	// ByLoad evens out the rate at which events arrive, and not the number of
	// partitions. It takes effect only while every member sets it and no official
	// processor is present; until then the fleet shares by count, and warns of that.
	ByLoad bool
	// Capacity is how much load this instance can carry, compared with its peers, from
	// 0.001 to 1000. The default is 1.
	Capacity float64
	// Weight, if set, is what an event costs, where 1 is an ordinary one. A partition's
	// load is its rate times the mean weight of its recent events. It is called for each
	// event received, so it must be quick, and the same on every instance. A panic, or a
	// result that is negative or not finite, leaves the event out of the mean.
	Weight func(event *azeventhubs.ReceivedEventData) float64
}

// meter measures a partition's load from the probes of its end, so the load does not
// depend on who reads it or on a backlog.
//
// The load is the mean of the latest rates, which evens out producers that send in
// batches. The busiest few in a row are left out, so one burst counts for nothing,
// however large. When the rate shifts and stays so, the rates from before are forgotten.
type meter struct {
	rates  []float64 // the latest last; never changed in place
	load   float64
	end    tenure.End
	weight float64
}

// Counts of probes, which are 10 s apart by default.
const (
	meterMemory = 36
	burstProbes = 3
	shiftProbes = 7
)

// shift is the factor by which a load must change to be news.
const shift = 1.25

// newMeter starts from the load that the last owner measured.
func newMeter(load float64) meter {
	m := meter{load: load, weight: 1}
	if load > 0 {
		m.rates = slices.Repeat([]float64{load}, meterMemory/2)
	}
	return m
}

// observe takes the latest probe, unless that follows the last by less than gap.
func (m *meter) observe(end tenure.End, gap time.Duration, weights *scale) {
	elapsed := end.At.Sub(m.end.At)
	if elapsed < gap {
		return
	}
	if !m.end.At.IsZero() {
		m.weight = weights.mean(m.weight)
		m.add(m.weight * float64(max(0, end.Sequence-m.end.Sequence)) / elapsed.Seconds())
	}
	m.end = end
}

func (m *meter) add(rate float64) {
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

// shifted reports whether two loads differ by more than noise and an event a second.
func shifted(a, b float64) bool { return max(a, b) > shift*min(a, b)+1 }

// scale adds up the weights of a partition's events.
type scale struct {
	mu    sync.Mutex
	sum   float64
	count int
}

func (s *scale) weigh(events []*azeventhubs.ReceivedEventData, weight func(*azeventhubs.ReceivedEventData) float64) {
	for _, event := range events {
		s.add(event, weight)
	}
}

func (s *scale) add(event *azeventhubs.ReceivedEventData, weight func(*azeventhubs.ReceivedEventData) float64) {
	defer func() { _ = recover() }() // a bad weight must not stop a partition
	if w := weight(event); w >= 0 && !math.IsInf(w, 1) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sum, s.count = s.sum+w, s.count+1
	}
}

// mean returns the mean weight since the last call, or fallback if there was no event.
func (s *scale) mean(fallback float64) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count > 0 {
		fallback, s.sum, s.count = s.sum/float64(s.count), 0, 0
	}
	return fallback
}
