package broker

import "github.com/ehbaton/baton/emulator/internal/wire"

// maxLinks bounds the links of one connection.
const maxLinks = 16384

func (s *session) onAttach(p wire.Performative) error {
	peer, err := p.Attach()
	switch {
	case err != nil:
		return err
	case peer.Handle > handleMax:
		return wire.Errorf(wire.FramingError, "handle %d exceeds the limit of %d", peer.Handle, handleMax)
	case s.links[peer.Handle] != nil:
		return wire.Errorf(wire.HandleInUse, "handle %d already has a link", peer.Handle)
	case s.conn.links >= maxLinks:
		return wire.Errorf(wire.ResourceLimitExceeded, "a connection may have %d links", maxLinks)
	}
	l := &link{session: s, handle: peer.Handle}
	s.links[l.handle] = l
	s.conn.links++

	reply := peer
	reply.Receiver, reply.InitialDeliveryCount, reply.MaxMessageSize = !peer.Receiver, 0, 0
	var refusal *wire.Error
	if peer.Receiver {
		l.presettle, l.maxMessageSize = peer.SendMode != wire.SendUnsettled, peer.MaxMessageSize
		l.source, refusal = l.openSource(peer)
	} else {
		l.deliveryCount, reply.MaxMessageSize = peer.InitialDeliveryCount, maxMessageSize
		l.sink, refusal = l.openSink(peer)
	}
	if refusal != nil {
		// An attach without termini says that a detach with the reason follows.
		reply.Source, reply.Target = wire.Terminus{}, wire.Terminus{}
		s.send(reply.Encode())
		l.detach(refusal)
		return nil
	}
	s.send(reply.Encode())
	if l.sink != nil {
		l.grantCredit()
	}
	return nil
}

func (l *link) openSource(peer wire.Attach) (source, *wire.Error) {
	a := parseAddress(peer.Source.Address)
	if a.isNode() {
		if err := l.takeCBSPlace(a, &l.session.conn.cbsReplies); err != nil {
			return nil, err
		}
		return newReplyQueue(l, a.kind, peer), nil
	}
	h, err := l.authorize(Listen, a, kindConsumer)
	if err != nil {
		return nil, err
	}
	return newConsumer(l, h, a, peer)
}

func (l *link) openSink(peer wire.Attach) (sink, *wire.Error) {
	a := parseAddress(peer.Target.Address)
	if a.isNode() {
		if err := l.takeCBSPlace(a, &l.session.conn.cbsRequests); err != nil {
			return nil, err
		}
		return &node{session: l.session, kind: a.kind}, nil
	}
	h, err := l.authorize(Send, a, kindProducer)
	if err != nil {
		return nil, err
	}
	return newProducer(l, h, a)
}
