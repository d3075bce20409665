package main

import "github.com/ehbaton/baton/internal/testkit/simulation"

// operatorMutations break the commands that change a running group.
var operatorMutations = []mutation{
	{
		name: "suspend does not wait for the owner",
		edits: []edit{{"admin/suspend.go",
			"\tv := g.join(",
			"\tif err == nil {\nreturn suspended, nil\n}\nv := g.join("}},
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
		name: "a claim trusts its listing about suspensions",
		edits: []edit{{"internal/tenure/lifecycle.go",
			"; suspended {",
			"; suspended && false {"}},
		test: "TestAClaimFromAListingBeforeTheSuspensionDeliversNothing", complaint: "owner: got a-",
	},
}
