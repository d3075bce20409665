package broker

import (
	"math"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

const (
	handleMax = 4095
	// incomingWindow is renewed at half, so a peer is never held up by it:
	// frames are handled as they are read, and TCP pushes back.
	incomingWindow = 5000
	outgoingWindow = math.MaxInt32
)

// session is one AMQP session. It answers on the peer's channel number and
// with the peer's link handles, so that each needs only one table.
type session struct {
	conn    *conn
	channel uint16
	links   map[uint32]*link
	ending  bool // we sent an end, and wait for the peer's

	nextIncomingID uint32
	sinceFlow      uint32 // transfers received since we last sent our window
	nextOutgoingID uint32
	peerWindow     uint32
	nextDeliveryID uint32
	unfinished     delivery // held up, part sent, by the peer's window
}

func (c *conn) begin(channel uint16, p wire.Performative) error {
	peer, err := p.Begin()
	if err != nil {
		return err
	}
	c.sessions[channel] = &session{
		conn:           c,
		channel:        channel,
		links:          map[uint32]*link{},
		nextIncomingID: peer.NextOutgoingID,
		peerWindow:     peer.IncomingWindow,
	}
	c.send(channel, wire.Begin{IncomingWindow: incomingWindow, OutgoingWindow: outgoingWindow, HandleMax: handleMax}.Encode(channel))
	return nil
}

func (s *session) send(body wire.Encoded) { s.conn.send(s.channel, body) }

// receive handles one frame. An error closes the whole connection.
func (s *session) receive(p wire.Performative) error {
	if p.Descriptor == wire.TypeEnd {
		s.end(nil)
		delete(s.conn.sessions, s.channel)
		return nil
	}
	if s.ending && p.Descriptor != wire.TypeBegin {
		return nil
	}
	switch p.Descriptor {
	case wire.TypeAttach:
		return s.onAttach(p)
	case wire.TypeFlow:
		return s.onFlow(p)
	case wire.TypeTransfer:
		return s.onTransfer(p)
	case wire.TypeDisposition:
		return s.onDisposition(p)
	case wire.TypeDetach:
		return s.onDetach(p)
	}
	return wire.Errorf(wire.IllegalState, "channel %d already has a session", s.channel)
}

func (s *session) end(cause *wire.Error) {
	if !s.ending {
		s.ending = true
		s.releaseLinks()
		s.send(wire.End(cause))
	}
}

func (s *session) releaseLinks() {
	for _, l := range s.links {
		l.release()
	}
	s.conn.links -= len(s.links)
	clear(s.links)
}

// link returns nil, having ended the session, for a handle that is not in use.
func (s *session) link(handle uint32) *link {
	l := s.links[handle]
	if l == nil {
		s.end(wire.Errorf(wire.UnattachedHandle, "handle %d has no link", handle))
	}
	return l
}

func (s *session) onFlow(p wire.Performative) error {
	flow, err := p.Flow()
	if err != nil {
		return err
	}
	wasShut := s.peerWindow == 0
	s.peerWindow = remaining(flow.IncomingWindow, s.nextOutgoingID-flow.NextIncomingID)
	if wasShut {
		for _, l := range s.links {
			l.wake()
		}
	}
	if !flow.HasHandle {
		if flow.Echo {
			s.sendFlow(wire.Flow{})
		}
	} else if l := s.link(flow.Handle); l != nil && !l.released {
		l.onFlow(flow)
	}
	return nil
}

// remaining is what is left of a grant once the transfers that the peer had
// not yet seen are counted against it. A peer may shrink a grant below those.
func remaining(granted, inFlight uint32) uint32 { return granted - min(granted, inFlight) }

// sendFlow adds the session's state to a link's, if any, and sends it.
func (s *session) sendFlow(flow wire.Flow) {
	flow.NextIncomingID, flow.IncomingWindow = s.nextIncomingID, incomingWindow
	flow.NextOutgoingID, flow.OutgoingWindow = s.nextOutgoingID, outgoingWindow
	s.sinceFlow = 0
	s.send(flow.Encode())
}

func (s *session) onTransfer(p wire.Performative) error {
	transfer, err := p.Transfer()
	if err != nil {
		return err
	}
	s.nextIncomingID++
	if s.sinceFlow++; s.sinceFlow >= incomingWindow/2 {
		s.sendFlow(wire.Flow{})
	}
	if l := s.link(transfer.Handle); l != nil && !l.released {
		return l.onTransfer(transfer, p.Payload)
	}
	return nil
}

// onDisposition settles for a receiver that waits for us to settle first.
// Outcomes mean nothing to a log, so no record of deliveries is kept.
func (s *session) onDisposition(p wire.Performative) error {
	d, err := p.Disposition()
	if err == nil && d.Receiver && !d.Settled {
		d.Receiver, d.Settled = false, true
		s.send(d.Encode())
	}
	return err
}

func (s *session) onDetach(p wire.Performative) error {
	detach, err := p.Detach()
	if err != nil {
		return err
	}
	if l := s.link(detach.Handle); l != nil {
		if !l.released {
			l.release()
			s.send(detach.Encode(nil))
		}
		delete(s.links, l.handle)
		s.conn.links--
	}
	return nil
}
