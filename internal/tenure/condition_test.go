package tenure

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/timing"
)

var (
	errFault  = errors.New("fault")
	earlier   = noon.Add(-time.Minute)
	soundLink = health{opened: earlier, everOpened: true}
)

func TestTheStateNamesWhatMattersMost(t *testing.T) {
	refusal := &CheckpointError{Cause: ErrBadCheckpoint}
	for name, c := range map[string]struct {
		facts
		state           records.PartitionState
		healthy, cutOff bool
	}{
		"finding the start":     {facts{}, records.Starting, true, false},
		"failing to claim":      {facts{failure: errFault}, records.Starting, false, false},
		"failing to start":      {facts{link: health{trouble: errFault, cutOff: true}}, records.Starting, false, true},
		"attaching":             {facts{started: true}, records.Starting, true, false},
		"attached":              {facts{started: true, link: soundLink}, records.Receiving, true, false},
		"not saving":            {facts{started: true, link: soundLink, unsaved: errFault}, records.Unsaved, false, false},
		"not saving the last":   {facts{reason: ErrHandedOver, unsaved: errFault}, records.Unsaved, false, false},
		"just reattached":       {facts{started: true, link: health{opened: noon, trouble: errFault, cutOff: true}}, records.Recovering, false, true},
		"long reattached":       {facts{started: true, link: health{opened: earlier, everOpened: true, trouble: errFault}}, records.Receiving, true, false},
		"attached and mute":     {facts{started: true, link: health{opened: earlier, trouble: errMute}}, records.Recovering, false, false},
		"held, with trouble":    {facts{started: true, hold: &hold{}, link: health{trouble: errFault}}, records.Held, false, false},
		"paused and held":       {facts{started: true, hold: &hold{}, paused: true}, records.Paused, false, false},
		"stopping and paused":   {facts{reason: ErrShutdown, paused: true}, records.Stopping, true, false},
		"refused":               {facts{reason: refusal}, records.Failed, false, false},
		"trying after refusals": {facts{link: health{trouble: refusal}}, records.Failed, false, false},
	} {
		if got := new(History).judge(c.facts, timing.Default, noon); got.State != c.state || got.Healthy != c.healthy || got.CutOff != c.cutOff {
			t.Errorf("%s: got %s; healthy is %t, and cut off %t", name, got.State, got.Healthy, got.CutOff)
		}
	}
}

func TestWhatCountsAsAStall(t *testing.T) {
	for name, c := range map[string]struct {
		facts
		want records.PartitionState
	}{
		"idle":                             {facts{taken: true}, records.Receiving},
		"events wait":                      {facts{taken: true, undelivered: true}, records.Stalled},
		"events wait in the buffer":        {facts{taken: true, undelivered: true, buffered: true}, records.Unread},
		"the mark has moved":               {facts{taken: true, undelivered: true, marked: 1}, records.Receiving},
		"the client is not taken":          {facts{}, records.Unread},
		"an application marks seldom":      {facts{taken: true, inHand: true}, records.Receiving},
		"a handler does not return":        {facts{taken: true, inHand: true, handler: &Handler{}}, records.Unread},
		"a batch may still wait":           {facts{taken: true, inHand: true, handler: &Handler{BatchWait: time.Second}}, records.Receiving},
		"a pause is reported as the lease": {facts{taken: true, undelivered: true, paused: true}, records.Paused},
	} {
		h := History{moved: noon}
		c.started, c.link = true, soundLink
		got := h.judge(c.facts, timing.Default, noon.Add(30*time.Second))
		if stalled := c.want == records.Stalled || c.want == records.Unread; got.State != c.want || (got.Stall != "") != stalled {
			t.Errorf("%s: got %s, and %q; want %s", name, got.State, got.Stall, c.want)
		}
	}
}

func TestTheStoredTroubleIsTheStateOnceThatIsNoBlip(t *testing.T) {
	var h History
	now := noon
	for _, step := range []struct {
		after time.Duration
		facts
		want string
	}{
		{0, facts{unsaved: errFault}, "unsaved, stored  0s"},
		{5 * time.Second, facts{unsaved: errFault}, "unsaved, stored unsaved 5s"},
		{time.Second, facts{reason: ErrClosed}, "stopping, stored unsaved 6s"},
		{time.Second, facts{}, "receiving, stored  0s"},
		{time.Second, facts{hold: &hold{3, errFault}}, "held, stored held 0s"},
		{time.Second, facts{hold: &hold{3, errFault}}, "held, stored held 1s"},
		{time.Second, facts{hold: &hold{4, errFault}}, "held, stored held 0s"},
	} {
		now, step.started, step.taken, step.link = now.Add(step.after), true, true, soundLink
		c, age := h.judge(step.facts, timing.Default, now), time.Duration(0)
		if c.Trouble.State != "" {
			age = now.Sub(c.Trouble.Since)
		}
		if got := fmt.Sprintf("%s, stored %s %s", c.State, c.Trouble.State, age); got != step.want {
			t.Errorf("after %s: got %q, want %q", now.Sub(noon), got, step.want)
		}
	}
}

func TestLagCountsEventsInHandInTheBufferAndInTheHub(t *testing.T) {
	c := startedAt(at("a", 9), at("b", 10), at("c", 11), at("d", 12))
	c.noteEnd(broker.Partition{Last: 20, LastEnqueued: noon.Add(-time.Minute)}, noon)
	c.raise(c.ledger.finish(c.deliver(2, 1)[0].SequenceNumber))
	f := facts{started: true}
	if c.describe(&f, noon); f.Lag != 10 || f.LagTime != time.Minute || !f.inHand || !f.buffered || f.marked != 10 {
		t.Errorf("got %+v", f)
	}
}
