package processor

import (
	"sync/atomic"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/retry"
)

func defaultKey(event *broker.Event) string {
	if event.PartitionKey != nil && *event.PartitionKey != "" {
		return *event.PartitionKey
	}
	if key := broker.Text(event.SystemProperties["x-opt-kafka-key"]); key != "" {
		return key
	}
	return broker.Text(event.SystemProperties["iothub-connection-device-id"])
}

// keylessSample is how many events without a key are more than a few strays.
const keylessSample = 50

// keyWatch notices that no event has a key. Keys are asked for only with Concurrency.
type keyWatch struct {
	find    func(*broker.Event) string
	keyed   atomic.Bool
	keyless atomic.Int64
	sampled chan struct{}
}

func newKeyWatch(find func(*broker.Event) string) *keyWatch {
	return &keyWatch{find: find, sampled: make(chan struct{})}
}

func (w *keyWatch) key(event *broker.Event) string {
	key := w.find(event)
	switch {
	case w.keyed.Load():
	case key != "":
		w.keyed.Store(true)
	case w.keyless.Add(1) == keylessSample:
		close(w.sampled)
	}
	return key
}

// warnOfNoKeys leaves the other partitions time to bring an event with a key.
func (p *Processor) warnOfNoKeys(w *keyWatch) {
	select {
	case <-w.sampled:
		retry.Sleep(p.life, p.timings.Reminder())
	case <-p.life.Done():
	}
	if retry.Closed(w.sampled) && !w.keyed.Load() {
		p.log.Warn("Concurrency has no effect: no event so far has a key, so each waits for the one before it; send events with a partition key, or set ProcessOptions.Key")
	}
}
