package tenure

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
)

// watch looks for what changes with no error on the link: the partition's end, the
// hub, and the owner level that the group needs.
func (l *linker) watch() {
	// Spread over a round of all the hub's partitions, the probes of a whole fleet
	// keep to one instance's pace.
	hub, _ := l.Broker.Known()
	next := time.Now().Add(rand.N(hub.ProbeRound() + 1))
	for retry.Sleep(l.gate.live, min(linkQuiet(l.Timings), time.Until(next))) {
		hub, _ = l.Broker.Known()
		err := l.followHub(hub, false)
		_ = l.check(l.checkLink)
		if err == nil && !time.Now().Before(next) {
			if l.Lease.Valid() {
				err = l.checkEnd()
			}
			next = time.Now().Add(max(l.Timings.Probe, hub.ProbeRound()))
		}
		if err != nil {
			l.gate.endFor(err)
			return
		}
	}
}

// checkLink drops a link that has been silent for too long, or has the wrong owner level,
// and a buffer that has outgrown the tenure's share.
func (l *linker) checkLink(h *health, at *cursor) error {
	if at.events.Outgrown(l.limits(at), at.buffered()) {
		return at.discard()
	}
	drop := h.checkSilence(&at.positions, l.Timings, l.Broker.LongestWait(), time.Now())
	if drop == nil && h.level != l.ownerLevel(h) {
		return errReopen
	}
	return drop
}

// checkEnd probes the partition and compares its end with what was received. An
// error ends the tenure.
func (l *linker) checkEnd() error {
	received := l.buffer.positions().received // from before the probe, so it cannot be newer than the end
	end, err := l.probe(l.gate.live)
	if err != nil {
		l.noteFailedProbe(err)
		return nil
	}
	var lowered bool
	err = l.check(func(h *health, at *cursor) (cut error) {
		h.noteProbe(at.positions, time.Now())
		astray := at.checkOffset(end)
		lowered, cut = at.checkCut(received, end, h.openFor(linkQuiet(l.Timings), time.Now()))
		return cmp.Or(cut, astray)
	})
	if errors.Is(err, errRewound) {
		return err
	}
	if lowered {
		l.Log.Warn("the partition ends before its checkpoint, as after a forced geo failover; going on from its end",
			zap.Int64("sequence", received.SequenceNumber), zap.Int64("from", end.Last+1))
	}
	return l.passToEnd(end)
}

// noteFailedProbe reports probes that keep failing.
func (l *linker) noteFailedProbe(err error) {
	persistent := false
	_ = l.check(func(h *health, at *cursor) (drop error) {
		persistent, drop = h.noteFailedProbe(at.positions, l.Timings, time.Now())
		return drop
	})
	if persistent && l.gate.live.Err() == nil {
		l.report(err)
		l.warn("cannot read the partition's end, so its lag is unknown", err)
	}
}

// passToEnd moves to the partition's end if nothing before that can still be
// delivered. A scaler that reads the checkpoint would count it all as lag.
func (l *linker) passToEnd(end broker.Partition) error {
	var received records.Position
	expired, passable := int64(-1), false
	l.buffer.update(func(at *cursor) {
		surelyPast := time.Now().Add(-l.Timings.Probe)
		if received = at.received; end.Last < 0 && at.noteUnwritten(surelyPast) {
			l.saveNow.Raise()
		}
		expired, passable = at.passable(end, surelyPast)
	})
	if !passable || l.gate.needsCheck() {
		return nil
	}
	if expired >= 0 {
		if err := l.expired(expired, end.Last+1); err != nil {
			return err
		}
	}
	l.buffer.update(func(at *cursor) {
		if at.received == received && l.gate.live.Err() == nil {
			at.pass(end.End())
			at.newest = end.LastEnqueued
		}
	})
	return nil
}
