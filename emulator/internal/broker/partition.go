package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

// maxReceivers is how many receivers without an epoch one group may have on a partition.
const maxReceivers = 5

// partition is a log and the consumers attached to it.
type partition struct {
	id  string
	log *eventlog.Log

	mu        sync.Mutex
	consumers []*consumer
}

func (p *partition) append(contents []eventlog.Content) {
	p.log.Append(time.Now(), contents)
	p.each(func(c *consumer) { c.link.wake() })
}

// each visits the consumers under p.mu, and counts them.
func (p *partition) each(visit func(*consumer)) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.consumers {
		visit(c)
	}
	return len(p.consumers)
}

// admit applies the epoch rules. Within a group, the partition has either one
// consumer with an epoch or a few without. An epoch leaves with its consumer.
func (p *partition) admit(newcomer *consumer) *wire.Error {
	p.mu.Lock()
	defer p.mu.Unlock()
	rivals := 0
	for _, c := range p.consumers {
		if c.ConsumerGroup != newcomer.ConsumerGroup {
			continue
		}
		rivals++
		switch {
		case c.HasEpoch && !newcomer.HasEpoch:
			return wire.Errorf(wire.Stolen, "A receiver with epoch '%d' is attached, so a receiver without an epoch is not allowed.", c.Epoch)
		case c.HasEpoch && newcomer.Epoch < c.Epoch:
			return wire.Errorf(wire.Stolen, "A receiver with the higher epoch '%d' is attached, so one with epoch '%d' cannot be created.", c.Epoch, newcomer.Epoch)
		}
	}
	if newcomer.HasEpoch {
		cause := wire.Errorf(wire.Stolen, "New receiver '%s' with epoch '%d' was created, so this receiver is disconnected.", newcomer.Name, newcomer.Epoch)
		p.consumers = slices.DeleteFunc(p.consumers, func(c *consumer) bool {
			rival := c.ConsumerGroup == newcomer.ConsumerGroup
			if rival {
				c.link.evict(cause)
			}
			return rival
		})
	} else if rivals >= maxReceivers {
		return wire.Errorf(wire.ResourceLimitExceeded, "Exceeded the maximum number of allowed receivers per partition in a consumer group, which is %d.", maxReceivers)
	}
	p.consumers = append(p.consumers, newcomer)
	return nil
}

func (p *partition) remove(leaver *consumer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.consumers = slices.DeleteFunc(p.consumers, func(c *consumer) bool { return c == leaver })
}

func (p *partition) evictAll(cause *wire.Error) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	evicted := p.consumers
	p.consumers = nil
	for _, c := range evicted {
		c.link.evict(cause)
	}
	return len(evicted)
}
