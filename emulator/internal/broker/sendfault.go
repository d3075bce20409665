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

// InterceptSends has f choose the fault of each event or batch that is sent. Nil removes it.
func (b *Broker) InterceptSends(f func() SendFault) { b.sendFaults.Store(&f) }

// sendFault is the fault of the message that has just arrived on the link.
func (l *link) sendFault() SendFault {
	f := l.session.conn.broker.sendFaults.Load()
	if _, events := l.sink.(*producer); !events || f == nil || *f == nil {
		return SendFault{}
	}
	return (*f)()
}

// serverBusy asks for a wait in whole seconds, as the service does.
func serverBusy(wait time.Duration) *wire.Error {
	return wire.Errorf(wire.ServerBusy, "The event hub is throttled. Error code : 50002. Please wait %d seconds and try again.", (wait+time.Second-1)/time.Second)
}
