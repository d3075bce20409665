// Package postgres keeps a consumer group's state in a PostgreSQL table, and applies
// events to the same database exactly once. It does that by committing a handler's
// writes and the partition's checkpoint in one transaction.
//
// Set CHECKPOINTSTORE_POSTGRES_URL, open a worker with service.Open, and run a
// [Store.Handler] that does all its writing in tx:
//
//	store, _, err := worker.Postgres()
//	if err != nil {
//		return err
//	}
//	return worker.Run(ctx, store.Handler(
//		func(ctx context.Context, tx pgx.Tx, _ processor.Partition, events []*azeventhubs.ReceivedEventData) error {
//			_, err := tx.Exec(ctx, "insert into batches (size) values ($1)", len(events))
//			return err
//		}))
//
// With a pool of your own, call [New], give that store to [processor.New], and set the
// processor's Timings option to [Timings]. The store also serves every other kind of
// handler, at least once. A program that imports neither this package nor service
// does not link pgx.
//
// # What exactly-once covers
//
// What the handler writes in its transaction takes effect once for each event. That
// holds through deploys, crashes, frozen processes, lost connections, lost replies to
// COMMIT, and restarts of the database.
//
// It does not cover these:
//
//   - Anything outside the transaction, such as another database, an HTTP call or a
//     variable. The handler can be called again for the same events. Write a row to an
//     outbox table in the transaction, and send it later.
//   - The DeadLetter function. It runs outside the transaction and the checkpoint is
//     saved straight afterwards, so a crash between the two brings the event back. To set
//     an event aside exactly once, write it to a table in the transaction.
//   - A message that the producer sent twice. Those are two events.
//   - A checkpoint that you move back, with the option RestartRecreatedHub or with a
//     forced reset or import. Your tables keep what was applied before.
//   - Events that expire before they are read. They are counted and reported.
//
// [Store.Handler] has the rules that a handler must follow.
//
// # The table and its rights
//
// [New] looks for the table baton_records on the search path, and creates it in the
// first schema if there is none. All groups share it, with a row for each
// [checkpointstore.Record]. The table's comment holds the version of its format, and
// New refuses a version newer than it knows. Back the table up and restore it together
// with your own tables, since the checkpoints say which events those contain.
//
// Since PostgreSQL 15, a role that does not own the database can create the table
// only after:
//
//	GRANT CREATE ON SCHEMA public TO worker;
//
// Once the table exists, this is all that a role needs, or just SELECT with
// [Options.ReadOnly]:
//
//	GRANT SELECT, INSERT, UPDATE, DELETE ON baton_records TO worker;
//
// Let all instances log in as one role, or grant their roles pg_signal_backend. A
// partition's new owner ends any transaction that the former owner left open, so a
// frozen process blocks it for no longer than a lease. An owner that lacks the right to do
// that logs a warning and waits for the locks.
//
// A suspended partition has no new owner, so nobody ends such a transaction there.
// The server's idle_in_transaction_session_timeout is a backstop for that and for a
// missing right, if it is longer than any pause in your handler.
//
// # Pool size
//
// A partition takes one connection from the pool while it handles a batch, and waits
// if none is free. Set pool_max_conns in the URL to the number of partitions that should
// work at once. If a handler uses the pool as well as its transaction, the pool must have
// more connections than the instance has partitions. Otherwise every handler can hold
// one connection while it waits for a second.
//
// The store opens up to four more connections, with the pool's settings and hooks, so
// that busy handlers never delay a heartbeat. One is for the heartbeat, one for the
// group's calls and two for the partitions' calls. Calls that find their connections
// busy are sent together, in one round trip.
//
// # PgBouncer
//
// Transaction mode works. Unless PgBouncer keeps prepared statements (its
// max_prepared_statements is above 0), add default_query_exec_mode=exec to the URL.
// PgBouncer's own pool must have room for every handler and for the heartbeats.
//
// # Failover
//
// Delivery pauses while the database is away, and connections that fall silent are
// replaced within 20 s. If a standby is promoted without the last commits, it lacks
// their checkpoints too, so those events are applied again and still take effect once.
//
// Connect only to the primary. If the URL has several hosts, add
// target_session_attrs=read-write.
//
// # Entra ID
//
// In the pool's BeforeConnect hook, set the password to a token for the scope
// https://ossrdbms-aad.database.windows.net/.default, as an example of [New] does.
// Use sslmode=verify-full: with a weaker mode, any server that answers is given the
// token. Package service and the baton command do both by themselves when the URL has no
// password and names a server in Azure's public, US Government or China cloud. None of
// this has been run against Azure.
//
// # Moving from Blob Storage
//
// Stop the workers, export the checkpoints from the old store and import them into
// the new one, with the baton command or with package admin. The way back is the same.
// Delete the group's old blobs once the move has worked, since a worker that still had
// the old settings would replay events from them.
//
// The official processors cannot share a group that is kept in PostgreSQL. KEDA's Event
// Hubs scaler reads checkpoints from blobs too, so it would take the whole hub for lag.
// Use its Prometheus scaler on the sum of the metric baton_partition_lag. Keep at least
// one replica, since only a running instance reports lag, and no more replicas than
// partitions.
package postgres
