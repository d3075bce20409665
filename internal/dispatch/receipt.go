package dispatch

import (
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/tenure"
)

// receipt is where an event stood when it was delivered. The event itself is the
// application's to change, and a mark that went by it could be refused.
type receipt struct {
	sequence int64
	offset   string
	enqueued *time.Time
}

func receiptOf(event *broker.Event) receipt {
	return receipt{event.SequenceNumber, event.Offset, event.EnqueuedTime}
}

// marker marks by receipts, one at a time.
type marker struct{ standIn broker.Event }

func (m *marker) mark(t *tenure.Tenure, r receipt) {
	m.standIn.SequenceNumber, m.standIn.Offset, m.standIn.EnqueuedTime = r.sequence, r.offset, r.enqueued
	t.Mark(&m.standIn)
}
