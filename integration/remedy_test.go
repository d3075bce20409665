package integration

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// baton runs the command on the site until it ends, and returns all that it wrote.
func (s *site) baton(args ...string) (string, error) {
	cmd := exec.CommandContext(patient(s.t), testrig.Baton(s.t), args...)
	cmd.Env = s.environment()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestResetStartsExactlyAtANumberAmongOddEventsAndMarkers(t *testing.T) {
	t.Parallel()
	testrig.Baton(t)
	// Each letter is a sequence number: e is an event, d one with a decimal, and m a
	// marker that is never delivered. The reset names the one after the bar.
	for _, log := range []string{"ed|de", "d|", "eem|ee", "emd|e", "ed|me", "em|m"} {
		t.Run(log, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{Partitions: 1})
			for _, kind := range log {
				switch kind {
				case 'e':
					s.sendTo("0", 1)
				case 'd':
					testrig.Check(t, s.emulator.AppendEncoded("0", []byte(withProperty(decimal))))
				case 'm':
					testrig.Check(t, s.emulator.AppendMarker("0"))
				}
			}
			target := strings.Index(log, "|")
			if output, err := s.baton("reset", "--partition", "0", "--to", fmt.Sprint("sequence:", target), "--execute", "--force"); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			s.sendTo("0", 1)
			first := target + strings.IndexAny(log[target+1:]+"e", "ed")
			output, err := s.baton("consume", "--max-events", "1", "--log-level", "warn")
			if want := fmt.Sprintf(`{"partition":"0","sequence":%d,`, first); err != nil || !strings.HasPrefix(output, want) {
				t.Errorf("consume gave %v and %s; want event %d", err, output, first)
			}
		})
	}
}
