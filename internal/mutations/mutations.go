package main

import "github.com/ehbaton/baton/internal/simulation"

var mutations = []mutation{
	// The simulation's checkers.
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
		name: "no wait for work in hand",
		edits: []edit{{"partitionclient/lifecycle.go",
			"\tc.awaitWork(reason)\n",
			""}},
		test: "TestSimulation", complaint: simulation.Repeated,
	},
	{
		name: "no order within a key",
		edits: []edit{{"processor/window.go",
			"case c == nil:",
			"case true:"}},
		test: "TestSimulation", complaint: simulation.Disorder,
	},
	{
		name: "a mute link is never reopened",
		edits: []edit{{"partitionclient/silence.go",
			"c.dropLink(reason)",
			"_ = reason"}},
		test: "TestSimulation", complaint: simulation.Stalled,
	},
	{
		name: "readiness ignores the partitions",
		edits: []edit{{"processor/health.go",
			"!partition.Healthy",
			"false"}},
		test: "TestSimulation", complaint: simulation.Silent,
	},
	{
		name: "a hold is never lifted",
		edits: []edit{{"processor/attempt.go",
			"w.control.Hold(-1)",
			""}},
		test: "TestSimulation", complaint: simulation.FalseAlarm,
	},
	{
		name: "a failed OnEnd is saved",
		edits: []edit{{"processor/worker.go",
			"w.control.Unmark(err)",
			""}},
		test: "TestSimulation", complaint: simulation.Unflushed,
	},
	{
		name: "a partition with no owner is not listed",
		edits: []edit{{"processor/progress.go",
			"l.unowned = overdue",
			""}},
		test: "TestALostDeleteRightFailsReadinessAndIsSeldomLogged", complaint: "unowned: got 0",
	},

	// Rules that only a rare order of events puts to use.
	{
		name: "Process does not drain",
		edits: []edit{{"processor/process.go",
			"_ = p.Drain(p.life)",
			""}},
		test: "TestProcessHandlesEventsUntilAPeerIsWaiting", complaint: "events handled during the drain",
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
		edits: []edit{{"ownership/look.go",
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

	// Shutdown stops delivery at once.
	{
		name: "Shutdown does not stop the clients at once",
		edits: []edit{{"processor/holding.go",
			"context.WithCancelCause(l.life)",
			"context.WithCancelCause(context.WithoutCancel(l.life))\ncontext.AfterFunc(l.life, func() {\ntime.Sleep(time.Second)\nh.stop(partitionclient.ErrShutdown)\n})"}},
		test: "TestShutdownEndsABlockedReceiveAndHandsOutNoQueuedClient", complaint: "Shutdown and Run took 1s",
	},
	{
		name: "a stopped client hands out its buffer",
		edits: []edit{{"partitionclient/client.go",
			"if c.live.Err() != nil {\n\t\t\treturn nil, context.Cause(c.live)",
			"if c.live.Err() != nil {\nif c.terminus.buffered() > 0 {\nreturn c.take(maxEvents), nil\n}\nreturn nil, context.Cause(c.live)"}, {"partitionclient/lifecycle.go",
			"\tc.terminus.discard()\n",
			""}},
		test: "TestShutdownStopsARetainedClientWithAFullBuffer", complaint: "events from an ended client",
	},
	// It waits for work in hand, only as long as needed.
	{
		name: "a mark does not end the wait",
		edits: []edit{{"partitionclient/lifecycle.go",
			"c.closed || c.handler == nil && !c.terminus.inHand()",
			"c.closed"}},
		test: "TestShutdownWaitsForWorkInHandOnlyAsLongAsNeeded", complaint: "owner of the idle partition",
	},
	{
		name: "Close does not wait for the stop path",
		edits: []edit{{"processor/processor.go",
			"\terr := p.Shutdown(ctx)\n",
			"\tvar err error\n\tp.stop(nil)\n"}},
		test: "TestCloseAndCancelTakeShutdownsPathPastARetainedClient", complaint: "Close took",
	},
	// It releases only its own records, with the stored ETag.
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
		edits: []edit{
			{"processor/holding.go", "h.releaseStray() // the claim may have landed", "h.finish(nil)"},
			{"processor/loop.go", "\t\tl.releaseStrays()\n", ""},
		},
		test: "TestShutdownReleasesAClaimInFlight", complaint: "owner: got a-",
	},
	// A failed release only warns, and a failed checkpoint is reported.
	{
		name: "a failed release fails Shutdown",
		edits: []edit{{"processor/holding.go",
			"if err = release(ctx); err != nil {",
			"if err = release(ctx); err != nil {\nh.loop.unsaved = append(h.loop.unsaved, err)"}},
		test: "TestOneFailedReleaseOnlyWarns", complaint: simulation.ErrUnavailable.Error(),
	},
	{
		name: "an unsaved checkpoint is not reported",
		edits: []edit{{"processor/processor.go",
			"errors.Join(p.unsaved...)",
			"nil"}},
		test: "TestShutdownReportsAFinalCheckpointThatWasNotSaved", complaint: "want the store's error",
	},
	// It is safe twice.
	{
		name: "a second Shutdown stops again",
		edits: []edit{{"processor/processor.go",
			"\tif p.life.Err() != nil {\n\t\treturn\n\t}\n\tp.runErr",
			"\tp.runErr"}},
		test: "TestASecondShutdownLeavesThingsReleased", complaint: "close of closed channel",
	},
	{
		name: "a member whose claims fail goes on asking",
		edits: []edit{{"processor/loop.go",
			" && time.Since(l.claimFailed) > l.options.Timings.Heartbeat",
			""}},
		test: "TestAMemberWhoseClaimFailedStopsAskingForAWhile", complaint: "got waiting, want active",
	},
}
