package admin

import (
	"testing"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

var unavailable = simulation.Fault{Err: simulation.ErrUnavailable}

func TestExecuteOutlastsAFailedHeartbeat(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fail(simulation.Put, "member", 1, unavailable)
		w.check(w.group.Execute(w.Context(), w.planRewind()))
		w.wantCheckpoints(2, 2, 2)
		w.wantGone()
	})
}
