// Package loadbalancer decides, from one view of a consumer group, which partitions an instance
// should claim and which it should give up.
//
// [Decide] is a pure function. Every instance runs it on its own view, and instances with the same
// view reach plans that fit together. A processor does this by itself, so call the package only to
// find out how a fleet would share a hub.
//
// # Sharing by count
//
// With P partitions and n instances, each instance has a quota of P/n. The partitions that are left
// over go first to instances that already own an extra one. A join or a leave therefore moves the
// fewest partitions, and moves none twice. Shares end within one of each other.
//
// An instance under its quota claims free partitions, and says that it is [Waiting] if those are
// not enough. An instance over its quota gives up only what waiting instances lack. So the giver
// has time to finish its work and save, and a partition that it releases is claimed at once. Only
// official processors are stolen from, down to their quota, because they never give.
//
// # Sharing by load
//
// When a view has [Loads], [Assign] chooses an owner for each partition, and partitions move by the
// same kind of handoff. Free partitions go, heaviest first, to whichever instance is then least
// loaded. Owned ones move only to relieve a busy instance. The gain is judged for a whole round of
// moves, since one partition among hundreds would never gain enough alone.
//
// A [Meter] measures a partition's load: the rate at which its events arrive, times their mean
// weight. With a sample every 10 s, the rate is the mean over six minutes without the busiest 30 s,
// and a shift of a quarter that lasts 70 s starts the mean anew. Producers that send in batches
// even out, unless the batches are minutes apart, and one burst of 20 s counts for nothing.
//
// Assign adds a base load to every partition: one event a second, and a twentieth of the mean. That
// keeps idle partitions spread out, and keeps the noise of a few events from moving any.
package loadbalancer
