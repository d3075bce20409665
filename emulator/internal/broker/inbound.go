package broker

import "github.com/ehbaton/baton/emulator/internal/wire"

const (
	// maxMessageSize bounds an event or a batch, as in the Standard tier.
	maxMessageSize = 1 << 20
	// maxBuffered bounds conn.buffered.
	maxBuffered = 256 << 20
	// senderCredit is renewed at half, like the session's window.
	senderCredit = 1000
)

// assembly is a message of which some frames have arrived.
type assembly struct {
	started, settled bool
	id, format       uint32
	payload          []byte
}

func (l *link) resetAssembly() {
	l.session.conn.buffered -= len(l.incoming.payload)
	l.incoming = assembly{}
}

func (l *link) onTransfer(t wire.Transfer, payload []byte) error {
	in, c := &l.incoming, l.session.conn
	switch {
	case l.sink == nil:
		return wire.Errorf(wire.IllegalState, "a receiver sent a transfer on handle %d", l.handle)
	case !in.started && !t.HasDeliveryID:
		return wire.Errorf(wire.InvalidField, "the first transfer of a delivery has no delivery-id")
	case !in.started:
		*in = assembly{started: true, id: t.DeliveryID, format: t.Format}
		l.deliveryCount++
		l.credit--
	case t.HasDeliveryID && t.DeliveryID != in.id:
		return wire.Errorf(wire.InvalidField, "delivery %d began before delivery %d ended", t.DeliveryID, in.id)
	}
	in.settled = in.settled || t.Settled
	if cause := l.eviction.Load(); cause != nil {
		l.detach(cause)
		return nil
	}
	if len(in.payload)+len(payload) > maxMessageSize {
		l.detach(wire.Errorf(wire.MessageSizeExceeded, "The message exceeds the limit of %d bytes allowed on the link.", maxMessageSize))
		return nil
	}
	if c.buffered > maxBuffered {
		return wire.Errorf(wire.ResourceLimitExceeded, "more than %d bytes of unfinished messages and unread replies", maxBuffered)
	}
	if t.More || len(in.payload) > 0 {
		c.buffered += len(payload)
		in.payload = append(in.payload, payload...)
		payload = in.payload
	}
	if t.Aborted {
		l.endDelivery()
	} else if !t.More {
		l.onMessage(payload)
	}
	return nil
}

// onMessage takes a whole message, and answers it.
func (l *link) onMessage(payload []byte) {
	in, fault := &l.incoming, l.sendFault()
	var rejection *wire.Error
	if fault.Busy > 0 {
		rejection = serverBusy(fault.Busy)
	} else {
		rejection = l.sink.accept(in.format, payload)
	}
	switch {
	case fault.Detach:
		l.detach(wire.Errorf(wire.DetachForced, "The link was detached by the broker."))
		return
	case fault.LoseReply:
		l.session.conn.cut()
	case !in.settled:
		l.session.send(wire.Disposition{Receiver: true, First: in.id, Last: in.id, Settled: true, State: wire.Outcome(rejection)}.Encode())
	}
	l.endDelivery()
}

func (l *link) endDelivery() {
	l.resetAssembly()
	if l.credit <= senderCredit/2 {
		l.grantCredit()
	}
}

func (l *link) grantCredit() {
	l.credit = senderCredit
	l.sendFlow(false)
}
