package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// signed gives the site's commands a container signature with these rights.
func (s *site) signed(rights string) *site {
	s.storage = testrig.SignedConnectionString(s.t, s.container, rights, time.Now().Add(time.Hour))
	return s
}

func TestEachCommandWorksWithTheRightsThatTheManualLists(t *testing.T) {
	t.Parallel()
	testrig.Baton(t)
	s := newAzuriteSite(t, 1)
	s.send(2)
	for _, c := range []struct{ rights, command, want string }{
		{"rwdl", "consume --max-events 1", `"sequence":0,`},
		{"l", "status", "Total lag: 1"},
		{"l", "checkpoints export", `"sequence": 0,`},
		{"l", "reset --to latest", "This is a preview"},
		{"rwdl", "reset --to latest --execute", "Wrote 1 checkpoint"},
	} {
		if output, err := s.signed(c.rights).baton(strings.Fields(c.command)...); err != nil || !strings.Contains(output, c.want) {
			t.Errorf("%s with sp=%s: %v\n%s", c.command, c.rights, err, output)
		}
	}
}

func TestASignatureWithoutTheDeleteRightIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	testrig.Baton(t)
	s := newAzuriteSite(t, 1)
	s.send(1)
	output, err := s.signed("rwl").baton("consume", "--max-events", "1")
	if err == nil || !strings.Contains(output, "lacks the delete right") || strings.Contains(output, `"body"`) {
		t.Errorf("got %v; want no event, and a failure that names the right:\n%s", err, output)
	}
}
