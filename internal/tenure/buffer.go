package tenure

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// buffer carries events from one link at a time to the application, and takes its
// marks. It asks the gate under its lock, so whoever shuts the gate and then calls
// the buffer sees every delivery and mark that there will be.
type buffer struct {
	*env
	gate     *gate
	arrived  retry.Signal // it has events
	drained  retry.Signal // it has room
	roomy    retry.Signal // the window has the room that is wanted
	finished retry.Signal // the mark has moved since delivery stopped

	mu        sync.Mutex
	cursor    cursor
	drop      context.CancelCauseFunc // of the latest link
	receivers int                     // blocked in deliver
	wanted    int                     // the room that AwaitRoom waits for
}

func newBuffer(e *env, g *gate) *buffer {
	b := &buffer{env: e, gate: g, arrived: retry.NewSignal(), drained: retry.NewSignal(), roomy: retry.NewSignal(), finished: retry.NewSignal(), drop: func(error) {}}
	b.cursor.end.Last, b.cursor.written, b.cursor.ledger.saved = -1, -1, -1
	b.cursor.restart(records.Beginning)
	return b
}

// positions returns a copy for the other parts to judge by.
func (b *buffer) positions() positions {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cursor.positions
}

// update takes a step of the cursor.
func (b *buffer) update(step func(*cursor)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	step(&b.cursor)
}

// check takes a step that may give a reason for a new link. The old one is then
// dropped before it can add to the cursor. An ErrClosed is left to the caller.
func (b *buffer) check(step func(*cursor) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := step(&b.cursor)
	if err != nil && !errors.Is(err, ErrClosed) {
		b.drop(err)
	}
	return err
}

// admit makes way for a link if the gate is open, and says where it starts.
func (b *buffer) admit(drop context.CancelCauseFunc) (broker.Link, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop = drop
	return b.cursor.link(), b.gate.ask(b.gate.live) == open
}

// recall takes back the link and the events that are not yet delivered.
func (b *buffer) recall() { _ = b.check((*cursor).discard) }

// fill adds a link's events, and shows examine, outside the lock, each that does not
// follow the last, and all while trusted is unset. It returns how many more events are
// known to wait.
func (b *buffer) fill(link context.Context, events []broker.Message, trusted *bool, examine func(broker.Message)) int64 {
	at := &b.cursor
	b.mu.Lock()
	defer b.mu.Unlock()
	// Checked under the lock: a link that has been dropped must not touch the cursor.
	dropped := link.Err() != nil
	for _, event := range events {
		if !dropped && (!*trusted || event.SequenceNumber != at.received.SequenceNumber+1) {
			b.mu.Unlock()
			examine(event)
			b.mu.Lock()
			dropped = link.Err() != nil
		}
		if dropped {
			break
		}
		at.receive(event)
	}
	if b.receivers > 0 {
		b.arrived.Raise()
	}
	return at.end.After(at.received.SequenceNumber)
}

func (b *buffer) deliver(ctx context.Context, maxEvents int, filling bool) ([]*broker.Event, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cursor.handler == nil && ctx.Err() == nil {
		// Such an application may never mark, so coming back for more counts as finishing.
		b.cursor.events.finish(b.cursor.delivered.SequenceNumber)
		b.wakeLink()
	}
	for {
		if b.gate.live.Err() != nil || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(b.gate.live), ctx.Err())
		}
		count := maxEvents
		if b.Until != nil {
			var err error
			if count, err = b.deliverable(maxEvents, filling); err != nil {
				return nil, err
			}
		}
		var resumed <-chan struct{}
		if count > 0 && b.cursor.buffered() > 0 && !b.overfull() {
			switch b.gate.ask(b.gate.live) {
			case open:
				return b.take(count), nil
			case paused:
				_, resumed = b.Lease.Term()
			case shut, unconfirmed: // the buffer is about to be emptied
			}
		} else if filling && (b.overfull() || b.cursor.backedUp && b.room() == 0) {
			return nil, ErrFull
		}
		b.receivers++
		b.mu.Unlock()
		select {
		case <-b.arrived:
		case <-resumed:
		case <-b.gate.live.Done():
		case <-ctx.Done():
		}
		b.mu.Lock()
		b.receivers--
		if b.receivers > 0 && ctx.Err() != nil {
			b.arrived.Raise() // in case this call took the signal meant for them
		}
	}
}

func (b *buffer) take(maxEvents int) []*broker.Event {
	events := b.cursor.deliver(maxEvents, b.Budget.Share())
	b.wakeLink()
	if b.cursor.buffered() > 0 && b.receivers > 0 {
		b.arrived.Raise()
	}
	return events
}

// Attend says that a handler reads the tenure, so the stop path waits for its Close and
// not for its marks. It reports false if delivery has already stopped.
func (t *Tenure) Attend(handler Handler) bool {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gate.live.Err() == nil {
		b.cursor.handler, b.cursor.ledger.oneByOne = &handler, !handler.Flushes
	}
	return b.cursor.handler != nil
}
