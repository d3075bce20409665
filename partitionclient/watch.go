package partitionclient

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
	for retry.Sleep(l.gate.live, min(l.Timings.LinkQuiet(), time.Until(next))) {
		hub, _ = l.Broker.Known()
		err := l.followHub(hub, false)
		_ = l.check(l.checkLink)
		if err == nil && !time.Now().Before(next) {
			if l.Lease.Held() {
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
func (l *linker) checkLink(h *health, t *terminus) error {
	if t.stock.Outgrown(l.limits(t), t.buffered()) {
		return t.discard()
	}
	drop := h.checkSilence(&t.place, l.Timings, l.Broker.LongestWait(), time.Now())
	if drop == nil && h.level != l.ownerLevel(h) {
		return errReopen
	}
	return drop
}

// checkEnd probes the partition and compares its end with what was received. An
// error ends the tenure.
func (l *linker) checkEnd() error {
	received := l.buffer.place().received // from before the probe, so it cannot be newer than the end
	end, err := l.probe(l.gate.live)
	if err != nil {
		l.noteBlind(err)
		return nil
	}
	var lowered bool
	err = l.check(func(h *health, t *terminus) (cut error) {
		h.noteProbe(t.place, time.Now())
		astray := t.checkOffset(end)
		lowered, cut = t.checkCut(received, end, h.openFor(l.Timings.LinkQuiet(), time.Now()))
		return cmp.Or(cut, astray)
	})
	if errors.Is(err, errRewound) {
		return err
	}
	if lowered {
		l.Logger.Warn("the partition ends before its checkpoint, as after a forced geo failover; going on from its end",
			zap.Int64("sequence", received.SequenceNumber), zap.Int64("from", end.Last+1))
	}
	return l.passToEnd(end)
}

// noteBlind reports probes that keep failing.
func (l *linker) noteBlind(err error) {
	blind := false
	_ = l.check(func(h *health, t *terminus) (drop error) {
		blind, drop = h.noteBlind(t.place, l.Timings, time.Now())
		return drop
	})
	if blind && l.gate.live.Err() == nil {
		l.report(err)
		l.warn("cannot read the partition's end, so its lag is unknown", err)
	}
}

// passToEnd moves to the partition's end if nothing before that can still be
// delivered. A scaler that reads the checkpoint would count it all as lag.
func (l *linker) passToEnd(end broker.Partition) error {
	var received records.Position
	expired, passable := int64(-1), false
	l.buffer.update(func(t *terminus) {
		surelyPast := time.Now().Add(-l.Timings.Probe)
		if received = t.received; end.Last < 0 && t.noteUnwritten(surelyPast) {
			l.saveNow.Raise()
		}
		expired, passable = t.passable(end, surelyPast)
	})
	if !passable || l.gate.inDoubt() {
		return nil
	}
	if expired >= 0 {
		if err := l.expired(expired, end.Last+1); err != nil {
			return err
		}
	}
	l.buffer.update(func(t *terminus) {
		if t.received == received && l.gate.live.Err() == nil {
			t.pass(end.End())
			t.newest = end.LastEnqueued
		}
	})
	return nil
}
