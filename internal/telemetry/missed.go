package telemetry

import "sync"

// heldCounts keeps a partition's count back until a collection has shown it as zero. Expired
// events are found within milliseconds of a start, and a series that first appears with a
// count has not increased, so no alert would fire.
type heldCounts struct {
	mu      sync.Mutex
	held    map[string]int64 // by partition
	shown   map[string]bool
	flushed bool
}

// Missed counts n events that expired unread.
func (i *Instruments) Missed(partition string, n int64) {
	h := &i.unshown
	h.mu.Lock()
	if !h.flushed {
		h.held[partition], n = h.held[partition]+n, 0
	}
	h.mu.Unlock()
	i.add(i.missed, n, "partition", partition)
}

// Collecting must be called as each collection begins.
func (i *Instruments) Collecting() { i.release(false) }

// Flush ends the holding back, so that an exporter's last collection has all counts.
func (i *Instruments) Flush() { i.release(true) }

func (i *Instruments) release(all bool) {
	h, due := &i.unshown, map[string]int64{}
	h.mu.Lock()
	h.flushed = h.flushed || all
	for partition, n := range h.held {
		if all || h.shown[partition] {
			due[partition] = n
			delete(h.held, partition)
		}
		h.shown[partition] = true
	}
	h.mu.Unlock()
	for partition, n := range due {
		i.add(i.missed, n, "partition", partition)
	}
}
