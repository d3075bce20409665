package tenure

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
)

// feed examines one link's events on their way into the buffer. It is the linker's,
// and runs on the link's goroutine.
type feed struct {
	*linker
	link broker.Link
	ctx  context.Context
	drop context.CancelCauseFunc

	// An event has come, and a new one has.
	begun, advanced bool
	// gapProbed is when the hub last showed that a gap was no expiry, and compacted says that it was a large one.
	gapProbed time.Time
	compacted bool
	anchored  bool // it has brought an event before the one in hand
}

// attached checks the hub before any event is taken. A hub that is replaced later detaches the link.
// The link counts as open only then, or the wait for the answer would look like its silence.
func (f *feed) attached() error {
	_, err := f.askHub(f.ctx)
	if err == nil {
		f.update(func(h *health) { h.noteOpen(time.Now()) })
	}
	return err
}

// accept is the link's broker.Sink.
func (f *feed) accept(events []broker.Message) (int64, bool) {
	following := f.buffer.fill(f.ctx, events, &f.advanced, func(event broker.Message) {
		if err := f.examine(event); err != nil {
			f.drop(err)
		}
	})
	return following, f.ctx.Err() == nil
}

// examine looks at an event that is a link's first, or does not follow the last.
// An error ends the link.
func (f *feed) examine(event broker.Message) error {
	if f.anchored, f.begun = f.begun, true; !f.anchored {
		f.proven.Store(true)
		if err := f.checkStart(event); err != nil {
			return err
		}
	}
	p := f.buffer.positions()
	switch expected, old := p.expected(), event.SequenceNumber <= p.received.SequenceNumber; {
	case old && f.advanced:
		return errReopen // only an attach by offset can tell a repeat from a number used again
	case old:
		return nil
	case expected >= 0 && event.SequenceNumber > expected:
		if err := f.explainGap(expected, event.SequenceNumber); err != nil {
			return err
		}
	}
	if !f.advanced {
		f.advanced = true
		f.noteDelivering(event.SequenceNumber)
	}
	return nil
}

func (f *feed) checkStart(first broker.Message) error {
	began, want := first.SequenceNumber-1, f.link.Sequence
	if first.Offset == f.link.Offset {
		began++ // a replay
	}
	var disagree bool
	err := f.check(func(h *health, at *cursor) (err error) {
		if f.ctx.Err() == nil {
			h.firstEvent = time.Now()
			disagree, err = at.checkStart(f.link, first.SequenceNumber, began)
		}
		return err
	})
	if disagree {
		f.report(fmt.Errorf("the position names sequence number %d, but its offset leads elsewhere; reading from %d", want, min(began, want)+1))
		f.Log.Warn("the checkpoint's offset and sequence number disagree, as after an edit or a forced geo failover; starting at the earlier",
			zap.Int64("sequence", want), zap.Int64("from", min(began, want)+1))
	}
	return err
}

// noteDelivering takes the link's first new event.
func (f *feed) noteDelivering(sequence int64) {
	var wasMute, troubled bool
	f.update(func(h *health) {
		wasMute, troubled = h.silence.reopens > 0 && sequence <= h.silence.awaited, h.trouble != nil
		h.silence, h.trouble = silence{}, nil
	})
	switch {
	case troubled:
		f.Log.Info("the link is delivering again")
	case wasMute:
		f.Metrics.LinkRecovered("mute")
		f.report(errMute)
		f.Log.Warn("the link had gone mute, and was reopened")
	}
}
