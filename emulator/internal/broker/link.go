package broker

import (
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/emulator/internal/wire"
)

// source supplies the messages of a link on which the broker sends.
type source interface {
	// next returns the next message in two parts, if there is one. The first
	// is appended to head; the second is never modified afterwards.
	next(head []byte) (_, body []byte, ok bool)
	close()
}

// sink takes the messages of a link on which the broker receives.
type sink interface {
	// accept takes a message, which is valid only during the call, or rejects it.
	accept(format uint32, message []byte) *wire.Error
	close()
}

// link is one AMQP link. Once attached it has a source or a sink.
type link struct {
	session *session
	handle  uint32
	source  source
	sink    sink

	released       bool // it is finished, though the peer may not know yet
	deliveryCount  uint32
	credit         uint32
	drain          bool
	presettle      bool
	maxMessageSize uint64 // the peer's; zero for no limit
	incoming       assembly
	expiry         *time.Timer // of the right that it was attached with

	// These are set without conn.mu.
	queued   atomic.Bool
	muted    atomic.Bool
	eviction atomic.Pointer[wire.Error]
}

// evict has the link's own connection detach it. It is safe from any goroutine.
func (l *link) evict(cause *wire.Error) {
	l.eviction.CompareAndSwap(nil, cause)
	l.wake()
}

// detach closes the link from our side. Its handle stays in use until the peer answers.
func (l *link) detach(cause *wire.Error) {
	l.release()
	l.session.send(wire.Detach{Handle: l.handle, Closed: true}.Encode(cause))
}

func (l *link) release() {
	if l.released {
		return
	}
	l.released = true
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.resetAssembly()
	if l.session.unfinished.link == l {
		l.session.unfinished = delivery{}
	}
	if l.source != nil {
		l.source.close()
	}
	if l.sink != nil {
		l.sink.close()
	}
}

func (l *link) onFlow(flow wire.Flow) {
	if l.source != nil {
		if flow.HasCredit {
			l.credit = remaining(flow.Credit, l.deliveryCount-flow.DeliveryCount)
		}
		l.drain = flow.Drain
		l.wake()
	}
	if flow.Echo && !l.muted.Load() {
		l.sendFlow(false)
	}
}

func (l *link) sendFlow(drained bool) {
	l.session.sendFlow(wire.Flow{HasHandle: true, Handle: l.handle, DeliveryCount: l.deliveryCount, Credit: l.credit, Drain: drained})
}
