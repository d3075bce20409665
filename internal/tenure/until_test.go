package tenure

import (
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
)

// bufferAt returns a handler's buffer that starts after event 4.
func bufferAt(cutoff Cutoff) *buffer {
	e := &env{}
	e.Until = func() Cutoff { return cutoff }
	b := newBuffer(e, nil)
	start := records.Position{Offset: "0:4", SequenceNumber: 4}
	b.cursor.begin(start, records.Checkpoint{Position: start}, time.Time{})
	b.cursor.handler = &Handler{}
	return b
}

func TestNothingAtOrAfterTheCutoffIsDeliverable(t *testing.T) {
	t.Parallel()
	for _, cutoff := range []Cutoff{{Sequence: 7}, {Sequence: 10, Time: time.Unix(7, 0)}} {
		b := bufferAt(cutoff)
		for n := int64(5); n < 10; n++ {
			var m broker.Message
			m.SequenceNumber, m.Enqueued = n, time.Unix(n, 0)
			b.cursor.receive(m)
		}
		if count, err := b.deliverable(100, false); count != 2 || err != nil {
			t.Errorf("%+v: %d events are deliverable (%v); want 2", cutoff, count, err)
		}
	}
}

func TestATenureStopsOnlyOnceAllBeforeItsCutoffIsFinished(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cutoff Cutoff
		marked int64
		stops  bool
	}{
		"all finished":          {Cutoff{Sequence: 5}, 4, true},
		"an event in hand":      {Cutoff{Sequence: 5}, 3, false},
		"an event yet to come":  {Cutoff{Sequence: 6}, 4, false},
		"a doubtful checkpoint": {Cutoff{Sequence: 5, Doubted: "0:4"}, 4, false},
	} {
		b := bufferAt(c.cutoff)
		if b.cursor.marked.SequenceNumber = c.marked; b.atCutoff() != c.stops {
			t.Errorf("%s: stops is %t", name, !c.stops)
		}
	}
}
