package broker

import (
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/emulator/internal/eventlog"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	propertyEpoch           = "com.microsoft:epoch"
	propertyReceiverName    = "com.microsoft:receiver-name"
	capabilityRuntimeMetric = "com.microsoft:enable-receiver-runtime-metric"
)

// Receiver describes a link that reads a partition.
type Receiver struct {
	ConsumerGroup, Partition string
	Name, Filter             string
	Epoch                    int64
	HasEpoch                 bool
	Connection               int64
}

// consumer is the source of a link that reads a partition.
type consumer struct {
	Receiver      // fixed at attach
	broker        *Broker
	link          *link
	partition     *partition
	cursor        start // moves on with each event
	runtimeMetric bool
	cold          atomic.Bool // it gets nothing until warmUp fires
	warmUp        *time.Timer
}

func newConsumer(l *link, a address, peer wire.Attach) (source, *wire.Error) {
	b := l.session.conn.broker
	c := &consumer{broker: b, link: l, runtimeMetric: peer.DesiredCapabilities.Has(capabilityRuntimeMetric)}
	c.Partition, c.Connection = a.partition, l.session.conn.id
	c.Name, _ = peer.Properties.Lookup(propertyReceiverName).Text()
	var ok bool
	if c.ConsumerGroup, ok = b.group(a.group); !ok {
		return nil, entityNotFound(a.path)
	}
	epoch := peer.Properties.Lookup(propertyEpoch)
	if c.Epoch, c.HasEpoch = epoch.Int(); !c.HasEpoch && !epoch.IsNull() {
		return nil, wire.Errorf(wire.ArgumentError, "The property %s must be a long.", propertyEpoch)
	}
	// The SDKs disagree on the filter's descriptor, so only its key counts.
	filter := peer.Source.Filters.Lookup(selectorKey)
	if c.Filter, ok = filter.Text(); !ok && !filter.IsNull() {
		return nil, wire.Errorf(wire.ArgumentError, "The filter %s must be a string.", selectorKey)
	}
	if err := c.join(); err != nil {
		return nil, err
	}
	return c, nil
}

// join holds the broker's lock throughout, so that the hub is not recreated in between.
func (c *consumer) join() (err *wire.Error) {
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	if c.partition, err = c.broker.partition(c.Partition); err != nil {
		return err
	}
	if c.cursor, err = resolveFilter(c.Filter, c.partition.log, c.broker.geoReplicated.Load()); err != nil {
		return err
	}
	if err = c.partition.admit(c); err != nil {
		return err
	}
	if d := c.broker.warmUp(c.Partition); d > 0 {
		c.cold.Store(true)
		c.warmUp = time.AfterFunc(d, func() {
			c.cold.Store(false)
			c.link.wake()
		})
	}
	return nil
}

func (c *consumer) close() {
	if c.warmUp != nil {
		c.warmUp.Stop()
	}
	c.partition.remove(c)
}

func (c *consumer) next(head []byte) (_, body []byte, ok bool) {
	if c.cold.Load() {
		return nil, nil, false
	}
	event, ok := c.advance()
	if !ok {
		return nil, nil, false
	}
	geoReplicated := c.broker.geoReplicated.Load()
	head = append(head, event.Data[:event.HeaderEnd]...)
	if c.runtimeMetric {
		head = appendRuntimeMetric(head, c.partition.log.Bounds().Last, geoReplicated)
	}
	return appendAnnotations(head, event, geoReplicated), event.Data[event.AnnotationsEnd:], true
}

// advance moves the cursor past the next event to deliver, if there is one.
func (c *consumer) advance() (eventlog.Event, bool) {
	log := c.partition.log
	for {
		event, ok := log.From(c.cursor.sequence)
		if !ok {
			return eventlog.Event{}, false
		}
		if c.cursor.wanted != nil && !c.cursor.wanted(event.Position) {
			c.cursor.sequence = log.Search(c.cursor.wanted)
			continue
		}
		c.cursor = start{sequence: event.Sequence + 1}
		if !event.Marker {
			return event, true
		}
	}
}
