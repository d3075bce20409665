package broker

import (
	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// batchFormat marks a message whose data sections each hold one event.
const batchFormat = 0x80013700

// producer is the sink of a link that sends events.
type producer struct {
	hub       *Hub
	link      *link
	partition *partition // nil where the hub chooses
}

func newProducer(l *link, h *Hub, a address) (sink, *wire.Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := &producer{hub: h, link: l}
	if a.partition != "" {
		var err *wire.Error
		if p.partition, err = h.partition(a.partition); err != nil {
			return nil, err
		}
	}
	h.producers[l] = struct{}{}
	return p, nil
}

func (p *producer) close() {
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	delete(p.hub.producers, p.link)
}

// accept stores all of a batch in one partition, or none of it.
func (p *producer) accept(format uint32, payload []byte) *wire.Error {
	if format != 0 && format != batchFormat {
		return wire.Errorf(wire.NotImplemented, "Message format %#x is not supported.", format)
	}
	message, err := wire.ParseMessage(payload)
	if err != nil {
		return asRejection(err)
	}
	key := message.Annotations.Lookup(annotationKey)
	var contents []eventlog.Content
	if format == batchFormat {
		contents, err = unpack(message, key)
	} else {
		contents = make([]eventlog.Content, 1)
		contents[0], err = contentOf(message, key)
	}
	if err != nil {
		return asRejection(err)
	}
	to := p.partition
	if to == nil {
		to = p.hub.route(key)
	}
	to.append(contents)
	return nil
}

func unpack(batch wire.Message, key wire.Value) ([]eventlog.Content, error) {
	var contents []eventlog.Content
	for section := range batch.Sections(wire.TypeData) {
		encoded, _ := section.Binary()
		message, err := wire.ParseMessage(encoded)
		if err != nil {
			return nil, err
		}
		content, err := contentOf(message, key)
		if err != nil {
			return nil, err
		}
		contents = append(contents, content)
	}
	if len(contents) == 0 {
		return nil, wire.Errorf(wire.ArgumentError, "The batch holds no event.")
	}
	return contents, nil
}

// route chooses the partition for a sender that names none.
func (h *Hub) route(key wire.Value) *partition {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if text, ok := key.Text(); ok {
		return h.partitions[partitionOfKey(text, len(h.partitions))]
	}
	return h.partitions[(h.roundRobin.Add(1)-1)%uint64(len(h.partitions))]
}
