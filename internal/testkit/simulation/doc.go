// Package simulation is a world for production code to run in under virtual time
// (testing/synctest): a hub, a store, machines that freeze and crash, and checkers that judge the
// outcome. It imports nothing that it judges.
//
// The tests that run whole processors in this world are in package processor. There, "go test" runs
// a test for each kind of fault, 300 seeds of TestSimulation, and 200 instances on 1,024
// partitions. "make simulate" runs 10,000 seeds, and "make mutations" shows that the checkers can
// fail. What virtual time cannot show is left to package integration, which runs real processes on
// Azurite and the emulator under kill -9, SIGSTOP, dropped connections, a store outage and a 100 ms
// round trip.
//
// # What a seed picks
//
// A seed picks the fleet, each instance's style of application, the hub's distance and how slow its
// first deliveries are, whether an [Official] processor takes part in Go's or Python's manner, and
// whether the group shares by count or by a load that shifts. It also picks the faults:
//
//   - Instances join, drain, crash, crash in a loop, freeze, or die between a change and its hint.
//   - Handlers are slow, or fail.
//   - The store fails, hangs or is slow, for all calls or for one kind, such as hints. Writes land
//     late or lose their reply, listings are stale or torn, and the store's clock is off.
//   - Links drop or go mute, and the hub gains partitions.
//   - Operators suspend, reset and skip, two at once, and their commands are killed or frozen at
//     any store call.
//
// A healed phase follows the faults, and in it the fleet must converge.
//
// # The applications
//
// Handlers run with and without DeadLetter. There are four styles:
//
//   - A client marks events, checkpoints at once, or calls Ack late, out of order and sometimes
//     twice.
//   - An EventHandler or a BatchHandler fails and stalls, with or without Concurrency.
//   - An AsyncHandler calls done late, out of order, with an error, again with the opposite result,
//     after its timeout, or never.
//   - A SinkHandler flushes by size or by time, fails to open, write and flush, and loses its
//     buffer at Close and in a crash. It refuses poisoned events in Write or in Flush.
//
// # What is checked
//
// The checkers see only what applications are handed, what lands in the store and what instances
// report.
//
// The [Ledger] checks safety: no event is lost or out of order, no checkpoint goes back, no
// partition has two readers, and no event repeats without a cause (Tenure.mayRepeat). An event that
// finishes later counts as finished only at its acknowledgement, or at a flush that succeeds. Those
// styles have two more causes for a repeat. One is a dead letter behind a flush that never
// succeeded. The other is a tenure's last event, if it timed out and succeeded only after the
// tenure had ended.
//
// The [Watch] checks progress and honest reports while the faults last. TestSimulation gives it
// these [Bounds], and adds to them for a large hub or slow first deliveries:
//
//   - A partition moves within 45 s, if some instance has no fault and the partition's owner has
//     none.
//   - Any partition that does not move is reported within 45 s, or 60 s across a change of owner.
//   - An instance whose faults have ended is ready, and no longer warns about its partitions,
//     within 20 s or at the end of its wait for a share.
//
// An event in a sink counts as waiting once its flush is due, and a sink's failure starts the time
// for progress anew.
//
// # Running a seed again
//
// A failure prints its seed, a trace and the command that runs it again. The seed fixes the plan:
// the fleet, the traffic, and each fault's time, victim and length. What happens to a single call,
// such as a delay or a lost reply, follows from the seed and from which call it is.
// TestASeedPicksTheSameFaultsOnEveryRun checks that. A seed does not fix the order of what happens
// at one instant, or Baton's own jitter and owner ids, so it may need -count to fail again.
package simulation
