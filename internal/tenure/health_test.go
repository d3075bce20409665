package tenure

import (
	"errors"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/timing"
)

func TestASilenceIsJudgedByItsLengthAndWhatReopeningShowed(t *testing.T) {
	for name, c := range map[string]struct {
		missing                           int64
		reopens, seconds, turn            int
		hadEvent, detached, full, expired bool
		drop                              error
		replay, unused                    bool
	}{
		"caught up":                     {missing: 0, seconds: 60, hadEvent: true},
		"too short":                     {missing: 3, seconds: 4, hadEvent: true},
		"a link that has worked":        {missing: 3, seconds: 5, hadEvent: true, drop: errReopen, replay: true},
		"links take turns":              {missing: 3, seconds: 36, turn: 16, hadEvent: true},
		"two turns have passed":         {missing: 3, seconds: 37, turn: 16, hadEvent: true, drop: errReopen, replay: true},
		"a new link has longer":         {missing: 3, seconds: 19},
		"a new link that is silent":     {missing: 3, seconds: 20, drop: errReopen, replay: true},
		"the patience doubles":          {missing: 3, seconds: 39, reopens: 1},
		"the replay never came":         {missing: 3, seconds: 40, reopens: 1, drop: errMute, replay: true},
		"only the replay came":          {missing: 3, seconds: 5, reopens: 1, hadEvent: true, unused: true},
		"too many to be unused":         {missing: maxUnused + 1, seconds: 5, reopens: 1, hadEvent: true, drop: errMute, replay: true},
		"one, with no event to replay":  {missing: 1, seconds: 40, reopens: 1, expired: true, unused: true},
		"more, with no event to replay": {missing: 2, seconds: 40, reopens: 1, expired: true, drop: errMute},
		"the link waits to attach":      {missing: 3, seconds: 60, detached: true},
		"the link waits for room":       {missing: 3, seconds: 60, hadEvent: true, full: true},
	} {
		p, h := startedAt(at("x", 9)).positions, health{}
		if p.end = (broker.Partition{Last: 9 + c.missing}); c.expired {
			p.end.First = 10
		}
		if !c.detached {
			h.noteOpen(noon)
		}
		if c.hadEvent {
			h.firstEvent = noon
		}
		h.noteProbe(p, noon)
		h.silence.reopens, p.backedUp = c.reopens, c.full
		drop := h.checkSilence(&p, timing.Default, time.Duration(c.turn)*time.Second, noon.Add(time.Duration(c.seconds)*time.Second))
		if unused := p.through() > 9; !errors.Is(drop, c.drop) || h.replay != c.replay || unused != c.unused {
			t.Errorf("%s: got %v; replay is %t, and unused %t", name, drop, h.replay, unused)
		}
	}
}

func TestWhileProbesFailASilentLinkIsReopened(t *testing.T) {
	for name, c := range map[string]struct {
		eventsPerProbe int64
		drop           error
	}{"silent": {0, errReopen}, "delivering": {1, nil}} {
		p, h := startedAt(at("x", 9)).positions, health{opened: noon}
		for failures := 1; failures <= failedProbes; failures++ {
			p.received.SequenceNumber += c.eventsPerProbe
			persistent, drop := h.noteFailedProbe(p, timing.Default, noon.Add(time.Duration(failures)*timing.Default.Probe))
			if last := failures == failedProbes; persistent != last || last && !errors.Is(drop, c.drop) || !last && drop != nil {
				t.Errorf("%s, after %d failures: got %t, %v", name, failures, persistent, drop)
			}
		}
	}
}
