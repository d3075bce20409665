// Package tenure reads one partition for one tenure, the stretch between a claim and its release or
// loss, and judges the partition's condition. An application sees a [Tenure] as a
// partitionclient.Client, which has only the methods that are meant for it, and documents them.
//
// A tenure has four parts, and each guards its own state. The linker keeps a link to the hub. The
// buffer carries events to the application, and takes its marks. The checkpointer saves the mark.
// The gate says whether events may be delivered. One goroutine, Tenure.run, takes the tenure
// through its stages, and helpers keep the link, probe the partition's end and save on a timer.
//
// Times in this comment are at the default timings.
//
// # Keeping former owners out
//
// Each tenure has an epoch that is higher than any before it, and uses it twice. Links attach with
// the epoch as their owner level, so the hub detaches a former owner and refuses it afterwards. And
// a new owner stamps its epoch on the checkpoint, and starts after the position in that write
// (checkpointer.fence). Nothing is written over a higher epoch, so from the stamp on, every write
// of a former owner fails.
//
// A write that reports a conflict is read back, since it may have landed with its reply lost
// (checkpointer.reconcile). If the stamp has been erased, as an official processor's write does,
// the tenure confirms its ownership before it stamps again. A save never undoes a later position
// that it finds there.
//
// The gate checks the lease at each receive. After a pause, or after its link was stolen, a tenure
// also holds events back until the store has confirmed the ownership. If the partition is still
// this member's, the thief was an outside reader that may leave, so the linker backs off and tries
// again.
//
// An owner reads the partition's suspension after its claim has landed, because the listing behind
// the claim may be older than the suspension.
//
// # Where reading starts
//
// A partition with a checkpoint starts after it. For the others, "latest" is turned into a saved
// position for every partition before any instance reads one, so that a crash or a reconnect cannot
// move the start. A partition above the highest checkpoint was added later, and is read from its
// first event. Source.pinAll explains the order of writes that keeps this true.
//
// A partition that has never had an event is noted as owed from event 0 at its first probe. Its
// first events could otherwise expire unreported. The checkpoint moves past events that have
// expired, or that precede a start time, as soon as that is known, and never past an event that
// could still be delivered.
//
// A position means nothing in a hub that was deleted and made again, so a tenure refuses a
// checkpoint of an earlier hub. Only a later hub replaces an earlier one, since a description of
// the hub can be stale. An official processor's checkpoint does not name its hub. It is taken for
// an earlier hub's if it was written over a second before this hub was created.
//
// # Finishing events
//
// The ledger records which delivered events are finished, in whatever order they finish. The mark
// is the last event that is finished together with all before it, and only the mark is saved. So a
// checkpoint never passes unfinished work. Finished events beyond an unfinished one are not stored,
// since the official SDKs would ignore such a record, and they repeat after a crash.
//
// A client's mark normally covers all earlier events too. A mark that goes back to an unmarked
// event shows that the application finishes events out of order. It takes back every unsaved mark
// that passed over one (cursor.distrustMarks).
//
// # Links that break or go mute
//
// A broken link is reopened after the last event received, at once and then with backoff, so
// recovery repeats nothing and keeps the order. That position is only in memory (see the type
// cursor). A new tenure never starts after an event that was only delivered.
//
// A link can also go mute while its connection lives. To notice that, the linker probes the
// partition's end every 10 s. If the end lies ahead and the link brings nothing for 5 s more, the
// link is reopened one event early. Whether that event comes again tells a mute link from one that
// has nothing to bring, and the replayed event is not delivered. A new link gets 20 s for its first
// event, and twice as long each time (health.checkSilence). If three probes in a row fail, a silent
// link is reopened anyway.
//
// An event therefore waits behind a mute link for 15 s at most, or until 25 s after the attach if
// the link has brought nothing. While the hub makes links take turns, add two turns. Probes are
// paced, so on a hub of over 200 partitions the bound is 50 ms for each partition plus 5 s, which
// is 56 s for 1,024. On an idle hub they are also what uncovers a silent connection. A first event
// that takes over 20 s may be delayed up to three times as long, by the reopening.
//
// Kafka's commit markers use sequence numbers that have no event. Up to 64 at a partition's end
// count as caught up once a new link has replayed the last event and then brought nothing for 5 s.
// This skips nothing, since the link stays open. With no event to replay, they are reported as a
// mute link until an event comes, or for a minute if there is only one. A marker that expires
// before it was inferred counts as a missed event.
//
// # Offsets and sequence numbers
//
// An edit of the checkpoint or a forced geo failover can make a position's offset and sequence
// number name different events. So a link attaches by offset, and its first event is checked
// against the sequence number. If they disagree, reading starts at the earlier of the two. If
// events were already delivered, that takes a new tenure, because sequence numbers only rise within
// one.
//
// If the hub refuses an offset, the link falls back to the sequence number, unless a failover may
// have given that number to another event. The partition then stops. That is so when a
// geo-replicated hub refuses an offset of its own form. It is also so when replication has ended,
// if the event with that number was enqueued later than the one that was read.
//
// A gap in the sequence numbers means that events have expired, if no older event is left. Where
// the hub's begin number denies that, the oldest event is read to find out, since that number can
// trail. This is done for a gap at the start of a link, and for one of over 64 numbers
// (feed.explainGap).
//
// # Checkpoints that the store loses
//
// An instance remembers each partition's checkpoint, from its own tenures and from listings. Where
// the store has none, it puts that back, and warns. A partition that a peer was reading may then
// repeat up to a minute, which is the age of a listing. For a [Committer] it puts back the group's
// start, because a database that has lost the checkpoint has lost the commits too. Rows that were
// deleted by hand look the same.
//
// A newcomer may reach the emptied store first, and start at a later event. Its checkpoint says
// where it began, so an instance that knew an earlier position puts that back under a higher epoch.
// With a Committer it only logs an error, since going back would apply events twice.
//
// # Stopping
//
// A handoff, a shutdown and a closed client all take one path, in Tenure.run:
//
//  1. Delivery stops at once, buffered events included.
//  2. The tenure waits until every event that the application was given is finished, and a sink is
//     flushed. The wait also ends when the client is closed, at the drain timeout, or with the
//     context of Shutdown.
//  3. The checkpoint is saved. A handoff keeps trying through an outage, and for three leases while
//     the store takes heartbeats but not the checkpoint. A shutdown retries for 2.5 s, waits 5 s
//     for a call that hangs, and reports a failure.
//  4. The handler's OnStop runs, and package ownership then releases the partition.
//
// In a run with a [Cutoff], events at or after it are received, but never delivered. The tenure
// stops only once the events before its cutoff are finished, and a batch or a sink does not wait
// for more.
//
// # The partition's condition
//
// History.judge is the one function that decides a partition's state, which the status, readiness,
// the metrics and the log all show. Besides the faults that it knows, it reports any partition
// whose events have waited for 30 s while its mark has not moved. That takes up to 33 s from the
// probe that finds the events, plus MaxBatchWait. For an application that reads clients, delivery
// counts as moving too, unless it keeps closing them.
//
// The owner stores the state in the ownership record while it is unhealthy: at once if it is held
// or failed, and otherwise once it has lasted 5 s. A pause is never stored, since the store is then
// out of reach. Package admin passes the stored state on, and adds only what no owner can say: that
// there is no owner, that the owner is an official processor, or that the partition is suspended.
//
// The text of the application's errors may hold a secret, so it never reaches the store. Whatever
// is stored or served by a probe goes through [Public].
package tenure
