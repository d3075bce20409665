package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// handlerMutations break the handler runtime.
var handlerMutations = []mutation{
	{
		name: "no order within a key",
		edits: []edit{{"internal/dispatch/window.go",
			"case c == nil:",
			"case true:"}},
		test: "TestSimulation", complaint: simulation.Disorder,
	},
	{
		name: "a hold is never lifted",
		edits: []edit{{"internal/dispatch/attempt.go",
			"w.control.Hold(-1)",
			""}},
		test: "TestSimulation", complaint: simulation.FalseAlarm,
	},
	{
		name: "a failed OnEnd is saved",
		edits: []edit{{"internal/dispatch/worker.go",
			"w.control.Unmark(err)",
			""}},
		test: "TestSimulation", complaint: simulation.Unflushed,
	},
	{
		name: "Process does not drain",
		edits: []edit{{"processor/process.go",
			"_ = p.Drain(p.life)",
			""}},
		test: "TestProcessHandlesEventsUntilAPeerIsWaiting", complaint: "events handled during the drain",
	},
}
