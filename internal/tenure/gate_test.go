package tenure

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func testGate(ctx context.Context) (*gate, *fakeLease) {
	lease := newLease()
	return newGate(ctx, &env{Source: testSource(nil), Config: testConfig(lease)}), lease
}

func TestEveryStageLeadsToTheEndAndNoStepGivesBackARight(t *testing.T) {
	for from, was := range stages {
		if len(was.next) == 0 != (stage(from) == over) {
			t.Errorf("stage %d leads to %v", from, was.next)
		}
		if was.write != slices.Contains(was.next, lost) {
			t.Errorf("stage %d: a tenure can be lost exactly while it may write", from)
		}
		if was.deliver && !was.mark || was.mark && !was.write {
			t.Errorf("stage %d may begin work that it cannot save", from)
		}
		for _, to := range was.next {
			if is := stages[to]; int(to) <= from || is.deliver && !was.deliver || is.mark && !was.mark || is.write && !was.write {
				t.Errorf("the step from stage %d to %d goes back", from, to)
			}
		}
	}
}

func TestAStepEndsTheRightsThatItsStageLacks(t *testing.T) {
	for name, c := range map[string]struct {
		steps                []stage
		refused              stage
		deliver, mark, write bool
	}{
		"reading is not saved without a stop": {[]stage{reading}, saving, true, true, true},
		"a stopped start does not read":       {[]stage{draining}, reading, false, true, true},
		"a closed client waits for no work":   {[]stage{reading, draining, saving}, draining, false, false, true},
		"a lost tenure does not save":         {[]stage{reading, lost}, saving, false, false, false},
		"an ended tenure is not lost":         {[]stage{draining, saving, over}, lost, false, false, false},
	} {
		g, _ := testGate(t.Context())
		for _, to := range c.steps {
			if !g.step(to, ErrClosed) {
				t.Fatalf("%s: the step to %d was refused", name, to)
			}
		}
		if g.step(c.refused, ErrShutdown) {
			t.Errorf("%s: the step was taken", name)
		}
		for right, kept := range map[context.Context]bool{g.live: c.deliver, g.work: c.mark, g.owned: c.write} {
			if cause := context.Cause(right); kept && cause != nil || !kept && !errors.Is(cause, ErrClosed) {
				t.Errorf("%s: a right that is kept (%t) has the cause %v", name, kept, cause)
			}
		}
	}
}

func TestTheEndOfOpensContextIsAStepToDraining(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	g, _ := testGate(ctx)
	stop(ErrHandedOver)
	if g.step(reading, nil) || !g.step(saving, ErrClosed) || !errors.Is(context.Cause(g.live), ErrHandedOver) {
		t.Errorf("at stage %d, stopped by %v", g.stage, context.Cause(g.live))
	}
}

func TestTheGateAnswersFromTheStageThenTheLeaseThenChecks(t *testing.T) {
	for _, c := range []struct {
		stage          stage
		lapsed, check  bool
		deliver, works verdict
	}{
		{reading, false, false, open, open},
		{reading, true, false, paused, paused},
		{reading, false, true, unconfirmed, unconfirmed},
		{reading, true, true, paused, paused},
		{draining, false, false, shut, open},
		{draining, true, false, shut, paused},
		{draining, false, true, shut, unconfirmed},
		{lost, true, true, shut, shut},
	} {
		g, lease := testGate(t.Context())
		if g.step(c.stage, ErrClosed); c.lapsed {
			lease.lapse()
		}
		if c.check {
			g.requireCheck()
		}
		if deliver, works := g.ask(g.live), g.ask(g.work); deliver != c.deliver || works != c.works {
			t.Errorf("%+v: got %d and %d", c, deliver, works)
		}
	}
}

func TestAnAnswerDoesNotCoverACheckThatWasAskedForAfterTheQuestion(t *testing.T) {
	g, _ := testGate(t.Context())
	questions := 0
	g.Confirm = func(context.Context) (bool, error) {
		if questions++; questions == 1 {
			g.requireCheck()
		}
		return true, nil
	}
	if g.requireCheck(); !g.await(g.work) || questions != 2 {
		t.Errorf("the store was asked %d times; want 2", questions)
	}
}
