// Package processor reads an Azure event hub with any number of instances of your program. It
// shares the partitions among them, gives each event to your handler, and keeps the progress in
// a checkpoint store.
//
//	p, err := processor.New(hub, store, nil)
//	if err != nil {
//		return err
//	}
//	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
//	defer stop()
//	err = p.Process(ctx, processor.EventHandler(handle), nil)
//	return errors.Join(err, p.Close(context.Background()))
//
// The example of [New] makes the hub and the store for Azure. Package
// [github.com/ehbaton/baton/service] makes them from environment variables, adds probes and
// metrics, and is all that most programs need beside a [Handler]. To run the receive loop
// yourself, see package [partitionclient].
//
// # What is not guaranteed
//
//   - An event may be handled twice. After a crash, the next owner starts at the last
//     checkpoint. Make the handler safe to repeat, or use that of package
//     [github.com/ehbaton/baton/postgres], whose writes take effect exactly once.
//   - A call that is running cannot be stopped. An instance that froze may finish one after
//     another has taken over. Use [Partition.Epoch] to refuse its writes.
//   - Delivery pauses once the store has been unreachable for a lease.
//   - Events expire from the hub whether or not they were read. That is reported, but cannot be
//     prevented.
//
// # What is guaranteed
//
//   - A deploy or a scale-out repeats no event and loses none, provided that the work in hand
//     succeeds within the drain timeout.
//   - A failing event is not skipped unless you ask for that.
//   - A former owner cannot move a checkpoint back.
//   - A partition that stops says so in the log and in [Processor.Status].
//
// # Words
//
//   - A checkpoint is the stored position of a partition: all events up to it are finished.
//   - A member is an instance that has joined the consumer group. Its lease is the record by
//     which it shows its peers that it is alive. As a length of time, a lease means
//     [Timings.Lease].
//   - A tenure is one instance's turn at reading one partition. Its epoch is a number that is
//     higher than that of the last tenure.
//   - A link is the stream over which the hub sends one partition's events.
//   - A handoff moves a partition in good order. The owner stops delivery, waits for the work
//     in hand (the events that it has delivered), saves the checkpoint, and releases the
//     partition to a waiting peer. [Timings.DrainTimeout] bounds the wait.
//   - A partition is held while it waits at a failure of your code.
//   - An official processor is the event processor of an Azure SDK. It can share a consumer
//     group with this one.
//
// Times in this documentation are those of the default [Timings].
//
// # Where to look
//
//   - [Handler] says which kind of handler suits a job, and what happens when it fails.
//   - [ProcessOptions] has batches, concurrency, retries, timeouts, dead letters and hooks.
//   - [StartPosition] says where reading starts, and [Options.Until] makes a run end by itself.
//   - [Balance] shares partitions by load.
//   - [Processor.Liveness], [Processor.Readiness] and [PartitionState] describe health.
//
// # Memory
//
// [Options.MemoryBudget] bounds the events that a processor has asked the hub for, has
// buffered, or has given to the handler and not yet seen finished. An event counts as its
// content, rounded up by at most an eighth, plus 1 KiB. One that consists of very many small
// AMQP values is far larger once decoded, so a handler gets only as many of those as fit, and
// at least one. If you read partition clients yourself, an event counts until you mark it or
// call ReceiveEvents again.
//
// Each owned partition has an equal share of the budget and never borrows, so a partition that
// is held does not slow the others. A batch or a window is never larger than the share. Raise
// the budget if large events leave batches short or Concurrency unused. Raise it too if a
// distant hub is read slowly, since a partition may get as little as half its share in each
// round trip.
//
// The budget does not bound these:
//
//   - The process. Go lets the heap grow to twice what is live, and an event that a handler has
//     is in memory twice: decoded, and as it arrived. Allow 100 MB plus four times the budget,
//     or set GOMEMLIMIT.
//   - One event in each partition, or two if you read clients yourself. This lets an event
//     through that is larger than the share.
//   - A sudden rise in the size of events. The hub is asked for a number of events, which is
//     chosen by the sizes of the latest. If they turn out far larger, the link is reopened once
//     the partition has one and a half shares, but what is on its way still arrives. At worst
//     that is twice [Options.Prefetch] events in each partition, or six for each event that a
//     new tenure has seen so far. A smaller budget hardly lowers this peak, so lower Prefetch
//     if many partitions may jump in size at once.
//   - A share that has just shrunk, as when the instance takes over partitions. A buffer of
//     more than one and a half shares is dropped within seconds and read again. The handler
//     keeps the events that it has.
//   - Events that your code keeps, and whatever a [Sink] buffers.
//
// # Metrics
//
// [Options.MeterProvider] receives these metrics. Each has the attributes hub and
// consumer_group, and any that follow its name here. In Prometheus the dots become underscores,
// counters end in _total, times in _seconds and sizes in _bytes.
//
// Gauges of the instance:
//
//   - baton.member (owner, lease) is always 1. Its attributes give the owner id and the
//     [LeaseState].
//   - baton.lease.held is 1 while the instance may deliver events, and otherwise 0.
//   - baton.impaired is 1 while [Status.Impaired] is set, and otherwise 0.
//   - baton.partitions.owned counts the partitions that the instance owns.
//   - baton.memory.used is the bytes of events that have arrived and count against the memory
//     budget.
//   - baton.load is the sum of the loads of the instance's partitions.
//
// Gauges of the whole group, which every instance reports:
//
//   - baton.partitions.unowned counts the partitions that have had no live owner for 20 s.
//   - baton.partitions.suspended counts the partitions that an operator has suspended.
//   - baton.balance.by_load is 1 while the group shares by load, and otherwise 0.
//
// Gauges of a partition, which its owner reports with the attribute partition:
//
//   - baton.partition.state (state) is always 1. Its attribute gives the [PartitionState].
//   - baton.partition.healthy is 0 while something keeps the partition from progressing, and
//     otherwise 1.
//   - baton.partition.epoch is the tenure's epoch.
//   - baton.partition.delivered is the sequence number of the last event delivered.
//   - baton.partition.checkpoint is the sequence number of the stored checkpoint.
//   - baton.partition.lag counts the events not yet finished, as of the latest [Timings.Probe].
//     One instance reports it for a suspended partition too.
//   - baton.partition.lag_time is the age of the oldest of those events, in seconds. For a
//     suspended partition it is an upper bound.
//   - baton.partition.last_missed is the Unix time at which events were last found to have
//     expired unread, or 0. It is kept in the checkpoint, so it outlives the process that found
//     them. One instance reports it for a suspended partition too.
//   - baton.partition.load is the events that arrive in a second, times their weight. See
//     [Balance].
//
// Counters:
//
//   - baton.tenure.ends (reason) counts the tenures that have ended. The reason is handoff,
//     suspended, finished (at Options.Until), shutdown, lost (to another instance), closed (see
//     [partitionclient.ErrClosed]) or failed (with a [partitionclient.CheckpointError]).
//   - baton.link.recoveries (reason) counts the links to the hub that were reopened. The reason
//     is lost, stolen (by an outside reader), mute (silent although events wait) or position
//     (the hub refused the offset).
//   - baton.events.missed (partition) counts the events that expired unread. A partition's
//     first collection shows 0, so that the next shows an increase for an alert to see.
//   - baton.events.dead_lettered (partition) counts the events that DeadLetter has taken.
//
// Histograms, in seconds:
//
//   - baton.handler.duration (outcome) times one handler call, or one Write or Flush of a sink.
//     For an [AsyncHandler] the time runs until done is called. The outcome is ok or error.
//   - baton.store.duration (operation, outcome) times one call of the store. The operation is
//     list, get, put or delete. The outcome is ok, conflict, cancelled or error.
//
// Package service and the baton command add the counter baton_log_lines_dropped_total, which
// has no attributes. It counts the log lines that standard error did not take.
//
// # Tracing
//
// With [Options.TracerProvider], each handler call has a consumer span named "process HUB",
// which the handler's context carries. A sink's flush has one named "flush HUB".
//
// Each span starts a trace of its own. A process span links to the sender of each of its
// events, which it finds in the properties traceparent and tracestate, or else Diagnostic-Id.
// These may be strings or bytes, and a value that is not in the W3C form is ignored.
//
// The attributes are OpenTelemetry's for messaging, which are not yet stable, and
// baton.sequence_number, which is that of the first event. A failure sets the span's status and
// error.type, and the span records the error's text.
package processor
