package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// operatorMutations break the commands that change a running group.
var operatorMutations = []mutation{
	{
		name: "suspend does not wait for the owner",
		edits: []edit{{"admin/suspend.go",
			"\tw := g.newWait(\"\", toSuspend)\n",
			"\tif err == nil {\nreturn suspended, nil\n}\nw := g.newWait(\"\", toSuspend)\n"}},
		test: "TestSimulation", complaint: simulation.Unsuspended,
	},
	{
		name: "a killed command's suspension stands",
		edits: []edit{{"ownership/roster.go",
			"named(suspension.Holder)",
			"_ = suspension"}},
		test: "TestSimulation", complaint: simulation.Stalled,
	},
	{
		name: "a claim trusts its look about suspensions",
		edits: []edit{{"processor/keeper.go",
			"if suspended {",
			"if suspended && false {"}},
		test: "TestAClaimFromALookBeforeTheSuspensionDeliversNothing", complaint: "owner: got a-",
	},
}
