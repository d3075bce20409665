package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// groupMutations break the protocol between members, the progress watch and Shutdown.
var groupMutations = []mutation{
	{
		name: "no checkpoint fence",
		edits: []edit{{"internal/records/group.go",
			"\tc.Version, written, err = g.put(",
			"\tif stored, err := g.Checkpoint(ctx, c.Partition); err == nil {\nc.ETag = stored.ETag\n}\n\tc.Version, written, err = g.put("}},
		test: "TestSimulation", complaint: simulation.Rewound,
	},
	{
		name: "no lease check",
		edits: []edit{{"ownership/lease.go",
			"int64(time.Since(m.born)) < m.deliverUntil.Load()",
			"m.deliverUntil.Load() != 0"}},
		test: "TestSimulation", complaint: simulation.Overlap,
	},
	{
		name: "readiness ignores the partitions",
		edits: []edit{{"processor/health.go",
			"!partition.Healthy",
			"false"}},
		test: "TestSimulation", complaint: simulation.Silent,
	},
	{
		name: "a partition with no owner is not listed",
		edits: []edit{{"processor/loop.go",
			"d.idle, d.byLoad",
			"idle{}, d.byLoad"}},
		test: "TestALostDeleteRightFailsReadinessAndIsSeldomLogged", complaint: "unowned: got 0",
	},
	{
		name: "a delayed create revives an expelled member",
		edits: []edit{{"ownership/member.go",
			" || stored.Beat <= m.record.Beat",
			""}},
		test: "TestACreateThatLandsAfterAnExpulsionDoesNotReviveTheMember", complaint: "the expelled member lives on",
	},
	{
		name: "a free partition is never overdue",
		edits: []edit{{"ownership/roster.go",
			"p.Overdue = ",
			"_ = "}},
		test: "TestAPartitionThatIsOwedToAnIdleOfficialProcessorIsAnyonesAfterALease", complaint: "partitions after a lease",
	},
	{
		name: "a look from before a pause ends it",
		edits: []edit{{"ownership/lease.go",
			"view.run != m.currentRun()",
			"m.currentRun() == 0"}},
		test: "TestAListingFromBeforeAPauseDoesNotEndIt", complaint: "partition 0 gave 1 events",
	},
	{
		name: "Shutdown does not stop the clients at once",
		edits: []edit{{"processor/keeper.go",
			"context.WithCancelCause(l.p.life)",
			"context.WithCancelCause(context.WithoutCancel(l.p.life))\ncontext.AfterFunc(l.p.life, func() {\ntime.Sleep(time.Second)\nk.stop(partitionclient.ErrShutdown)\n})"}},
		test: "TestShutdownEndsABlockedReceiveAndHandsOutNoQueuedClient", complaint: "Shutdown and Run took 1s",
	},
	{
		name: "Close does not wait for the stop path",
		edits: []edit{{"processor/processor.go",
			"\terr := p.Shutdown(ctx)\n",
			"\tvar err error\n\tp.stop(nil)\n"}},
		test: "TestCloseAndCancelTakeShutdownsPathPastARetainedClient", complaint: "Close took",
	},
	{
		name: "a release overwrites another owner",
		edits: []edit{{"ownership/claim.go",
			"err != nil || stored.Exists() && stored.Owner != c.member.id",
			"err != nil"}},
		test: "TestShutdownLeavesOtherOwnersRecordsAlone", complaint: "intruder",
	},
	{
		name: "the stored ETag is forgotten",
		edits: []edit{{"ownership/claim.go",
			"\t\t\tc.record = got\n",
			"\t\t\t_ = got\n"}},
		test: "TestReleaseCarriesTheStoredETagAndKeepsTheRecord", complaint: "release attempts",
	},
	{
		name: "a claim in flight is not released",
		edits: []edit{{"processor/loop.go",
			"l.releaseStrays([]string{id})",
			""}},
		test: "TestShutdownReleasesAClaimInFlight", complaint: "owner: got a-",
	},
	{
		name: "a failed release fails Shutdown",
		edits: []edit{{"processor/keeper.go",
			"\tk.finish(err != nil)",
			"k.p.board.post(func(n *notes) { n.unsaved = append(n.unsaved, err) })\nk.finish(err != nil)"}},
		test: "TestOneFailedReleaseOnlyWarns", complaint: simulation.ErrUnavailable.Error(),
	},
	{
		name: "an unsaved checkpoint is not reported",
		edits: []edit{{"processor/processor.go",
			"errors.Join(p.board.read().unsaved...)",
			"errors.Join()"}},
		test: "TestShutdownReportsAFinalCheckpointThatWasNotSaved", complaint: "want the store's error",
	},
	{
		name: "a second Shutdown stops again",
		edits: []edit{{"processor/processor.go",
			"\t\tif p.life.Err() != nil {\n\t\t\treturn\n\t\t}\n",
			""}},
		test: "TestASecondShutdownLeavesThingsReleased", complaint: "close of closed channel",
	},
	{
		name: "a member whose claims fail goes on asking",
		edits: []edit{{"processor/decide.go",
			" && f.now.Sub(f.claimFailed) > p.timings.Heartbeat",
			""}},
		test: "TestAMemberWhoseClaimFailedStopsAskingForAWhile", complaint: "got waiting, want active",
	},
}
