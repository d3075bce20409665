//go:build unix

package integration

import (
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestTheCommandsRefuseAndNameAnOfficialProcessor(t *testing.T) {
	t.Parallel()
	testrig.Baton(t)
	s := newSite(t, emulator.Options{Partitions: 2})
	s.startOfficialGo("old")
	s.startTraffic()
	before, from := s.settle("old")
	for _, command := range []string{"suspend", "reset --to earliest --live --execute", "skip --partition 0 --sequence 0 --execute"} {
		if output, err := s.baton(strings.Fields(command)...); err == nil || !strings.Contains(output, `"old`) || !strings.Contains(output, "an official processor") {
			t.Errorf("%s: got %v and %s", command, err, output)
		}
	}
	if output, err := s.baton("resume"); err != nil || !strings.Contains(output, "no suspension") {
		t.Errorf("resume: got %v and %s", err, output)
	}
	if output, err := s.baton("peek", "--partition", "0", "--from", "earliest"); err == nil || !strings.Contains(output, "--via") {
		t.Errorf("peek: got %v and %s", err, output)
	}
	s.wantNoMoveSince(before)
	s.finish(from).wantEachOnce(t)
}
