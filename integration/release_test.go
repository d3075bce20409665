//go:build unix

package integration

import (
	"fmt"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestARollingDeployFromTheReleaseAndBackLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	released, current := testrig.ReleasedBaton(t), batonBinary(t)
	s := newSite(t, emulator.Options{Partitions: 6})
	names := []string{"a", "b"}
	fleet := []*child{s.consumeWith(released, "a"), s.consumeWith(released, "b")}
	s.startTraffic()
	s.settle(names...)
	// The versions share the group after the first and the third replacement.
	for step, program := range []string{current, current, released, released} {
		i := step % len(fleet)
		old := fleet[i]
		names[i] = fmt.Sprint(old.name, step)
		fleet[i] = s.consumeWith(program, names[i])
		old.terminate()
		s.settle(names...)
	}
	s.finish(nil).wantEachOnce(t)
	s.awaitCheckpoints(s.ends())
	s.wantReleased()
}
