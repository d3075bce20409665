package broker

import (
	"bytes"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// delivery is what remains to be sent of one message.
type delivery struct {
	link       *link
	id         uint32
	head, body []byte
}

// takeTurn queues frames for as long as the link has messages, credit, room in
// the session's window and some of its turn left. Whatever supplies more of
// the first three wakes the link again.
func (l *link) takeTurn() {
	s, c := l.session, l.session.conn
	if cause := l.eviction.Load(); cause != nil && !l.released {
		l.detach(cause)
	}
	if l.released || l.source == nil || l.muted.Load() {
		return
	}
	// One delivery at a time: not every client can take them interleaved.
	if s.unfinished.link != nil && !s.transmit(&s.unfinished) {
		return
	}
	s.unfinished = delivery{}
	for end := len(c.out) + turnSize; l.credit > 0; {
		if s.peerWindow == 0 {
			return
		}
		if len(c.out) >= end {
			l.wake()
			return
		}
		head, body, ok := l.source.next(c.head[:0])
		if !ok {
			break
		}
		c.head = head
		// A control that returned before this event was stored must hold it back.
		if l.muted.Load() || l.eviction.Load() != nil || !l.deliver(head, body) {
			return
		}
	}
	if l.drain {
		l.deliveryCount += l.credit
		l.credit, l.drain = 0, false
		l.sendFlow(true)
	}
}

// deliver starts a delivery, and reports whether all of it was queued.
func (l *link) deliver(head, body []byte) bool {
	if size := uint64(len(head) + len(body)); l.maxMessageSize != 0 && size > l.maxMessageSize {
		l.detach(wire.Errorf(wire.MessageSizeExceeded, "A message of %d bytes exceeds the receiver's limit of %d.", size, l.maxMessageSize))
		return false
	}
	s := l.session
	d := delivery{link: l, id: s.nextDeliveryID, head: head, body: body}
	s.nextDeliveryID++
	l.deliveryCount++
	l.credit--
	if s.transmit(&d) {
		return true
	}
	d.head = bytes.Clone(d.head) // it lies in the connection's scratch space
	s.unfinished = d
	return false
}

// transmit queues frames of d while the window allows, and reports whether it finished.
func (s *session) transmit(d *delivery) bool {
	room := s.conn.frameSize - wire.TransferOverhead
	for s.peerWindow > 0 {
		head := d.head[:min(len(d.head), room)]
		body := d.body[:min(len(d.body), room-len(head))]
		d.head, d.body = d.head[len(head):], d.body[len(body):]
		more := len(d.head)+len(d.body) > 0
		transfer := wire.Transfer{Handle: d.link.handle, DeliveryID: d.id, Settled: d.link.presettle, More: more}
		s.conn.out = wire.AppendTransfer(s.conn.out, s.channel, transfer, head, body)
		s.nextOutgoingID++
		s.peerWindow--
		if !more {
			return true
		}
	}
	return false
}
