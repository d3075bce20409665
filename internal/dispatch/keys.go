package dispatch

import (
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/internal/broker"
)

// DefaultKey is the partition key, or else the Kafka key, or else the IoT Hub device.
func DefaultKey(event *broker.Event) string {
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
	keyed   atomic.Bool
	keyless atomic.Int64
	warning atomic.Pointer[time.Timer]
}

// noteKey takes an event's key. After enough events with none, it leaves the other
// partitions some time to bring one, and then warns.
func (d *Dispatcher[P]) noteKey(key string) {
	switch w := &d.keys; {
	case w.keyed.Load():
	case key != "":
		w.keyed.Store(true)
	case w.keyless.Add(1) == keylessSample:
		w.warning.Store(time.AfterFunc(d.config.Timings.Reminder(), d.warnOfNoKeys))
	}
}

func (d *Dispatcher[P]) warnOfNoKeys() {
	if !d.keys.keyed.Load() {
		d.config.Log.Warn("Concurrency has no effect: no event so far has a key, so each waits for the one before it; send events with a partition key, or set ProcessOptions.Key")
	}
}
