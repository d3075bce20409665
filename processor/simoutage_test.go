package processor_test

import (
	"maps"
	"slices"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// outage is a lasting fault between one machine and a service.
type outage int

const (
	storeDown outage = iota
	storeHangs
	storeErrs
	storeSlow
	writesLandLate
	repliesLost
	listingsStale
	listingsTorn
	brokerDown
	listsFail
	claimsFail
	checkpointsFail
	deletesFail
	attachesFail
	probesFail
	hintsFail
)

const (
	callTimeout = lease / 3
	latestWrite = 30 * time.Second
)

var outages = [...]struct {
	name string
	// narrow fails one kind of call only. It may last long, since nothing else
	// gives it away.
	narrow bool
	// sighted leaves the instance able to see the group and the hub.
	sighted bool
	// cutsOff can keep partitions from starting while heartbeats get through.
	cutsOff bool
	// lingers is how long its effects outlast it.
	lingers time.Duration
}{
	storeDown:       {name: "store down"},
	storeHangs:      {name: "store hangs"},
	storeErrs:       {name: "store errors", cutsOff: true},
	storeSlow:       {name: "store slow"},
	writesLandLate:  {name: "writes land late", lingers: latestWrite, cutsOff: true},
	repliesLost:     {name: "replies lost", cutsOff: true},
	listingsStale:   {name: "stale listings"},
	listingsTorn:    {name: "torn listings"},
	brokerDown:      {name: "broker unreachable"},
	listsFail:       {name: "lists fail", narrow: true},
	claimsFail:      {name: "claims fail", narrow: true, sighted: true},
	checkpointsFail: {name: "checkpoints fail", narrow: true, sighted: true, cutsOff: true},
	deletesFail:     {name: "deletes fail", narrow: true, sighted: true},
	attachesFail:    {name: "attaches fail", narrow: true, sighted: true, cutsOff: true},
	probesFail:      {name: "probes fail", narrow: true, sighted: true, cutsOff: true},
	hintsFail:       {name: "hints fail", narrow: true, sighted: true, lingers: heartbeat},
}

// suffer begins or ends an outage. Outages of one kind may overlap.
func (w *worker) suffer(o outage, delta int32) {
	var err error
	if w.outages[o].Add(delta) > 0 {
		err = simulation.ErrUnreachable
	}
	// Saving a start of "latest" needs a listing.
	if outages[o].cutsOff || o == listsFail && w.scenario.latest {
		// An instance that can start no partition stands aside, and with none to try it
		// cannot know that it has healed. It waits two leases, then twice as long each
		// time, which comes to little more than it has been in trouble.
		w.firstCutOff.CompareAndSwap(nil, new(time.Now()))
		w.scenario.watch.AllowUnready(w.Name, 2*lease+heartbeat+time.Since(*w.firstCutOff.Load()))
	}
	switch o {
	case brokerDown:
		w.Broker.Fail(err)
	case attachesFail:
		w.Broker.FailAttaches(err)
	case probesFail:
		w.Broker.FailProbes(err)
	default:
	}
}

func (w *worker) chooseFault(call simulation.Call) simulation.Fault {
	on := func(o outage, p float64) bool { return w.outages[o].Load() > 0 && w.dice.chance(p) }
	write := call.Operation == simulation.Put || call.Operation == simulation.Delete
	fault := simulation.Fault{Delay: w.dice.between(2*time.Millisecond, 40*time.Millisecond)}
	if isHint(call) && time.Now().Before(w.scenario.newFaultsEnd) && w.diesAtHint.CompareAndSwap(true, false) {
		w.scenario.remove(w, "crash between a change and its hint").crash()
		return unavailable
	}
	switch {
	case on(storeDown, 1), on(storeErrs, 0.3),
		on(listsFail, 1) && call.Operation == simulation.List,
		on(claimsFail, 1) && isClaim(call),
		on(checkpointsFail, 1) && isCheckpointWrite(call),
		on(hintsFail, 1) && isHint(call),
		on(deletesFail, 1) && call.Operation == simulation.Delete:
		fault.Err = simulation.ErrUnavailable
	case on(storeHangs, 1):
		fault.Hang = true
	case on(storeSlow, 1):
		fault.Delay = w.dice.between(0, 3*time.Second)
	case write && on(writesLandLate, 0.3):
		fault.Delay = w.dice.between(callTimeout, latestWrite)
	case write && on(repliesLost, 0.5):
		fault.LoseReply = w.dice.chance(0.5)
		fault.Repeat = !fault.LoseReply
	}
	s := w.scenario
	s.ledger.Served(call, fault.Err == nil && !fault.Hang && !fault.LoseReply && fault.Delay < callTimeout)
	if w.flushes && !w.suffered.Load() {
		s.ledger.Requested(call)
	}
	if !w.scenario.large || w.outages[listingsStale].Load()+w.outages[listingsTorn].Load() > 0 {
		stale, torn := on(listingsStale, 0.5), on(listingsTorn, 0.7)
		fault.Distort = func(now checkpointstore.Listing) checkpointstore.Listing { return w.distort(now, stale, torn) }
	}
	return fault
}

// distort answers with the previous listing, or with a mix of that and this one
// from which some records are missing.
func (w *worker) distort(now checkpointstore.Listing, stale, torn bool) checkpointstore.Listing {
	before := w.lastListing.Swap(&now)
	if before == nil || !stale && !torn {
		return now
	}
	if stale {
		return *before
	}
	mixed := map[string]checkpointstore.Record{}
	for _, record := range slices.Concat(before.Records, now.Records) {
		if w.dice.chance(0.7) {
			mixed[record.Name] = record
		}
	}
	return checkpointstore.Listing{Time: before.Time, Records: slices.Collect(maps.Values(mixed))}
}
