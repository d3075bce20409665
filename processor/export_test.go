package processor

import (
	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
)

// NewWithBroker is New with the connection to Event Hubs replaced.
func NewWithBroker(b broker.Broker, store checkpointstore.Store, options *Options) (*Processor, error) {
	return newProcessor(broker.Target{Namespace: "ns.example", Name: "Events", ConsumerGroup: "$Default"}, b, store, options)
}
