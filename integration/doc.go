// Package integration has only tests: Baton over real sockets, as separate
// processes, beside the official processors, and from outside the module.
//
// # What the tests run against
//
// The event hub is always the emulator, unless TestLive is built with the live tag. The
// store depends on the test:
//
//   - Link recovery, epochs, errors at start, shutdown and other SDKs' records use the
//     emulator's Blob Storage.
//   - Fleets of "baton consume" processes under signals and outages use Azurite. So do
//     mixed fleets with the official Go and JavaScript processors.
//   - Exactly-once under signals, cut connections and a crash of the server uses
//     PostgreSQL, also through PgBouncer. Most of those tests are in package postgres.
//   - Each store's own package runs storetest: in memory, on the emulator, on Azurite and on
//     PostgreSQL.
//
// "make test" installs Azurite and the JavaScript SDK with "npm ci", and runs everything
// but the simulation of 200 instances under the race detector. Plain "go test ./..." skips
// the tests that need a missing package or server, and says so. Set BATON_REQUIRE_NODE=1 or
// BATON_REQUIRE_POSTGRES=1 to turn those skips into failures.
//
// # The live suite
//
// TestLive runs on the emulator by default, and on Azure with the live build tag. It has
// been run only on the emulator. The Azure path is compiled, vetted and linted, and differs
// only in reading the environment and in signing in through azidentity.
//
// Its scenarios show that:
//
//   - A second run resumes after the checkpoint, in every partition.
//   - No event is lost or repeated when, under traffic, a peer joins and the first
//     instance drains.
//   - A reader with a lower epoch is refused. One with a higher epoch takes one link while
//     the others go on, and the partition resumes when it leaves.
//   - A client that the application has kept stops at shutdown, and a second instance
//     claims its partition without waiting for a lease.
//   - Tokens that claim to last 10 s are renewed under running links, with no warning.
//     This needs a token credential, and is skipped with a key.
//   - checkpointstore.Blob passes storetest.
//
// On the emulator it runs twice, with connection strings and with a fake token credential
// over TLS:
//
//	go test ./integration -run '^TestLive$' -v
//
// # Resources on Azure
//
//   - An Event Hubs namespace of any tier, with one throughput unit. Port 5671 must be
//     reachable.
//   - An event hub with 2 to 8 partitions. It may hold old events, but nothing else may send
//     to it during a run.
//   - A consumer group with no other reader, since the suite would take that reader's
//     links. $Default will do.
//   - A general-purpose v2 storage account, without hierarchical namespace, blob soft delete
//     or versioning.
//
// An identity needs the roles Azure Event Hubs Data Sender and Azure Event Hubs Data Receiver
// on the hub. It also needs Storage Blob Data Contributor on the whole account, so that it
// can create containers. With connection strings, use a policy that has Send and Listen, and
// the storage account's key.
//
// The suite sends small events, about five a second to each partition during the handoff,
// and they stay in the hub until they expire. Each scenario, and each rule of storetest,
// creates a container named baton-test- with a random suffix, and deletes it afterwards.
// A run that is killed leaves its current container behind.
//
// # Running on Azure
//
// The variables differ from the command's, so that a shell which is set up for production
// cannot point the suite at it.
//
//	BATON_LIVE_EVENTHUB_CONNECTION_STRING  the namespace's or the hub's connection string
//	BATON_LIVE_EVENTHUB_NAMESPACE          or the namespace's host name, for azidentity
//	BATON_LIVE_EVENTHUB_NAME               the hub, unless the string has an EntityPath
//	BATON_LIVE_EVENTHUB_CONSUMER_GROUP     optional; the default is $Default
//	BATON_LIVE_STORAGE_CONNECTION_STRING   the storage account's connection string
//	BATON_LIVE_STORAGE_ENDPOINT            or the Blob service's URL, for azidentity
//
// A connection string wins over a namespace or an endpoint. With neither, the test fails
// and names what to set.
//
//	az login
//	export BATON_LIVE_EVENTHUB_NAMESPACE=NAMESPACE.servicebus.windows.net
//	export BATON_LIVE_EVENTHUB_NAME=baton-test
//	export BATON_LIVE_STORAGE_ENDPOINT=https://ACCOUNT.blob.core.windows.net
//	go test -tags live ./integration -run '^TestLive$' -count 1 -v
//
// The tag changes only TestLive. The other tests stay on loopback.
package integration
