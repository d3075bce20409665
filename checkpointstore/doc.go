// Package checkpointstore is where a consumer group keeps its checkpoints, and where
// its members record who owns each partition. Choose a store, and give it to
// processor.New:
//
//   - [Blob] uses Azure Blob Storage, where the official SDKs keep their checkpoints.
//   - [Memory] lasts only as long as the process, and is for tests.
//   - Package postgres has a store in a PostgreSQL table, and a handler whose writes take
//     effect exactly once.
//
// Package service opens a store from environment variables. To open a Blob store yourself:
//
//	client, err := container.NewClient(containerURL, credential, checkpointstore.BlobClientOptions())
//	if err != nil {
//		return err
//	}
//	store, err := checkpointstore.NewBlob(client, nil)
//
// A store only keeps small named records, and changes one at a time by compare-and-swap.
// It does not know what they mean, and it has no transaction across records. A write
// that fails may still have taken effect. To read or move a group's checkpoints, use
// package admin, and do not write the records yourself.
//
// # Setting up Blob Storage
//
// The container must exist. Use one for each consumer group.
//
// A processor needs the rights to read, write, delete and list. The role Storage Blob
// Data Contributor has them, and so do the account key and a signature with sp=rwdl. The
// official processors do not need to delete, but Baton does in order to take over from a
// dead instance, and it does not start without that right.
//
// Use a general-purpose v2 account in the workers' region, with hierarchical namespace,
// soft delete and versioning turned off. With the last two, every write would leave
// a hidden version that slows listing.
//
// # Writing another store
//
// Implement [Store], whose comments are the whole contract, and test it with
// [github.com/ehbaton/baton/checkpointstore/storetest.Run]. Make the errors that no
// retry can mend match [ErrNoContainer] or [ErrAccessDenied], so that a processor with
// wrong settings fails at start and does not wait for an outage to end.
package checkpointstore
