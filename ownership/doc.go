// Package ownership is the protocol by which the instances of a fleet share a hub's partitions.
//
// Applications have no need to call it. To read a hub, use [github.com/ehbaton/baton/processor],
// which takes part in the protocol as an [Instance]. To see who owns what, or to change a group,
// use [github.com/ehbaton/baton/admin], which takes part as a [Visitor]. Both are configured with
// internal types, so another module cannot set them up itself.
//
// The rest of this comment is for maintainers. It gives times at the default timings.
//
// Instances never talk to each other. They read and write records in the checkpoint store, and
// every write is a compare-and-swap, so of two instances that race for a record only one wins. In
// each turn, loop.turn lists the group, the roster works out who is alive and who owns what,
// planner.decide makes a plan, and the loop starts and stops keepers to carry it out. The roster,
// the planner and the waits do no I/O, and get the time as an argument.
//
// # Leases
//
// A member is one joining of the group by an instance. It renews its member record every 5 s, and
// its ownerships last while that record exists. One write therefore covers any number of
// partitions, and a standby that owns none is still visible. The owner id ends in a random suffix
// that is new at each joining, so two processes may share a name.
//
// A member delivers events only for nine tenths of the lease after it sent a heartbeat that the
// store acknowledged (member.renewed). It measures that on the monotonic clock, and so pauses
// before any peer may take over. An official processor, one of Microsoft's SDKs, may take a
// partition during the pause. Delivery therefore resumes only once a heartbeat has landed and the
// ownerships are confirmed, by a later listing, or one by one if listings fail. If nothing was
// taken, the same tenures go on and nothing repeats.
//
// A member has expired when the store's clock says so. No instance compares its wall clock with the
// store's. A peer expels an expired member by deleting its record with the ETag that it saw, so a
// late heartbeat and an expulsion cannot both win. Only then are its partitions free. After a
// failure of the store, peers get a grace period (outage.patientUntil), so that an outage for all
// moves nothing. Each heartbeat carries a rising count, by which member.beat tells a lost reply
// from a delayed write that would revive an expelled member.
//
// # Joining
//
// A new group might really be a running fleet whose checkpoints are elsewhere, as when the
// container's name is mistyped. So if the store has no ownership and no checkpoint, an instance
// first looks for other readers, and fails if it finds one (Instance.checkAlone). This costs a new
// group one attach.
//
// # Claims
//
// A claim writes the member's id and a new epoch into the ownership record. The epoch is above the
// ownership's and the checkpoint's, and at least the store's time in Unix milliseconds. It
// therefore rises even after an official SDK has erased the stored one. Package internal/tenure
// uses it to shut former owners out.
//
// A listing is not an atomic snapshot, so a listing alone never ends a tenure, frees a partition or
// resets a member's wait. A member that is missing from it, or an ownership that names someone
// else, is first read directly. An owner recreates an ownership record that has vanished, and its
// peers give it a lease to do so. A claim or a release can land after its caller has given up, so a
// member releases any record that names it and has no keeper. Such a record is called a stray.
//
// # Handoffs
//
// Package [github.com/ehbaton/baton/loadbalancer] decides who should own what. A member that is
// under its quota claims free partitions, stores the state "waiting" and lists every 250 ms. A
// member that is over its quota gives up only what waiting members lack, so a partition is never
// released before a taker is asking for it. [Instance.Drain] stores the state "leaving", which
// takes the quota away, so a deploy is an ordinary handoff.
//
// To give a partition up, the loop ends its keeper's context. A shutdown ends every keeper's
// context at once, without waiting for a turn of the loop. The keeper releases the ownership only
// when the tenure has finished its work and saved, which is why a deploy repeats no event. The
// lease is renewed meanwhile. The release is a compare-and-swap, and is made only if the record
// still names this member. It has 3 s of its own, and a failure only warns: deleting the member
// record, which comes last in a shutdown, frees whatever could not be released.
//
// A handoff pauses a partition for the work in hand, 250 ms, about ten round trips and an attach.
// So that it does not pause twice in a row, a partition that was just claimed is given up only once
// its link is open, or after 1 s. A partition that has been free for a lease may be claimed by
// anyone, since the member that is owed it may never come.
//
// The group shares by load only while every member asks for that and no official processor is
// present. An owner stores its partition's load at each refresh of the ownership, and the next
// owner starts from that figure. Owners store at different moments, so uneven loads must stay
// steady for a while before anything moves (imbalance.due), unless instances have just come or
// gone. A release by load names the member that it is for, its heir. Without that, the first
// partition of a swap would go straight back to the giver, which has just become the least loaded.
//
// # Official processors
//
// Official processors never give a partition up, so they are the only owners that a member steals
// from. One that takes a partition cannot attach until the member sees that and lets go, so members
// list every second while one is present. A resting group notices the first theft at a refresh of
// the ownership: within 20 s, and within a few if several partitions are taken. The partitions of
// one that dies are free after ForeignExpiry, 120 s. Python's processor needs more help to get in,
// which the type guests describes. The group gives that help until the processor has its share or
// has stayed away for ForeignExpiry.
//
// # Members that get no share
//
// A partition that goes to a member which cannot read it is unread until it comes back. So a member
// may have to wait without a share (see the type wait). A wait for a fault lasts 30 s, and doubles
// with each failure in a row up to 5 minutes. No wait applies while no other instance could do the
// work.
//
// A member makes itself wait, and stores the state "impaired", in these cases:
//
//   - It is new, and a young member that was there before it has not renewed its lease since. That
//     member may be its own dead predecessor in a crash loop. This wait lasts 20 s at most, and
//     ends as soon as a partition needs a taker.
//   - It has not reached the hub for 5 s. This lasts as long as the fault does. A peer takes its
//     partitions, within 20 s, only if that peer has reached the hub since and has had no failure
//     for 10 s, so an outage for all moves nothing.
//   - It reaches the hub, but for 15 s can start or attach none of its partitions. They then move
//     within 25 s of the fault. The 15 s are 7 s for a member that has read nothing yet, and 2 s
//     after an earlier wait. A member that can read any partition keeps them all, so the fault of a
//     single partition is reported and not moved.
//
// Its peers leave a member out of the sharing in these cases:
//
//   - It is under its quota and has left partitions free for half a lease. Its heartbeats can land
//     while its listings or claims fail. A partition that was left for it is delayed by 8 s, and
//     one that was left for an official processor by 15 s.
//   - It joined within 5 minutes after two young members were expelled, one after the other. That
//     is a crash loop, which may take a new name each time. This wait is a minute at most.
//   - It has been silent for 11 s, and may be dead. It keeps what it owns until it is expelled.
//
// # Resting
//
// Listings would be most of the storage bill, and their bytes grow with instances times partitions.
// So once nothing has changed for a lease and all is well, members rest: they list once a minute,
// and not at each heartbeat. They do not rest while a partition is suspended, their leases differ,
// or an official processor is present (planner.mayRest).
//
// A resting member learns of changes from a hint, which is a touch of the record named "changed". A
// member gives one when it joins, leaves or changes its state, and when a listing finds news that
// nobody announced. Operators' commands give hints too. Each member reads the record every 1.25 s
// (member.listen). No rule of safety depends on a hint, and one that is lost delays the group by a
// minute at most.
//
// A dead member gives no hint. So each member reads the records of the next two in order of id
// shortly before they would expire, and lists and hints if they have not been renewed. A dead
// owner's partitions move within 17 s. That can double if the store has just failed for the taker
// too, or if both members that watch the owner die after it.
//
// # Suspensions and commands
//
// An owner gives a suspended partition up as in a handoff, so its work is finished and saved, and
// nobody claims it until it is resumed. It is then read again within 2 s and an attach. Since it
// has no owner, one member reports its lag and its expired events for the group
// (Instance.watchSuspended). That member notes in the checkpoint how far it has counted, so that
// the next owner does not count those events again.
//
// A reset or a skip in a running group joins as a [Visitor]. It suspends the partitions under that
// member's name, claims them as any member would, and writes their checkpoints under the new
// epochs. Two commands therefore cannot both own a partition, and a former owner cannot undo the
// write. If the command is killed, its suspension is void once it is expelled, which takes a lease.
//
// Like a worker, a command writes only while its lease is valid, and never over a higher epoch. It
// expels owners that have expired, so that a frozen one cannot wake as an owner. A claim and a
// suspension may race. The owner reads the suspension after its claim has landed, and the command
// reads the ownership after the suspension has, so at least one of them sees the other.
//
// # Running to an end
//
// With Config.Until, an instance turns that place into a cutoff for each partition before it joins.
// The cutoffs are not stored, so instances need not agree on them and the next run starts clean. A
// partition is finished when its checkpoint shows that, or when this instance has read it to the
// cutoff and saved (see the type goal). A checkpoint that a resume source or a forced geo failover
// may overrule finishes nothing until a tenure has judged it, because its number may be past events
// that were never handled.
//
// An instance claims a partition that it still needs once that has been free for 1 s, even beyond
// its quota, since the peer that it was left for may have finished with it. A partition that is
// held, failed, suspended or cut short by a failover fails the run once that has lasted 30 s at one
// checkpoint. Retries may heal a shorter fault.
//
// # Reports
//
// Every instance lists a partition in Status.Unowned within 25 s of its release, or of the end of
// its owner's lease. For this purpose an official owner counts as gone after 40 s of silence. An
// instance that cannot list the group, renew its lease or expel the dead says so in its status
// within 15 s, counted for a listing from the next one that is due.
//
// # Goroutines
//
// The loop starts and stops keepers and never waits for one. The heartbeat has a goroutine of its
// own, which shares no queue or lock with any partition's I/O, so a slow partition cannot cost the
// lease. One goroutine gives hints and another listens for them. Three more watch the hub and its
// partition list, each partition's condition, and the lag of suspended partitions. Each ownership
// has a keeper, which claims it, runs its tenures and releases it, and a helper that refreshes the
// record.
package ownership
