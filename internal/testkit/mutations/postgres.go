package main

// postgresMutations break exactly-once. They need a PostgreSQL server.
var postgresMutations = []mutation{
	{
		name: "a commit ignores the checkpoint's epoch",
		edits: []edit{{"postgres/transaction.go",
			"metadata @> $4::jsonb",
			"$4::jsonb is not null"}},
		pkg: "postgres", test: "TestACommitUnderAFormerEpochHasNoEffect", complaint: "a former owner committed",
	},
	{
		name: "a commit ignores the checkpoint's position",
		edits: []edit{{"postgres/transaction.go",
			"metadata @> $5::jsonb",
			"$5::jsonb is not null"}},
		pkg: "postgres", test: "TestACommitDoesNotSkipWhatTheDatabaseHasLost", complaint: "not exactly once",
	},
}
