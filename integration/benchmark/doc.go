//go:build linux

// Command benchmark measures Baton beside the official azeventhubs.Processor and
// beside bare PartitionClient loops. It prints a report of Markdown tables and can
// draw two charts. Every figure comes from the emulator over loopback. On Azure,
// the network and the throughput units set other limits.
//
// Run it from a checkout, on Linux, with 4 GiB of memory and nothing else running.
// The sections and scenarios whose names begin with postgres need PostgreSQL's
// initdb and postgres programs, and start servers of their own.
//
//	go run ./integration/benchmark -charts docs/charts > report.md
//
// The defaults are those of the figures in docs/performance.md. Allow 40 minutes
// on two cores. Progress goes to standard error. A section's tables are printed,
// and its chart is written, as soon as the section ends.
//
// # Flags
//
// The flag -h lists all flags with their defaults. These are the ones that need explaining:
//
//   - -only chooses sections and scenarios by the names below. The section fleet
//     is all of the scenarios, and -sides chooses who takes part in them.
//   - -charts writes fleets.svg and throughput.svg to a directory. A directory
//     that cannot take them is refused before anything is measured.
//   - -quick uses tiny sizes and one run, to show that the benchmark works. Fleets
//     keep their timings, so they still take minutes.
//   - -longer multiplies the timed events, and the emulator's memory with them.
//     A backlog otherwise lasts a few seconds, which is time for about one of
//     Baton's checkpoints.
//   - -parallel is how many of Baton's fleets run at once. As many official fleets
//     run beside them. On two cores, 16 of Baton's lengthen each other's pauses.
//   - -official-checkpoint is how often the official processors of a fleet
//     checkpoint, which decides how many events they repeat. With 0 they save
//     after every event, and pay a store request for each.
//
// # Reading the report
//
// A figure is the median of its runs, followed by the lowest and the highest if
// they differ. A target is judged on the median, unless it says "in every run".
// A missed target is a result, and does not make the command fail.
//
// A run that could not be measured is listed after its section's tables, which
// leave it out. The benchmark goes on, and exits with status 1 at the end.
//
// # What all measurements share
//
// The emulator runs in the benchmark's process and adds 10 ms to every store call,
// unless a table gives a round trip. Each consumer is a process of its own, and
// each run begins with an empty store.
//
// The official processor has its own blob checkpoint store and its default timings.
// It checkpoints every 5 s, as Baton does, and once more before it releases its
// partitions on exit. It writes no checkpoint for a partition that it has lost,
// because that could rewind the new owner's. Outside the fleets it uses the greedy
// strategy, since the strategy changes only how soon it claims partitions.
//
// # Sections
//
// The report gives each section's sizes and targets beside its figures.
//
//   - throughput measures events a second and CPU time per event on a backlog, for
//     Baton's batch and event handlers, the official processor and a bare loop.
//   - checkpoints compares Baton's rate with that of an official processor that
//     saves a checkpoint after every batch, and so replays less after a crash.
//   - concurrency gives each event to a handler that waits 5 ms. Baton handles
//     different keys at once, and the official processor handles events in order.
//   - finishing compares an AsyncHandler that acknowledges late with the rate that
//     its Window allows. It also compares a prompt one and a sink with an EventHandler.
//   - latency measures the time from enqueue to handler under steady traffic.
//   - memory measures peak resident size behind a slow handler, and whether that
//     grows with the backlog.
//   - postgres compares Store.Handler with the same transactions without a checkpoint.
//   - postgres-network starts one instance far from its database, and then makes
//     its open connections fall silent.
//   - budget measures the peak resident size of baton consume with large events,
//     when its output is read quickly, slowly or not at all.
//   - consume compares the CPU time of baton consume with that of a loop on the
//     official processor that writes the same lines.
//   - post compares baton consume --post with the same command writing to a pipe.
//   - scale measures the time to balance and the bytes listed, up to 1,024 partitions.
//   - distance measures how soon one instance far from the broker delivers from
//     all partitions.
//   - fleet runs the scenarios below.
//
// The consumers that read a backlog take turns within each run, and ratios are
// taken run by run, so that a drift in the machine's speed cancels. If one of them
// fails, that run is left out for all.
//
// Start-up is kept out of a rate in the same way on every side. Each partition
// waits at its first event until all have one, and the clock starts after a warm-up
// that uses up what was buffered meanwhile. The sections consume and post are the
// exception: they time a whole process. A backlog holds whole batches, so that no
// loop waits for a partial one.
//
// The emulator shares the cores with the consumer, so it could be what limits a
// rate. To show whether it is, throughput reports the emulator's share of the CPU
// time, and its ceiling, which is the rate of a client that only counts frames.
//
// # Fleets
//
// A fleet is a group of processes on an emulator of its own. Unless a scenario says
// otherwise, there are 32 partitions that each get an event every 100 ms, and four
// processes that have shared them out before anything happens. Baton's processes
// are baton consume at its default timings, all under the host's name, and their
// group has come to rest.
// The scenario then begins at a random point in their timers.
//
// These scenarios run for Baton and for both of the official strategies:
//
//   - cold starts one process on its own.
//   - join starts a fifth process.
//   - deploy replaces all four in turn. A new process starts, the oldest gets
//     SIGTERM a second later, and the fleet becomes even before the next step.
//     The time to even is that of the whole deploy.
//   - crash kills one process with SIGKILL.
//   - rest counts store requests for two minutes and prices them. The prices are
//     the hot tier's examples in Azure's guide to estimating Blob Storage costs,
//     and current prices may differ.
//
// These run for Baton and the greedy strategy:
//
//   - distant-deploy is deploy with a 40 ms round trip to the broker and the store.
//   - zipf turns even traffic into traffic that follows Zipf's law, with the
//     partitions ranked at random. Baton shares by load.
//
// The others run for Baton alone:
//
//   - hot sends 80% of the traffic to one process's partitions, and burst sends
//     them ten times their traffic for 20 s. Both have 16 partitions, shared by load.
//   - neighbours kills three of six processes that are next to each other in order
//     of id, so that one dies together with both that watch its lease.
//   - freeze stops a process with SIGSTOP, and wakes it once the others have its
//     partitions. The time to even counts from the waking. The checkpoints are read
//     four times a second, to catch one that goes back.
//   - outage makes the store answer 503 for 25 s. The time until all deliver counts
//     from its return.
//   - links detaches every link or drops every connection, ten times in all.
//   - distant-drop drops the connection of a single process 100 ms from the broker.
//   - silence makes a single process's connection fall silent. A new one works.
//   - throttled has a single process read backlogs of 10 KB events for 90 s, from a
//     hub that lets out 2 MB a second.
//   - latest kills a single process that started at "latest" before any event was
//     sent, and starts another.
//   - grow adds four partitions.
//   - suspend suspends every partition and resumes it. The pause counts from the resumption.
//   - guest adds a greedy official processor to Baton's group.
//   - crowd runs four processes among the records of 196 more members on 1,024
//     partitions, and counts the bytes that each lists before and after it rests.
//   - shutdown times Shutdown in a program that holds a checkpointed client of
//     every partition.
//   - postgres-join, postgres-crash and postgres-freeze run programs that use
//     Store.Handler at postgres.Timings. The frozen one holds a row that its
//     successor needs. They print each line before the commit, so a repeat may be
//     an event whose first transaction was rolled back.
//
// To spare the machine, rest, neighbours, suspend and guest send an event every
// 250 ms. In zipf, hot and burst, events arrive at random and are sent twice a second.
//
// # Terms
//
// A fleet's processes print a line for each event. The counts come from those lines,
// and not from what a process says about itself.
//
//   - An event is lost if no process has printed it 20 s after the traffic stopped.
//   - A line is a repeat if its event was printed before.
//   - A partition moves when its newest event comes from another process than the
//     one before it.
//   - A pause is a time without a new event from a partition. A replay does not end
//     it, and it cannot be shorter than the time between events.
//   - A fleet is even when every partition is with a live process and the shares
//     are within one of each other. The time to even is that of the last move.
//
// # Profiling
//
// With -cpuprofile, a consumer that is timed after a warm-up writes a CPU profile
// of its timed events, named after its section, backlog, consumer and run:
//
//	go run ./integration/benchmark -only throughput -runs 1 -cpuprofile profiles
//	go tool pprof -top profiles/throughput-100-b-4-partitions-baton-event-handler-1.pprof
package main
