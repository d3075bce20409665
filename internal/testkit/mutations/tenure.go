package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// tenureMutations break a partition client.
var tenureMutations = []mutation{
	{
		name: "the fence writes over a higher epoch",
		edits: []edit{{"partitionclient/checkpointer.go",
			"checkpoint.Epoch > c.Epoch",
			"false"}},
		pkg: "partitionclient", test: "TestATenureThatStartsLateLeavesItsSuccessorsCheckpointAlone", complaint: "was written over",
	},
	{
		name: "a save writes over a higher epoch",
		edits: []edit{{"partitionclient/checkpointer.go",
			"found.Epoch > c.Epoch",
			"false"}},
		pkg: "partitionclient", test: "TestASaveLeavesASuccessorsCheckpointAlone", complaint: "was written over",
	},
	{
		name: "no wait for work in hand",
		edits: []edit{{"partitionclient/lifecycle.go",
			"c.awaitWork(reason)",
			"error(nil)"}},
		test: "TestSimulation", complaint: simulation.Repeated,
	},
	{
		name: "a mute link is never reopened",
		edits: []edit{{"partitionclient/watch.go",
			"drop := h.checkSilence(&t.place, l.Timings, l.Broker.LongestWait(), time.Now())",
			"_ = h.checkSilence(&t.place, l.Timings, l.Broker.LongestWait(), time.Now())\nvar drop error"}},
		test: "TestSimulation", complaint: simulation.Stalled,
	},
	{
		name: "a stopped client hands out its buffer",
		edits: []edit{{"partitionclient/buffer.go",
			"if b.gate.live.Err() != nil || ctx.Err() != nil {",
			"if b.gate.live.Err() != nil || ctx.Err() != nil {\nif b.terminus.buffered() > 0 {\nreturn b.take(maxEvents), nil\n}"}, {"partitionclient/lifecycle.go",
			"\tc.buffer.recall()\n",
			""}},
		test: "TestShutdownStopsARetainedClientWithAFullBuffer", complaint: "events from an ended client",
	},
	{
		name: "a mark does not end the wait",
		edits: []edit{{"partitionclient/lifecycle.go",
			"handler != nil || c.buffer.place().inHand()",
			"true"}},
		test: "TestShutdownWaitsForWorkInHandOnlyAsLongAsNeeded", complaint: "owner of the idle partition",
	},
}
