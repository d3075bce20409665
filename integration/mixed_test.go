//go:build unix

package integration

import "testing"

// wantEvenAndStill waits for even shares, and then wants no further move. An
// official processor may act once more on a listing from before the shares were even.
// An owner rewrites its ownerships only after it has looked at the group again.
func (s *site) wantEvenAndStill(names ...string) {
	s.t.Helper()
	s.settle(names...)
	s.awaitRewrite(ownerships)
	settled, _ := s.settle(names...)
	s.awaitRewrite(ownerships)
	s.awaitRewrite(ownerships)
	s.wantNoMoveSince(settled)
}

func TestARollingMigrationAndItsRollbackLoseNothingAndSettle(t *testing.T) {
	t.Parallel()
	for _, sdk := range officialSDKs {
		t.Run(sdk.name, func(t *testing.T) {
			t.Parallel()
			s := newAzuriteSite(t, 8)
			stopOld1 := sdk.start(s, "old1")
			s.startTraffic()
			// One at a time: a second that looked before there were checkpoints would take
			// links at the latest event, and skip what the first had not yet delivered.
			s.settle("old1")
			stopOld2 := sdk.start(s, "old2")
			_, from := s.settle("old1", "old2")

			baton1 := s.startWorker("baton1", besideOfficial)
			s.wantEvenAndStill("old1", "old2", "baton1")
			stopOld1()
			baton2 := s.startWorker("baton2", besideOfficial)
			s.settle("old2", "baton1", "baton2")
			stopOld2()
			s.settle("baton1", "baton2")

			sdk.start(s, "back1")
			s.wantEvenAndStill("baton1", "baton2", "back1")
			baton1.stop()
			sdk.start(s, "back2")
			s.settle("baton2", "back1", "back2")
			baton2.stop()
			s.settle("back1", "back2")

			s.finish(from).wantNoneLost(t)
		})
	}
}

func TestOfficialProcessorsResumeExactlyWhereBatonStopped(t *testing.T) {
	t.Parallel()
	for _, sdk := range officialSDKs {
		t.Run(sdk.name, func(t *testing.T) {
			t.Parallel()
			// Partition 0 has progress, 1 only a pinned start, and 2 has never had an event.
			s := newAzuriteSite(t, 3)
			s.sendTo("0", 5)
			s.sendTo("1", 5)
			old := s.ends()
			w := s.startWorker("baton", fromLatest, func(c *setup) { c.GroupPath = sdk.path(s) })
			s.awaitLinks()
			s.catchUp("0")
			w.stop()

			s.send(5)
			sdk.start(s, "official")
			s.finish(old).wantEachOnce(t)
			s.ledger.count(nil, old).wantNoneDelivered(t)
		})
	}
}
