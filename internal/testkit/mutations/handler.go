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
			"w.tenure.Lift(sequence)",
			""}},
		test: "TestSimulation", complaint: simulation.FalseAlarm,
	},
	{
		name: "a declined error is dead-lettered",
		edits: []edit{{"internal/dispatch/attempt.go",
			"declined = w.decline(failed, cause); declined != nil",
			"declined = w.decline(failed, cause); false"}},
		test: "TestAnOutageOfTheSinkDeadLettersNoEvent", complaint: "dead letters during the outage",
	},
	{
		name: "a call is left behind at its timeout",
		edits: []edit{{"internal/dispatch/call.go",
			"err := call(ctx)",
			"result := make(chan error, 1); go func() { result <- call(ctx) }(); var err error; select { case err = <-result: case <-ctx.Done(): err = ctx.Err() }"}},
		test: "TestACallThatIgnoresItsTimeoutFailsLivenessAndKeepsItsPlace", complaint: "calls beside the one that is stuck",
	},
	{
		name: "Process does not drain",
		edits: []edit{{"processor/process.go",
			"_ = p.Drain(p.life)",
			""}},
		test: "TestProcessHandlesEventsUntilAPeerIsWaiting", complaint: "events handled during the drain",
	},
}
