//go:build linux

package main

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

var errStoppedEarly = errors.New("the consumer stopped before its last event")

// reading is the state of a consumer process at one end of its timed events.
type reading struct {
	Events       int64
	Elapsed, CPU time.Duration
	PeakBytes    float64
	P50, P99     float64 // milliseconds from sending to the handler
}

// meter is the handler of a timed consumer. It keeps start-up out in the same way
// on every side: each partition waits at its first event until all have one, and
// the clock starts after the warm-up, which uses up what was buffered meanwhile.
type meter struct {
	spec
	created  time.Time
	stopped  <-chan struct{}
	arrived  atomic.Int64
	attached chan struct{} // closed when every partition has arrived
	handled  atomic.Int64
	// start and end each get one reading.
	start, end chan reading

	mu        sync.Mutex
	latencies sample
}

func newMeter(s spec, stopped <-chan struct{}) *meter {
	return &meter{
		spec: s, created: time.Now(), stopped: stopped,
		attached: make(chan struct{}), start: make(chan reading, 1), end: make(chan reading, 1),
	}
}

func (m *meter) handle(_ string, first *event, n int) {
	if m.Stamped && m.handled.Load() >= int64(m.WarmUp) {
		latency := time.Since(time.Unix(0, int64(binary.BigEndian.Uint64(first.Body))))
		m.mu.Lock()
		m.latencies = append(m.latencies, latency.Seconds()*1e3)
		m.mu.Unlock()
	}
	if first.SequenceNumber == 0 {
		if m.arrived.Add(1) == int64(m.Partitions) {
			close(m.attached)
		}
		select {
		case <-m.attached:
		case <-m.stopped:
		}
	}
	if m.Work > 0 {
		time.Sleep(m.Work * time.Duration(n))
	}

	total := m.handled.Add(int64(n))
	crosses := func(mark int) bool { return total >= int64(mark) && total-int64(n) < int64(mark) }
	if crosses(m.WarmUp) {
		m.start <- reading{Events: total, Elapsed: time.Since(m.created), CPU: cpuTime()}
	}
	if crosses(m.WarmUp + m.Timed) {
		m.end <- reading{Events: total, Elapsed: time.Since(m.created), CPU: cpuTime()}
	}
}

// report writes the two readings as they are taken, and profiles what is between.
func (m *meter) report(out io.Writer) (err error) {
	if err := m.relay(m.start, out); err != nil {
		return err
	}
	if m.Profile != "" {
		file, createErr := os.Create(m.Profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return m.relay(m.end, out)
}

func (m *meter) relay(from <-chan reading, out io.Writer) error {
	select {
	case <-m.stopped:
		return errStoppedEarly
	case r := <-from:
		r.PeakBytes = peakMemory()
		m.mu.Lock()
		if len(m.latencies) > 0 {
			r.P50, r.P99 = m.latencies.percentile(50), m.latencies.percentile(99)
		}
		m.mu.Unlock()
		return json.NewEncoder(out).Encode(r)
	}
}
