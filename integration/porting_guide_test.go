//go:build unix

package integration

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const migrationGuide = "docs/migrating.md"

func TestTheGuidesDiffsLeadFromEachTestedLoopToItsTestedPort(t *testing.T) {
	source, err := os.ReadFile("porting_loops_test.go")
	testrig.Check(t, err)
	loops := map[string]string{
		"A checkpoint after each receive":                "EachReceive",
		"A deferred Close with acknowledgements pending": "Callbacks",
		"A commit after Close":                           "Commits",
		"A last event that yields no work":               "FanOut",
	}
	if diffs := strings.Count(readPage(t, migrationGuide), "```diff"); diffs != len(loops) {
		t.Errorf("the guide has %d diffs, and %d are checked", diffs, len(loops))
	}
	for heading, loop := range loops {
		for function, otherSide := range map[string]byte{"official" + loop: '+', "ported" + loop: '-'} {
			var rest []string
			for line := range strings.Lines(string(regexp.MustCompile(`(?ms)^func ` + function + `\(.*?^}`).Find(source))) {
				rest = append(rest, strings.TrimSpace(line))
			}
			for line := range strings.Lines(blockUnder(t, migrationGuide, heading, "diff")) {
				code := strings.TrimSpace(line[1:])
				if line[0] == otherSide || code == "..." {
					continue
				}
				at := slices.Index(rest, code)
				if at < 0 {
					t.Errorf("under %q the guide has %q, which %s lacks at that place", heading, code, function)
				}
				rest = rest[at+1:]
			}
		}
	}
}

func TestTheGuidesProgramTakesOverFromTheOfficialProcessorAndHandsOverWithoutARepeat(t *testing.T) {
	t.Parallel()
	program := buildBlock(t, "ported", blockUnder(t, migrationGuide, "Port the program", "go"))
	s := newSite(t, emulator.Options{Hub: "orders"})
	s.log = &numberedLog{eventLog: s.log, body: eventLine}
	stopOfficial := s.startOfficialGo("official")
	s.awaitLinks()
	s.startTraffic()
	s.settle("official")
	stopOfficial()

	first := s.startChild("first", exec.Command(program))
	s.awaitOwners(1)
	s.catchUp()
	s.startChild("second", exec.Command(program))
	s.awaitOwners(2)
	first.terminate()
	s.finish(nil).wantEachOnce(t)
}
