package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// tenureMutations break a tenure.
var tenureMutations = []mutation{
	{
		name: "the fence writes over a higher epoch",
		edits: []edit{{"internal/tenure/checkpointer.go",
			"checkpoint.Epoch > c.Epoch",
			"false"}},
		pkg: "internal/tenure", test: "TestATenureThatStartsLateLeavesItsSuccessorsCheckpointAlone", complaint: "was written over",
	},
	{
		name: "a save writes over a higher epoch",
		edits: []edit{{"internal/tenure/checkpointer.go",
			"found.Epoch > c.Epoch",
			"false"}},
		pkg: "internal/tenure", test: "TestASaveLeavesASuccessorsCheckpointAlone", complaint: "was written over",
	},
	{
		name: "no wait for work in hand",
		edits: []edit{{"internal/tenure/lifecycle.go",
			"t.awaitWork(reason)",
			"error(nil)"}},
		test: "TestSimulation", complaint: simulation.Repeated,
	},
	{
		name: "a mute link is never reopened",
		edits: []edit{{"internal/tenure/watch.go",
			"drop := h.checkSilence(&at.positions, l.Timings, l.Broker.LongestWait(), time.Now())",
			"_ = h.checkSilence(&at.positions, l.Timings, l.Broker.LongestWait(), time.Now())\nvar drop error"}},
		test: "TestSimulation", complaint: simulation.Stalled,
	},
	{
		name: "a stopped client hands out its buffer",
		edits: []edit{{"internal/tenure/buffer.go",
			"if b.gate.live.Err() != nil || ctx.Err() != nil {",
			"if b.gate.live.Err() != nil || ctx.Err() != nil {\nif b.cursor.buffered() > 0 {\nreturn b.take(maxEvents), nil\n}"}, {"internal/tenure/lifecycle.go",
			"\tt.buffer.recall()\n",
			""}},
		test: "TestShutdownStopsARetainedClientWithAFullBuffer", complaint: "events from an ended client",
	},
	{
		name: "a mark does not end the wait",
		edits: []edit{{"internal/tenure/lifecycle.go",
			"handler != nil || t.buffer.positions().inHand()",
			"true"}},
		test: "TestShutdownWaitsForWorkInHandOnlyAsLongAsNeeded", complaint: "owner of the idle partition",
	},
}
