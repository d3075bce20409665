package emulator

import (
	"fmt"

	"github.com/Azure/go-amqp"
)

// Event is an event for [Hub.AppendEvents]. The values in its maps may have
// any type that the Go SDK can send.
type Event struct {
	Body []byte
	// Key is the partition key. Default: none.
	Key string
	// Properties are the application's properties.
	Properties map[string]any
	// Annotations reach a receiver as system properties. A Kafka producer's key is
	// []byte under "x-opt-kafka-key", and an IoT Hub device's id is a string under
	// "iothub-connection-device-id".
	Annotations map[string]any
}

// AppendEvents stores events in a partition, without a client. For partition "",
// each goes where the hub would put it: by its key, or else to the partitions in
// turn. It copies the events, and stores all of them or none.
func (h *Hub) AppendEvents(partition string, events ...Event) error {
	messages := make([][]byte, len(events))
	for i, event := range events {
		m := amqp.Message{Data: [][]byte{event.Body}, ApplicationProperties: event.Properties, Annotations: amqp.Annotations{}}
		for name, value := range event.Annotations {
			m.Annotations[name] = value
		}
		if event.Key != "" {
			m.Annotations["x-opt-partition-key"] = event.Key
		}
		var err error
		if messages[i], err = m.MarshalBinary(); err != nil {
			return fmt.Errorf("emulator: encoding event %d: %w", i, err)
		}
	}
	return h.AppendEncoded(partition, messages...)
}

// AppendEncoded is AppendEvents for events that are already AMQP messages: each is
// its sections, one after another. Any well-formed message of up to 1 MiB is stored,
// whatever its values. As with a client's, the hub drops the delivery annotations and
// adds the position to the message annotations. The rest is delivered byte for byte.
func (h *Hub) AppendEncoded(partition string, messages ...[]byte) error {
	return h.hub.AppendMessages(partition, messages)
}
