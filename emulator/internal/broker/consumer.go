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
	booked        *eventlog.Event // the next to deliver, once the throttle's pause is over
	paused        atomic.Bool     // it gets nothing until resume fires
	resume        *time.Timer
}

func newConsumer(l *link, h *Hub, a address, peer wire.Attach) (source, *wire.Error) {
	c := &consumer{broker: h.broker, link: l, runtimeMetric: peer.DesiredCapabilities.Has(capabilityRuntimeMetric)}
	c.Partition, c.Connection = a.partition, l.session.conn.id
	c.Name, _ = peer.Properties.Lookup(propertyReceiverName).Text()
	var ok bool
	if c.ConsumerGroup, ok = h.group(a.group); !ok {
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
	if err := c.join(h); err != nil {
		return nil, err
	}
	return c, nil
}

// join holds the hub's lock throughout, so that the hub is not recreated in between.
func (c *consumer) join(h *Hub) (err *wire.Error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if err = settingOf(h.refusals, c.Partition); err != nil {
		return err
	}
	if c.partition, err = h.partition(c.Partition); err != nil {
		return err
	}
	if c.cursor, err = resolveFilter(c.Filter, c.partition.log, c.broker.geoReplicated.Load()); err != nil {
		return err
	}
	if err = c.partition.admit(c); err != nil {
		return err
	}
	c.pause(settingOf(h.warmUps, c.Partition))
	return nil
}

// pause holds events back for d, and reports whether that is any time at all.
func (c *consumer) pause(d time.Duration) bool {
	if d <= 0 {
		return false
	}
	c.paused.Store(true)
	c.resume = time.AfterFunc(d, func() {
		c.paused.Store(false)
		c.link.wake()
	})
	return true
}

func (c *consumer) close() {
	if c.resume != nil {
		c.resume.Stop()
	}
	c.partition.remove(c)
}

func (c *consumer) next(head []byte) (_, body []byte, ok bool) {
	if c.paused.Load() {
		return nil, nil, false
	}
	if event := c.booked; event != nil {
		c.booked = nil
		head, body = c.encode(head, *event)
		return head, body, true
	}
	event, ok := c.advance()
	if !ok {
		return nil, nil, false
	}
	head, body = c.encode(head, event)
	if t := &c.broker.throttle; t.bytesPerSecond > 0 && c.pause(t.book(time.Now(), len(head)+len(body))) {
		c.booked = new(event)
		return nil, nil, false
	}
	return head, body, true
}

func (c *consumer) encode(head []byte, event eventlog.Event) (_, body []byte) {
	geoReplicated := c.broker.geoReplicated.Load()
	head = append(head, event.Data[:event.HeaderEnd]...)
	if c.runtimeMetric {
		head = appendRuntimeMetric(head, c.partition.log.Bounds().Last, geoReplicated)
	}
	return appendAnnotations(head, event, geoReplicated), event.Data[event.AnnotationsEnd:]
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
