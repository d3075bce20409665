package sender

import (
	"encoding/binary"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
)

// route is what the events of a batch share. The hub gives them all the batch's key.
type route struct {
	key       string
	keyed     bool
	partition string // "" leaves it to the hub
}

func (o Options) route(e event) route {
	var r route
	switch {
	case o.Key != nil:
		r.key, r.keyed = *o.Key, true
	case e.Key != nil:
		r.key, r.keyed = *e.Key, true
	}
	switch {
	case o.Partition != nil:
		r.partition = *o.Partition
	case !r.keyed && e.SourceKey != nil:
		// The hub does not route by such a key, and its events must stay together.
		r.partition = o.Partitions[kafkaHash(e.SourceKey)%uint32(len(o.Partitions))]
	}
	return r
}

// inOneOrder reports whether all events meet in one partition, where each must keep its place.
func (o Options) inOneOrder() bool { return o.Partition != nil || len(o.Partitions) == 1 }

func (r route) batchOptions() *azeventhubs.EventDataBatchOptions {
	switch {
	case r.partition != "":
		return &azeventhubs.EventDataBatchOptions{PartitionID: &r.partition}
	case r.keyed:
		return &azeventhubs.EventDataBatchOptions{PartitionKey: &r.key}
	}
	return &azeventhubs.EventDataBatchOptions{}
}

// add puts an event in a batch for r.
func (r route) add(batch *azeventhubs.EventDataBatch, e event) error {
	// The SDK's batch takes a partition or a key, so here the event carries its own.
	if r.keyed && r.partition != "" {
		e.Message.MessageAnnotations["x-opt-partition-key"] = r.key
	}
	return batch.AddAMQPAnnotatedMessage(e.Message, nil)
}

// kafkaHash is MurmurHash2 as Kafka's Java producer applies it to a key, so that an
// event joins those that such a producer sends.
func kafkaHash(key []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32(key) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	h = (h ^ h>>13) * m
	return (h ^ h>>15) &^ (1 << 31)
}
