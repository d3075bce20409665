package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// finishMutations break the ledger, and the handlers that finish events later.
var finishMutations = []mutation{
	{
		name: "the checkpoint passes an unfinished event",
		rule: "The mark is the last event that is finished together with all before it",
		edits: []edit{{"internal/tenure/ledger.go",
			"entries[i].finished, entries[i].time = true, nil",
			"for j := range i + 1 {\nentries[j].finished = true\n}"}},
		pkg: "internal/tenure", test: "TestTheMarkIsTheEndOfTheFinishedPrefix", complaint: "the mark is",
	},
	{
		name: "the checkpoint passes an event that a client has not acknowledged",
		edits: []edit{{"internal/tenure/ledger.go",
			"open[0].finished && open[0].from <= l.passed",
			"(open[0].finished || l.oneByOne && open[0].address != unknownAddress) && open[0].from <= l.passed"}},
		test: simulationTest, complaint: simulation.Lost,
	},
	{
		name: "a sink's events are saved as they are written",
		edits: []edit{{"internal/dispatch/sink.go",
			"s.tenure.Written(sequence)",
			"s.tenure.FinishThrough(sequence)"}},
		test: simulationTest, complaint: simulation.Lost,
	},
	{
		name: "a mark that goes back is ignored",
		rule: "It takes back every unsaved mark that passed over one",
		edits: []edit{{"internal/tenure/finish.go",
			"c.ledger.skips(event)",
			"false"}},
		pkg: "internal/tenure", test: "TestAMarkThatGoesBackTakesBackThoseThatPassedAnUnfinishedEvent", complaint: "at 3",
	},
	{
		name: "a sink's events are saved before its flush",
		rule: "A sink's events are finished only by a flush that succeeds",
		edits: []edit{{"internal/dispatch/sink.go",
			"\tif s.tenure.Flushing(); ",
			"\tif s.tenure.FinishThrough(events.last); "}},
		pkg: "internal/dispatch", test: "TestASinksEventsAreFinishedOnlyByAFlushThatSucceeds", complaint: "the mark is 2",
	},
	{
		name: "a failed sink's events are not read again",
		rule: "After a failure they are read again from the hub",
		edits: []edit{{"internal/dispatch/sink.go",
			"\ts.tenure.Rewind()\n",
			""}},
		pkg: "internal/dispatch", test: "TestASinksEventsAreFinishedOnlyByAFlushThatSucceeds", complaint: "want 2",
	},
	{
		name: "a sink is flushed before its last flush is saved",
		rule: "A sink is flushed again only once its last flush is saved",
		edits: []edit{{"internal/dispatch/sink.go",
			"s.tenure.SaveMark() == nil",
			"true"}},
		pkg: "internal/dispatch", test: "TestEachFlushIsSavedBeforeTheNext", complaint: "the checkpoints at each flush",
	},
	{
		name: "a failed acknowledgement finishes its event",
		rule: "An event is finished only when its handler has succeeded or DeadLetter has taken it",
		edits: []edit{{"internal/dispatch/async.go",
			"\tcase err == nil:\n\t\ta.conclude",
			"\tcase true:\n\t\ta.conclude"}},
		pkg: "internal/dispatch", test: "TestAnEventIsFinishedOnlyWhenItIsDoneWithNoError", complaint: "the mark is 2",
	},
}
