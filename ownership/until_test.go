package ownership

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/place"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/internal/timing"
)

// goalAfterNine is that of a partition whose last event is 9, enqueued at noon.
func goalAfterNine() *goal {
	g := &goal{}
	g.aim(place.Place{Kind: place.Latest}, broker.Partition{Last: 9, LastOffset: "1:9", LastEnqueued: noon}, noon)
	return g
}

func savedAt(offset string, sequence int64, enqueued time.Time) records.Checkpoint {
	c := records.Checkpoint{Position: records.Position{Offset: offset, SequenceNumber: sequence}, Epoch: 1, Enqueued: records.Enqueued{Sequence: sequence, Time: enqueued}}
	c.ETag = "1"
	return c
}

// runWith returns a loop whose only partition, 0, has a goal, and which tells end of the run's end.
func runWith(g *goal, end func(error)) *loop {
	i := &Instance{config: Config{End: end}, goals: goals{all: map[string]*goal{"0": g}}}
	i.timings, i.wake = timing.Timings{Probe: 10 * time.Second}, retry.NewSignal()
	i.log, i.spacing = zap.NewNop(), &retry.Spacing{}
	return &loop{Instance: i}
}

func TestWhichCheckpointsReachAGoal(t *testing.T) {
	t.Parallel()
	last, earlier := savedAt("1:9", 9, noon), savedAt("1:8", 8, noon)
	pinned := last
	pinned.Pinned = 10
	for name, c := range map[string]struct {
		listed            []records.Checkpoint
		advisory, reached bool
	}{
		"the last event":                 {[]records.Checkpoint{last}, false, true},
		"a peer's later event":           {[]records.Checkpoint{savedAt("1:12", 12, noon.Add(time.Second))}, false, true},
		"one event short":                {[]records.Checkpoint{earlier}, false, false},
		"a reset":                        {[]records.Checkpoint{last, earlier}, false, false},
		"one from before a failover":     {[]records.Checkpoint{savedAt("0:12", 12, noon.Add(-time.Hour))}, false, false},
		"a resume source, and no work":   {[]records.Checkpoint{last}, true, false},
		"a resume source, and a start":   {[]records.Checkpoint{{Position: records.Beginning}, pinned}, true, false},
		"a resume source, and some work": {[]records.Checkpoint{earlier, last}, true, true},
	} {
		g := goalAfterNine()
		for _, checkpoint := range c.listed {
			g.note(checkpoint, broker.Hub{}, c.advisory)
		}
		if g.reached != c.reached {
			t.Errorf("%s: reached is %t", name, g.reached)
		}
	}
}

func TestATenureReachesAGoalOnlyByFinishingAtItsCutoff(t *testing.T) {
	t.Parallel()
	checkpoint := savedAt("1:5", 5, noon)
	for name, c := range map[string]struct {
		outcome tenure.Outcome
		reached bool
	}{
		"finished":    {tenure.Outcome{Reason: tenure.ErrAtCutoff, Finished: true}, true},
		"handed over": {tenure.Outcome{Reason: tenure.ErrHandedOver, Finished: true}, false},
		"unsaved":     {tenure.Outcome{Reason: tenure.ErrAtCutoff, Unsaved: errors.New("no store")}, false},
	} {
		g := goalAfterNine()
		c.outcome.Checkpoint = checkpoint
		(&keeper{loop: runWith(g, nil), partition: "0"}).noteCutoff(c.outcome)
		if g.note(checkpoint, broker.Hub{}, false); g.reached != c.reached {
			t.Errorf("%s: reached is %t", name, g.reached)
		}
	}
}

func TestATimeThatMayNotHavePassedLeavesTheCutoffOpen(t *testing.T) {
	t.Parallel()
	var g goal
	g.aim(place.Place{Kind: place.AtTime, Time: noon.Add(time.Hour)}, broker.Partition{Last: 9, LastEnqueued: noon}, noon)
	if g.cutoff.Excludes(10, noon.Add(time.Minute)) {
		t.Error("an event before the time is kept back")
	}
}

func TestOnlyAnObstacleThatLastsFailsTheRun(t *testing.T) {
	t.Parallel()
	for lasted, fails := range map[time.Duration]bool{29 * time.Second: false, 30 * time.Second: true} {
		g, ended := &goal{listed: true, obstacle: errors.New("held"), blockedSince: noon}, false
		runWith(g, func(error) { ended = true }).judgeRun(map[string]goal{"0": *g}, facts{now: noon.Add(lasted), known: []string{"0"}})
		if ended != fails {
			t.Errorf("after %s: ended is %t", lasted, ended)
		}
	}
}

func TestARunWaitsForAPartitionWhoseEndIsUnknown(t *testing.T) {
	t.Parallel()
	l := runWith(&goal{listed: true, reached: true}, func(error) { t.Error("the run ended") })
	l.judgeRun(nil, facts{known: []string{"0", "1"}})
}
