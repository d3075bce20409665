package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// tenureMutations break a partition client.
var tenureMutations = []mutation{
	{
		name: "no wait for work in hand",
		edits: []edit{{"partitionclient/lifecycle.go",
			"\tc.awaitWork(reason)\n",
			""}},
		test: "TestSimulation", complaint: simulation.Repeated,
	},
	{
		name: "a mute link is never reopened",
		edits: []edit{{"partitionclient/silence.go",
			"c.dropLink(reason)",
			"_ = reason"}},
		test: "TestSimulation", complaint: simulation.Stalled,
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
	{
		name: "a mark does not end the wait",
		edits: []edit{{"partitionclient/lifecycle.go",
			"c.closed || c.handler == nil && !c.terminus.inHand()",
			"c.closed"}},
		test: "TestShutdownWaitsForWorkInHandOnlyAsLongAsNeeded", complaint: "owner of the idle partition",
	},
}
