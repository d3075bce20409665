package ownership

import (
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
)

// facts are all that a turn's decisions rest on. Nothing that takes them reads a clock,
// takes a lock or makes a request.
type facts struct {
	now  time.Time
	self string
	// view is empty if the listing failed, which is unlisted. took is how long it took.
	view     groupView
	unlisted bool
	took     time.Duration
	// storeFails says that the listing, an expulsion or the latest heartbeat failed.
	storeFails bool
	// known are the hub's partitions.
	known []string
	hub   broker.Health

	// keepers says of each whether it is stopping. claimed are those whose claims had landed
	// before the listing, since that says nothing about a write that ends after it began.
	keepers     map[string]bool
	claimed     []string
	writeFailed time.Time         // when a claim or a release last did
	heirs       map[string]string // of the keepers that are giving to one
	starting    []string          // were claimed a moment ago, and have no link yet
	links       links

	// leaseBack says that delivery is still paused although heartbeats land again.
	leaseValid, leaseBack bool
	leaving               bool
	yields                bool // links attach with owner level 0, for an official processor
}

// links sums up an instance's partitions.
type links struct{ someRead, someCutOff bool }

func (l *links) add(c tenure.Condition) {
	l.someRead, l.someCutOff = l.someRead || c.Reads, l.someCutOff || c.CutOff
}

// allCutOff reports whether the instance can read nothing, for a reason that a peer might not have.
func (l links) allCutOff() bool { return l.someCutOff && !l.someRead }

// repairs put right whatever differs between the store and the keepers.
type repairs struct {
	recheck []string // claimed, but perhaps no longer ours
	strays  []string // in our name, with no keeper
	gone    []string // kept, but no longer the hub's
	suspend []string // kept, but suspended
	// resume lets a pause end, once the checks are asked for.
	resume bool
}

func reconcile(f facts) repairs {
	if f.unlisted && f.leaseBack {
		// What the member has it can still read, if each tenure confirms its own ownership.
		return repairs{recheck: f.claimed, resume: true}
	}
	r := repairs{resume: !f.unlisted}
	for _, p := range f.view.Partitions {
		_, kept := f.keepers[p.ID]
		switch mine := p.Owner == f.self; {
		case mine && !kept:
			r.strays = append(r.strays, p.ID)
		case !mine && records.HasPartition(f.claimed, p.ID):
			r.recheck = append(r.recheck, p.ID)
		}
		if kept && p.Suspension.Exists() {
			r.suspend = append(r.suspend, p.ID)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(f.keepers)) {
		if !records.HasPartition(f.known, id) {
			r.gone = append(r.gone, id)
		}
	}
	return r
}
