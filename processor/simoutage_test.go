package processor_test

import (
	"cmp"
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
		// An instance that can start no partition waits without a share, and with none to try it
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

// outageSet has a bit for each outage.
type outageSet int64

func (set outageSet) has(o outage) bool { return set>>o&1 == 1 }

func (w *worker) inForce() (set outageSet) {
	for o := range w.outages {
		if w.outages[o].Load() > 0 {
			set |= 1 << o
		}
	}
	return set
}

func (w *worker) chooseFault(call simulation.Call) simulation.Fault {
	s := w.scenario
	if isHint(call) && time.Now().Before(s.newFaultsEnd) && w.diesAtHint.CompareAndSwap(true, false) {
		s.ledger.Note("FAULT " + w.Name + " crashes between a change and its hint")
		s.remove(w).crash()
		return unavailable
	}
	r, inForce := s.rolls.storeCall(call), w.inForce()
	fault := decide(s.rolls, question{r.id, "fault", int64(inForce)}, drawFault(r.dice, call, inForce))
	s.ledger.Served(call, fault.Err == nil && !fault.Hang && !fault.LoseReply && fault.Delay < callTimeout)
	if isList(call) && (!s.large || inForce.has(listingsStale) || inForce.has(listingsTorn)) {
		fault.Distort = func(now checkpointstore.Listing) checkpointstore.Listing { return w.distort(r, inForce, now) }
	}
	return fault
}

func drawFault(d dice, call simulation.Call, inForce outageSet) simulation.Fault {
	on := func(o outage, p float64) bool { return inForce.has(o) && d.nth(int(o)).chance(p) }
	write := call.Operation == simulation.Put || call.Operation == simulation.Delete
	delay := d.of("delay")
	fault := simulation.Fault{Delay: delay.between(2*time.Millisecond, 40*time.Millisecond)}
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
		fault.Delay = delay.between(0, 3*time.Second)
	case write && on(writesLandLate, 0.3):
		fault.Delay = delay.between(callTimeout, latestWrite)
	case write && on(repliesLost, 0.5):
		fault.LoseReply = d.of("reply").chance(0.5)
		fault.Repeat = !fault.LoseReply
	}
	return fault
}

// distort answers with the previous listing, or with a mix of that and this one
// from which some records are missing.
func (w *worker) distort(r roll, inForce outageSet, now checkpointstore.Listing) checkpointstore.Listing {
	chance := func(topic string, p float64) bool {
		return decide(w.scenario.rolls, question{r.id, topic, 0}, r.of(topic).chance(p))
	}
	before := w.lastListing.Swap(&now)
	switch {
	case before == nil:
		return now
	case inForce.has(listingsStale) && chance("stale", 0.5):
		return *before
	case !inForce.has(listingsTorn) || !chance("torn", 0.7):
		return now
	}
	mixed := map[string]checkpointstore.Record{}
	keepSome := func(age string, records []checkpointstore.Record) {
		for _, record := range records {
			if chance(age+stableName(record.Name), 0.7) {
				mixed[record.Name] = record
			}
		}
	}
	keepSome("old ", before.Records)
	keepSome("new ", now.Records)
	shuffled := slices.SortedFunc(maps.Values(mixed), func(a, b checkpointstore.Record) int {
		return cmp.Compare(r.of(stableName(a.Name)), r.of(stableName(b.Name)))
	})
	return checkpointstore.Listing{Time: before.Time, Records: shuffled}
}
