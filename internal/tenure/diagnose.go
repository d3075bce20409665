package tenure

import (
	"errors"
	"fmt"
	"time"

	"github.com/ehbaton/baton/internal/broker"
)

// diagnose reports a link's failure and prepares the next attempt. It returns an
// error if the tenure should end with that.
func (l *linker) diagnose(end linkEnd) error {
	err := end.err
	if errors.Is(err, ErrClosed) {
		return err
	}
	reason, message, cutOff := "lost", "the link failed; reattaching", false
	switch {
	case errors.Is(err, broker.ErrStolen):
		l.requireCheck()
		if confirmErr := l.gate.checkOwnership(l.gate.live); confirmErr != nil {
			if l.gate.live.Err() == nil {
				l.noteTrouble("the link was taken, and the store cannot say by whom", confirmErr, true)
			}
			return nil
		}
		if end.link.OwnerLevel != l.fencingLevel() {
			// Yielding let in a reader that does not own the partition.
			l.update(func(h *health) { h.fenceUntil = time.Now().Add(l.Timings.Probe) })
			return nil
		}
		reason, message = "stolen", "an outside reader has the partition; backing off until it leaves"
		err = fmt.Errorf("this instance owns the partition, so the other reader is probably a tool or a second fleet on the same consumer group with another checkpoint container: %w", err)
	case errors.Is(err, errMute):
		reason, message = "mute", "the link went mute; reattaching"
	case errors.Is(err, broker.ErrOffsetRetired), errors.Is(err, broker.ErrPosition):
		reason, message = "position", "the position was refused; reattaching by sequence number"
		if err := l.abandonOffset(end); errors.Is(err, ErrClosed) {
			return err
		} else if err != nil {
			message = "the position was refused, and its sequence number could not be checked"
		}
	default:
		cutOff = true
	}
	l.Metrics.LinkRecovered(reason)
	l.noteTrouble(message, err, cutOff)
	return nil
}

// abandonOffset falls back from a refused offset to the sequence number, which
// names the same event unless a geo failover has used it again. A numeric offset
// on a hub that has become geo-replicated may fall back to the oldest event.
func (l *linker) abandonOffset(end linkEnd) error {
	const mendSource = "mend the position that the ResumeSource returns"
	hub, err := l.askHub(l.gate.live)
	if err == nil {
		err = l.checkWithinEnd(l.gate.live, end.link.Sequence)
	}
	p := l.buffer.positions()
	answered := p.received == p.start && p.start != p.fenced && l.Resume != nil
	if refusal, refused := errors.AsType[*CheckpointError](err); refused && answered {
		refusal.remedy = mendSource
	}
	refused := fmt.Sprintf("the event hub refuses offset %.40q", end.link.Offset)
	reused := l.refusal(ErrBadCheckpoint, refused+", and a forced geo failover may have given its sequence number to another event")
	if answered {
		reused.remedy = mendSource
	}
	retired := hub.GeoReplicated && errors.Is(end.err, broker.ErrOffsetRetired)
	switch {
	case err != nil:
		return err
	case end.link.Offset == "" || retired:
	case end.link.Sequence < 0:
		return l.refusal(ErrBadCheckpoint, refused+", and there is no sequence number")
	case hub.GeoReplicated || p.cutShort && p.cut == p.received:
		return reused
	case p.received.Replicated():
		if same, err := l.sameEvent(p); err != nil {
			return err
		} else if !same {
			return reused
		}
	}
	l.buffer.update(func(at *cursor) { at.bySequence = true })
	return nil
}

// sameEvent reports whether the last sequence number received surely still names the event
// that it did. One that took the number after a failover was enqueued later.
func (l *linker) sameEvent(p positions) (bool, error) {
	sequence := p.received.SequenceNumber
	switch {
	case p.end.After(sequence-1) == p.end.After(sequence):
		return true, nil // it has expired, so every retained event follows it
	case sequence == p.end.Last:
		return !p.end.LastEnqueued.After(p.newest), nil
	}
	event, err := l.peek(sequence-1, 1)
	return !event.Enqueued.IsZero() && !event.Enqueued.After(p.newest), err
}
