package tenure

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
)

// A client finishes events with Mark, Ack and Save, which check that it was given them.
// A handler's worker finishes them by number, since the handler may have changed them.

var errOutOfOrder = errors.New("MarkProcessed went back to an event that was never marked, so the application finishes events out of order: " +
	"call Ack for each event instead. Each mark now finishes only its own event, and the checkpoint stays before the first that has none")

// Mark says that event and all before it are done with. A mark that goes back shows that this is
// not so, and from then on a mark is an [Tenure.Ack].
func (t *Tenure) Mark(event *broker.Event) {
	b := t.buffer
	b.mu.Lock()
	c := &b.cursor
	wentBack := !c.marksEach && event != nil && event.SequenceNumber < c.marked.SequenceNumber && c.ledger.skips(event)
	if wentBack || !c.marksEach && t.env.marksEach.Load() {
		c.distrustMarks()
	}
	m, err := b.markOf(event)
	switch {
	case err != nil || m.SequenceNumber <= c.marked.SequenceNumber:
	case !c.marksEach:
		b.settle(c.ledger.skipTo(m, c.mark()))
	default:
		// An application that has filled in all that it passed over marks every event. Its
		// other tenures need not each learn that by passing an unfinished one.
		if b.finishOne(m.SequenceNumber); c.takenBack > 0 && c.marked.SequenceNumber >= c.takenBack {
			t.env.marksEach.Store(true)
		}
	}
	b.mu.Unlock()
	if wentBack {
		t.env.report(errOutOfOrder)
		t.env.Log.Error(errOutOfOrder.Error(), zap.Int64("sequence", event.SequenceNumber))
	}
	t.warnIfIgnored("a mark was ignored", err)
}

// Ack says that event alone is done with.
func (t *Tenure) Ack(event *broker.Event) {
	b := t.buffer
	b.mu.Lock()
	m, err := b.markOf(event)
	if err == nil {
		if c := &b.cursor; !c.ledger.oneByOne {
			t.env.acks.Store(true)
			c.ledger.takeOneByOne(c.mark())
			m, err = b.markOf(event) // its entry may only now be back
		}
	}
	if err == nil {
		b.finishOne(m.SequenceNumber)
	}
	b.mu.Unlock()
	t.warnIfIgnored("an acknowledgement was ignored", err)
}

func (t *Tenure) warnIfIgnored(message string, err error) {
	if err != nil && t.gate.work.Err() == nil {
		t.env.Log.Warn(message, zap.Error(err))
	}
}

// Save writes a checkpoint at event, and marks it only if that succeeds.
func (t *Tenure) Save(ctx context.Context, event *broker.Event) error {
	b := t.buffer
	b.mu.Lock()
	m, err := b.markOf(event)
	// Racing checkpoints of whole batches look the same, and are sound, so nothing is taken back.
	wentBack := err == nil && m.SequenceNumber < b.cursor.askedToSave && m.SequenceNumber > b.cursor.start.SequenceNumber
	b.cursor.askedToSave = max(b.cursor.askedToSave, m.SequenceNumber)
	if c := &b.cursor; err == nil && c.marksEach && m.SequenceNumber > c.marked.SequenceNumber && m.SequenceNumber > c.ledger.open.items()[0].SequenceNumber {
		err = fmt.Errorf("event %d is unfinished: %w", c.ledger.open.items()[0].SequenceNumber, errOutOfOrder)
	}
	b.mu.Unlock()
	if err != nil {
		return b.notSaved(err)
	}
	if wentBack {
		t.env.Spacing.Warn(t.env.Log, t.env.Partition, "UpdateCheckpoint was called for an earlier event than before. It saves an event and all before it, "+
			"so if events finish out of order, a crash or a deploy loses some: call Ack for each event instead", zap.Int64("sequence", m.SequenceNumber))
	}
	if err := t.checkpointer.reach(ctx, goal{sequence: m.SequenceNumber, mark: m}); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.SequenceNumber > b.cursor.marked.SequenceNumber {
		b.settle(b.cursor.ledger.finishThrough(m))
	}
	return nil
}

// Finish says that one event which a handler was given is done with.
func (t *Tenure) Finish(sequence int64) {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gate.work.Err() == nil {
		b.finishOne(sequence)
	}
}

// FinishThrough says that such an event and all before it are done with.
func (t *Tenure) FinishThrough(sequence int64) {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cursor.flushing, b.cursor.rewound = false, false; b.gate.work.Err() == nil {
		m := noMark
		m.SequenceNumber = sequence
		b.settle(b.cursor.ledger.finishThrough(m))
	}
}

// AwaitRoom waits until at least so many more events fit in the handler's window, or delivery
// stops. It returns how many to ask for. One goroutine at a time may call it.
func (t *Tenure) AwaitRoom(least int) int {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.cursor.room() < least && b.gate.live.Err() == nil {
		b.wanted = least
		b.mu.Unlock()
		select {
		case <-b.roomy:
		case <-b.gate.live.Done():
		}
		b.mu.Lock()
	}
	b.wanted = 0
	return max(b.cursor.room(), 1)
}

// Written says that a sink has an event and all before it. They are not finished, but no longer
// count against the memory budget, since the hub can give them again.
func (t *Tenure) Written(sequence int64) {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cursor.written = max(b.cursor.written, sequence)
	b.cursor.events.finish(sequence)
	b.wakeLink()
}

// Size returns how many bytes an event that a handler was given had when it arrived.
func (t *Tenure) Size(sequence int64) int64 {
	b := t.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(len(b.cursor.events.inHand(sequence).Bytes))
}

// Flushing says that what a sink has is about to be finished or rewound. Until then it may rightly wait.
func (t *Tenure) Flushing() { t.buffer.update(func(c *cursor) { c.flushing = true }) }

// SaveSoon has the mark saved without waiting for the timer.
func (t *Tenure) SaveSoon() { t.linker.saveNow.Raise() }

// Rewind has the events after the mark delivered again, from the hub.
func (t *Tenure) Rewind() { _ = t.buffer.check((*cursor).rewind) }

// markOf returns the mark at a client's event, or says why it may not be finished. The caller holds the lock.
func (b *buffer) markOf(event *broker.Event) (mark, error) {
	switch {
	case event == nil:
		return noMark, ErrNotDelivered
	case event.SequenceNumber <= b.cursor.marked.SequenceNumber:
		return mark{Position: positionOf(event)}, nil
	case b.gate.work.Err() != nil:
		return noMark, context.Cause(b.gate.work)
	}
	m, delivered := b.cursor.ledger.find(event)
	if !delivered {
		return noMark, fmt.Errorf("sequence number %d: %w", event.SequenceNumber, ErrNotDelivered)
	}
	return m, nil
}

func (b *buffer) finishOne(sequence int64) {
	b.cursor.events.release(sequence)
	b.settle(b.cursor.ledger.finish(sequence))
}

// settle takes the ledger's new mark, and wakes whoever waits for that. The caller holds the lock.
func (b *buffer) settle(m mark) {
	if c := &b.cursor; len(c.ledger.open.items()) == 0 && m.SequenceNumber < c.delivered.SequenceNumber {
		m = mark{Position: c.delivered} // it has since moved past events that expired
	}
	raised := b.cursor.raise(m)
	if raised {
		b.cursor.events.finish(m.SequenceNumber)
	}
	if b.wakeLink(); b.receivers > 0 && b.cursor.buffered() > 0 {
		b.arrived.Raise() // they may have waited for events to finish
	}
	if b.wanted > 0 && b.cursor.room() >= b.wanted {
		b.roomy.Raise()
	}
	if raised && b.gate.live.Err() != nil {
		b.finished.Raise()
	}
}
