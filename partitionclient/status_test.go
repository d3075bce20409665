package partitionclient

import (
	"errors"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

func TestTheStateNamesWhatMattersMost(t *testing.T) {
	fault, earlier := errors.New("fault"), noon.Add(-time.Minute)
	sound := health{opened: earlier, everOpened: true}
	for name, c := range map[string]struct {
		situation
		state           tenure.State
		healthy, cutOff bool
	}{
		"finding the start":   {situation{}, tenure.Starting, true, false},
		"failing to":          {situation{link: health{trouble: fault, cutOff: true}}, tenure.Starting, false, true},
		"attaching":           {situation{started: true}, tenure.Starting, true, false},
		"attached":            {situation{started: true, link: sound}, tenure.Receiving, true, false},
		"not saving":          {situation{started: true, link: sound, unsaved: fault}, tenure.Receiving, false, false},
		"just reattached":     {situation{started: true, link: health{opened: noon, trouble: fault, cutOff: true}}, tenure.Recovering, false, true},
		"long reattached":     {situation{started: true, link: health{opened: earlier, everOpened: true, trouble: fault}}, tenure.Receiving, true, false},
		"attached and mute":   {situation{started: true, link: health{opened: earlier, trouble: errMute}}, tenure.Recovering, false, false},
		"held, with trouble":  {situation{started: true, held: true, link: health{trouble: fault}}, tenure.Held, false, false},
		"paused and held":     {situation{started: true, held: true, paused: true}, tenure.Paused, false, false},
		"stopping and paused": {situation{reason: ErrShutdown, paused: true}, tenure.Stopping, true, false},
		"refused":             {situation{reason: &CheckpointError{Cause: ErrBadCheckpoint}}, tenure.Failed, false, false},
	} {
		var s tenure.Status
		if c.describe(&s, timing.Default, noon); s.State != c.state || s.Healthy != c.healthy || s.CutOff != c.cutOff {
			t.Errorf("%s: got %s; healthy is %t, and cut off %t", name, s.State, s.Healthy, s.CutOff)
		}
	}
}

func TestLagCountsEventsInHandInTheBufferAndInTheHub(t *testing.T) {
	terminus := startedAt(at("a", 9), at("b", 10), at("c", 11), at("d", 12))
	terminus.noteEnd(broker.Partition{Last: 20, LastEnqueued: noon.Add(-time.Minute)}, noon)
	first, _ := terminus.markOf(terminus.deliver(2, 1)[0])
	terminus.finish(first)
	var s tenure.Status
	if terminus.describe(&s, true, noon); s.Lag != 10 || s.LagTime != time.Minute || !s.InHand || !s.Buffered || s.Marked != 10 {
		t.Errorf("got %+v", s)
	}
}
