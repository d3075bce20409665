package broker

import (
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// SendFault is package emulator's type of that name.
type SendFault struct {
	Busy              time.Duration
	LoseReply, Detach bool
}

// InterceptSends has f choose the fault of each event or batch that is sent to the hub. Nil removes it.
func (h *Hub) InterceptSends(f func() SendFault) { h.sendFaults.Store(&f) }

// sendFault is the fault of the message that has just arrived on the link.
func (l *link) sendFault() SendFault {
	p, events := l.sink.(*producer)
	if !events {
		return SendFault{}
	}
	f := p.hub.sendFaults.Load()
	if f == nil || *f == nil {
		return SendFault{}
	}
	return (*f)()
}

// serverBusy asks for a wait in whole seconds, as the service does.
func serverBusy(wait time.Duration) *wire.Error {
	return wire.Errorf(wire.ServerBusy, "The event hub is throttled. Error code : 50002. Please wait %d seconds and try again.", (wait+time.Second-1)/time.Second)
}
