//go:build unix

package integration

import (
	"os/exec"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestBatonAndVersion1OfTheSDKResumeFromEachOther(t *testing.T) {
	t.Parallel()
	dir := testrig.SDKv1Dir(t)
	program := buildProgram(t, "sdkv1", func(t *testing.T, program string) {
		offlineShell(t).in(dir).run("go", "build", "-buildvcs=false", "-o", program, ".")
	})
	start := func(s *site, name string) (stop func()) {
		return s.startChild(name, exec.Command(program, name, officialInterval.String(), officialExpiry.String())).terminate
	}
	emulatorSlots.Hold(t)

	t.Run("in a rolling move and its rollback", func(t *testing.T) {
		t.Parallel()
		s := emulatedSite(t, emulator.Options{})
		stopOld := start(s, "old")
		s.startTraffic()
		_, from := s.settle("old")
		baton := s.startWorker("baton", besideOfficial, fromLatest)
		s.settle("old", "baton")
		stopOld()
		s.settle("baton")
		start(s, "back")
		s.settle("baton", "back")
		baton.stop()
		s.settle("back")
		s.finish(from).wantNoneLost(t)
	})

	t.Run("at the exact event when one stops before the other starts", func(t *testing.T) {
		t.Parallel()
		s := emulatedSite(t, emulator.Options{Partitions: 2})
		stopOld := start(s, "old")
		s.awaitLinks()
		s.awaitCheckpoints(s.catchUp("0"))
		stopOld()

		// Partition 1 stays empty, so Baton leaves it a checkpoint with no offset.
		s.sendTo("0", 5)
		baton := s.startWorker("baton", besideOfficial, fromLatest)
		s.awaitLinks()
		s.catchUp("0")
		baton.stop()

		s.send(5)
		start(s, "back")
		s.finish(nil).wantEachOnce(t)
	})
}
