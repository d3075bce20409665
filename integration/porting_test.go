package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// The bodies of the events that a loop is given.
var (
	lastTwoPending = []string{"a", "b", "c-slow", "d-slow"}
	oneOvertaken   = []string{"a", "b", "c-slow", "d"}
	// The last has no record, nor has the second.
	lastYieldsNothing = []string{"a1 a2", "", "c1 c2-slow", "d", ""}
)

// scene is a loop at the moment before its instance ends.
type scene struct {
	loop   batonLoop
	bodies []string
	// saved is the checkpoint that the loop reaches by itself.
	saved int64
}

func (s *portSite) stage(c scene, options ...option) *port {
	s.t.Helper()
	records := s.sendBodies(c.bodies...)
	first := s.startPort("first", c.loop, options...)
	first.pipeline.awaitGiven(records)
	s.awaitCheckpoints(marks{"0": c.saved})
	return first
}

func TestTheGuidesPortsLoseNothingAndRepeatOnlyAfterACrash(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	for name, c := range map[string]struct {
		scene
		crashRepeats []string
	}{
		"a checkpoint after each receive":  {scene{portedEachReceive, oneOvertaken, 3}, nil},
		"acknowledgements pending":         {scene{portedCallbacks, oneOvertaken, 1}, []string{"d"}},
		"a commit after the loop":          {scene{portedCommits, oneOvertaken, -1}, nil},
		"a last event that yields no work": {scene{portedFanOut, lastYieldsNothing, 1}, []string{"c1", "d"}},
	} {
		for how, e := range map[string]struct {
			end     ending
			repeats []string
		}{"handoff": {byHandoff, nil}, "shutdown": {byShutdown, nil}, "crash": {byCrash, c.crashRepeats}} {
			t.Run(name+"/"+how, func(t *testing.T) {
				t.Parallel()
				s := newPortSite(t)
				s.replace(s.stage(c.scene), e.end, c.loop)
				s.want(nil, e.repeats)
			})
		}
	}
}

func TestLiteralPortsMisbehaveAsTheGuideWarns(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	for name, c := range map[string]struct {
		scene
		end            ending
		lost, repeated []string
	}{
		"Close repeats the pending events at a handoff":   {scene{literalCallbacks, lastTwoPending, 1}, byHandoff, nil, lastTwoPending[2:]},
		"Close repeats the pending events at a shutdown":  {scene{literalCallbacks, lastTwoPending, 1}, byShutdown, nil, lastTwoPending[2:]},
		"a checkpoint passes an event that a crash loses": {scene{literalCallbacks, oneOvertaken, 3}, byCrash, []string{"c-slow"}, nil},
		"a commit after Close is refused at a handoff":    {scene{literalCommits, lastTwoPending, -1}, byHandoff, nil, lastTwoPending},
		"a commit after Close is refused at a shutdown":   {scene{literalCommits, lastTwoPending, -1}, byShutdown, nil, lastTwoPending},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPortSite(t)
			s.replace(s.stage(c.scene), c.end, c.loop)
			s.want(c.lost, c.repeated)
		})
	}
	for how, end := range map[string]ending{"handoff": byHandoff, "shutdown": byShutdown} {
		t.Run("an event with no work uses up the drain timeout at a "+how, func(t *testing.T) {
			t.Parallel()
			s := newPortSite(t)
			first := s.stage(scene{literalFanOut, []string{"a1 a2", ""}, 0}, func(c *setup) { c.Timings.DrainTimeout = time.Second })
			s.replace(first, end, literalFanOut)
			first.wantWarning("stopped waiting for work in hand")
			s.want(nil, nil)
		})
	}
}

func TestALoopThatGivesUpAndClosesItsClientGetsTheUnfinishedEventsAgain(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	s := newPortSite(t)
	s.sendBodies("a", "b")
	w := s.startRun("baton")
	client := w.next()
	client.MarkProcessed(receive(t, client, 0))
	receive(t, client, 1)
	testrig.Check(t, client.Close(patient(t)))
	receive(t, w.next(), 1)
}

// numbered returns the bodies of so many events.
func numbered(events int) (bodies []string) {
	for i := range events {
		bodies = append(bodies, fmt.Sprint(i))
	}
	return bodies
}

func (s *portSite) startOriginal(loop officialLoop) (_ *pipeline, stop func()) {
	s.t.Helper()
	p := &pipeline{portSite: s}
	stop = s.startOfficialLoop("official", func(ctx context.Context, client *azeventhubs.ProcessorPartitionClient) { loop(ctx, client, p) })
	s.awaitLinks()
	return p, stop
}

func TestEventsThatComeOneByOneCostAWriteEachOnlyInTheLiteralPort(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	const events = officialBatch
	t.Run("official", func(t *testing.T) {
		t.Parallel()
		s := newPortSite(t)
		s.startOriginal(officialEachReceive)
		for _, body := range numbered(events) {
			s.sendBodies(body)
		}
		s.awaitCheckpoints(s.ends())
		// The first call finds no blob to change, and the second creates it.
		if writes := s.writes.Load(); writes != 2 {
			t.Errorf("%d events took %d writes; want 2", events, writes)
		}
	})
	for name, c := range map[string]struct {
		loop   batonLoop
		writes int64
	}{"literal": {literalEachReceive, events}, "ported": {portedEachReceive, 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPortSite(t)
			// The timer would add a write for each interval that the test happens to take.
			p := s.startPort("baton", c.loop, func(c *setup) { c.Timings.Checkpoint = time.Hour })
			for i, body := range numbered(events) {
				s.sendBodies(body)
				p.pipeline.awaitGiven(i + 1)
			}
			p.exit()
			s.awaitCheckpoints(s.ends())
			if writes := s.writes.Load(); writes != c.writes {
				t.Errorf("%d events took %d writes; want %d", events, writes, c.writes)
			}
		})
	}
}

func TestTheOfficialProcessorAllowsTheLoopsThatTheGuidePorts(t *testing.T) {
	t.Parallel()
	emulatorSlots.Hold(t)
	for name, c := range map[string]struct {
		loop  officialLoop
		last  string
		saved int64
	}{
		"an acknowledgement after Close":   {officialCallbacks, "z-slow", officialBatch - 1},
		"a commit after Close":             {officialCommits, "z", officialBatch - 1},
		"a last event that yields no work": {officialFanOut, "", officialBatch - 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPortSite(t)
			p, stop := s.startOriginal(c.loop)
			p.awaitGiven(s.sendBodies(slices.Concat(numbered(officialBatch-1), []string{c.last})...))
			stop()
			p.catchUp()
			p.Flush()
			s.awaitCheckpoints(marks{"0": c.saved})
			s.want(nil, nil)
		})
	}
}
