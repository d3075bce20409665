package dispatch

import (
	"testing"

	"github.com/ehbaton/baton/internal/broker"
)

func TestTheDefaultKeyFallsBackToTheKafkaKeyAndThenTheDevice(t *testing.T) {
	const kafka, device = "x-opt-kafka-key", "iothub-connection-device-id"
	for _, c := range []struct {
		partitionKey *string
		annotations  map[string]any
		want         string
	}{
		{new("p"), map[string]any{kafka: []byte("k"), device: "d"}, "p"},
		{nil, map[string]any{kafka: []byte("\xff\x00"), device: "d"}, "\xff\x00"},
		{new(""), map[string]any{kafka: "k"}, "k"},
		{nil, map[string]any{kafka: nil, device: "d"}, "d"},
		{nil, map[string]any{kafka: 7}, ""},
		{nil, nil, ""},
	} {
		if got := DefaultKey(&broker.Event{PartitionKey: c.partitionKey, SystemProperties: c.annotations}); got != c.want {
			t.Errorf("the key of %v is %q, want %q", c.annotations, got, c.want)
		}
	}
}
