package processor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

func TestASeedPicksTheSameFaultsOnEveryRun(t *testing.T) {
	t.Parallel()
	// The seeds are the first with each of these settings.
	for name, wanted := range map[string]func(setting) bool{
		"operators":             func(s setting) bool { return s.operated && s.byLoad },
		"an official processor": func(s setting) bool { return s.mixed },
		"frequent faults":       func(s setting) bool { return s.faultGap < faultyPhase/30 },
	} {
		seed := uint64(1)
		for s := drawSetting(seed); !wanted(s) || s.partitions != 4; s = drawSetting(seed) {
			seed++
		}
		t.Run(fmt.Sprintf("%s, seed=%d", name, seed), func(t *testing.T) {
			t.Parallel()
			firstPlayed, firstAnswers := recordRun(t, seed)
			played, answers := recordRun(t, seed)
			if len(played) < 2 || !slices.Equal(firstPlayed, played) {
				t.Errorf("one run played\n%s\nand the other\n%s", strings.Join(firstPlayed, "\n"), strings.Join(played, "\n"))
			}
			shared := 0
			for q, answer := range answers {
				if first, asked := firstAnswers[q]; asked {
					if shared++; first != answer {
						t.Fatalf("%+v: one run decided %s, and the other %s", q, first, answer)
					}
				}
			}
			if shared <= len(answers)/3 {
				t.Errorf("the runs share only %d of %d decisions, which is too few to compare them", shared, len(answers))
			}
		})
	}
}

// recordRun returns the planned lines of a run's trace, with their times, and what it
// decided about each call.
func recordRun(t *testing.T, seed uint64) (played []string, answers map[question]string) {
	answers = map[question]string{}
	synctest.Test(t, func(t *testing.T) {
		s := newScenario(t, seed, drawSetting(seed))
		s.rolls.answers = answers
		s.run()
		played = slices.DeleteFunc(strings.Split(s.ledger.Trace(), "\n"), func(line string) bool { return !strings.Contains(line, planned) })
	})
	slices.Sort(played) // two faults may end at one instant
	return played, answers
}

func TestAnExtraCallShiftsNoOtherRoll(t *testing.T) {
	t.Parallel()
	call := func(machine string, operation simulation.Operation, record string) simulation.Call {
		return simulation.Call{Machine: machine, Operation: operation, Name: groupPath + "/" + record}
	}
	quiet, busy := newRoller(1), newRoller(1)
	seen := map[dice]bool{}
	for range 3 {
		for _, extra := range []simulation.Call{
			call("w1", simulation.Put, "member/w0-aaaa"),
			call("w0", simulation.Get, "member/w0-aaaa"),
			call("w0", simulation.Put, "member/w1-aaaa"),
		} {
			seen[busy.storeCall(extra).dice] = true
		}
		// An owner id ends differently in each run.
		alone, among := quiet.storeCall(call("w0", simulation.Put, "member/w0-aaaa")), busy.storeCall(call("w0", simulation.Put, "member/w0-bbbb"))
		if seen[among.dice] = true; alone != among {
			t.Errorf("a heartbeat rolls %+v alone, and %+v among other calls", alone, among)
		}
	}
	if len(seen) != 12 {
		t.Errorf("12 calls had %d different rolls", len(seen))
	}
}
