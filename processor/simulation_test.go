package processor_test

import (
	"flag"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/simulation"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
	until     = flag.String("until", "", "go on past failing seeds until one breaks a promise with this text")
)

const (
	faultyPhase = 90 * time.Second
	// healedPhase outlasts the longest fault, a lease with its grace period and a handoff that times out.
	healedPhase = 130 * time.Second
	stillFor    = 30 * time.Second
	// longestFault is how far a fault may reach into the healed phase.
	longestFault = 40 * time.Second
	// officialShare is how much longer an official processor needs to steal its share.
	officialShare = 60 * time.Second
	// loadShift is how much longer it may take to measure a load and act on it.
	loadShift = 120 * time.Second
	// remeasure is how long a new owner may take to measure a load that nobody had stored, and
	// the group then to wait for steady loads.
	remeasure     = 70*time.Second + 90*time.Second
	checkInterval = 2 * time.Second
)

// muteBound is how long package internal/tenure lets an event wait behind a mute link.
func muteBound(partitions int) time.Duration {
	return max(10*time.Second, time.Duration(partitions)*50*time.Millisecond) + 5*time.Second
}

// TestSimulation runs the production code at default timings. A seed fixes the
// fleet, the faults and the dice of each call. It does not fix the order of what happens
// at one instant, or the production code's own jitter and owner ids, so a failing seed
// may need a few runs (-count) to fail again.
func TestSimulation(t *testing.T) {
	t.Parallel()
	// The live heap is tiny, so without this a third of the time goes to collecting it.
	ballast := make([]byte, 64<<20)
	t.Cleanup(func() { runtime.KeepAlive(ballast) })
	var found atomic.Bool
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			if t.Parallel(); found.Load() {
				t.Skip("another seed has failed, and one trace is enough")
			}
			synctest.Test(t, func(t *testing.T) {
				s := newScenario(t, seed, drawSetting(seed))
				s.run()
				if slices.ContainsFunc(s.ledger.Violations(), func(v string) bool { return strings.Contains(v, *until) }) {
					found.Store(true)
				}
			})
		})
	}
}

// scenario is one seeded run: a faulty phase, then a healed one that must converge.
type scenario struct {
	setting
	plan
	t     *testing.T
	seed  uint64
	rolls *roller

	hub    *simulation.Hub
	store  *simulation.Store
	ledger *simulation.Ledger
	watch  *simulation.Watch
	began  time.Time
	// Faults begin until newFaultsEnd, and are over by faultsEnd.
	newFaultsEnd, faultsEnd time.Time
	cold                    atomic.Uint32  // a bit for each partition
	pending                 sync.WaitGroup // faults that have yet to end
	official                *official      // nil unless one is running
	bad                     sync.Map       // of badEvent
	muted                   sync.Map       // of the partitions with no event since their link went mute
	calm                    atomic.Bool    // applications fail and close nothing any more

	mu      sync.Mutex // a crash loop outlasts the faulty phase, and a worker may die at a hint
	serving []*worker  // neither crashed nor told to stop
	all     []*worker
}

func newScenario(t *testing.T, seed uint64, in setting) *scenario {
	return &scenario{
		setting: in, plan: drawPlan(seed, in), t: t, seed: seed, rolls: newRoller(seed),
		store: simulation.NewStore(), ledger: simulation.NewLedger(drainTimeout),
	}
}

// bounds are those that the documentation of package simulation states.
func (s *scenario) bounds() simulation.Bounds {
	// The longest honest wait is a lease to expel the dead, another for a partition
	// that is owed to a member which cannot claim it, the listings between and an attach.
	slack := muteBound(s.partitions) - muteBound(1) + s.firstDelay
	return simulation.Bounds{
		Settle: 20*time.Second + s.firstDelay, Progress: 45*time.Second + slack,
		Report: 45*time.Second + slack, Relayed: time.Minute + slack,
		Discovery: 30 * time.Second, ForeignExpiry: 2 * time.Minute,
	}
}

func (s *scenario) run() {
	s.setUp()
	stopTraffic := every(s.trafficPause, s.send)
	stopChecks := every(func() time.Duration { return checkInterval }, s.watch.Check)
	rest := s.play(s.steps, s.calmAt)
	time.Sleep(time.Until(s.began.Add(s.calmAt)))
	s.ledger.Note(planned + "no new faults")
	s.calm.Store(true)
	s.pending.Go(func() { s.play(rest, math.MaxInt64) })
	healed := healedPhase
	if s.large {
		healed = 80 * time.Second
	}
	if s.officials > 0 {
		healed += officialShare
	}
	if s.operated {
		s.pending.Wait()
		healed -= longestFault
	}
	if s.byLoad {
		healed += loadShift
	}
	// The last event may be the first that a mute link fails to bring.
	quiet := max(stillFor, muteBound(s.partitions)+heartbeat)
	time.Sleep(healed - quiet)
	// One that waits gets its share only afterwards. The watch bounds that wait.
	for limit := time.Now().Add(healedPhase); time.Now().Before(limit) && slices.ContainsFunc(s.workers(&s.serving), (*worker).waits); {
		time.Sleep(heartbeat)
	}
	byLoad := s.official == nil && !slices.ContainsFunc(s.workers(&s.serving), func(w *worker) bool { return !w.style.ByLoad })
	if byLoad {
		s.ledger.CheckLoads(s.machines(), s.partitions, s.rate, remeasure)
	}
	stopTraffic()
	time.Sleep(quiet)
	stopChecks()
	s.pending.Wait()
	s.judge(!byLoad)
}

func (s *scenario) setUp() {
	s.began = time.Now()
	s.newFaultsEnd, s.faultsEnd = s.began.Add(s.faulty), s.began.Add(s.faulty+longestFault)
	s.ledger.Note(fmt.Sprintf("%s%d instances, %d partitions, the store's clock is off by %s, round trip %s, first delivery after %s, latest %t",
		planned, s.instances, s.partitions, s.clockOffset, s.roundTrip, s.firstDelay, s.latest))
	s.hub = simulation.NewHub(s.partitions)
	s.hub.DelayFirst(s.firstDelay)
	s.store.Observe = s.ledger.Stored
	s.store.Offset = s.clockOffset
	s.watch = simulation.NewWatch(s.ledger, s.hub, s.bounds())
	if s.latest {
		s.send()
		s.ledger.StartsAtLatest(s.hub)
	}
}

func (s *scenario) machines() (machines []string) {
	for _, w := range s.workers(&s.serving) {
		machines = append(machines, w.Name)
	}
	if s.official != nil {
		machines = append(machines, s.official.Name)
	}
	return machines
}

// judge makes the last checks, and stops everything.
func (s *scenario) judge(byCount bool) {
	if byCount {
		s.ledger.CheckShares(s.machines(), s.partitions, stillFor/2)
	}
	// A sink that is flushed by size alone keeps the last events until the shutdown.
	unflushed := slices.ContainsFunc(s.serving, func(w *worker) bool { return w.style.Sink && w.style.FlushInterval == 0 })
	if !unflushed {
		s.ledger.CheckEvents(s.hub.Sent())
	}
	for _, w := range s.serving {
		w.retire(false)
	}
	if s.official != nil {
		s.official.stop()
	}
	for _, w := range s.all {
		w.goroutines.Wait()
	}
	if s.store.Settle(); unflushed {
		s.ledger.CheckEvents(s.hub.Sent())
	}
	if violations := s.ledger.Violations(); len(violations) > 0 {
		s.t.Errorf("seed %d (rerun: go test ./processor -run '^%s$' -seed %[1]d -seeds 1):\n%[3]s\n\ntrace:\n%s",
			s.seed, strings.Split(s.t.Name(), "/")[0], strings.Join(violations[:min(len(violations), 10)], "\n"), s.ledger.Trace())
	}
}

// trafficPause is the time until the next burst. Steps come at whole milliseconds and
// bursts do not, so the scheduler never decides which of the two is first.
func (s *scenario) trafficPause() time.Duration {
	r := s.rolls.next(callKind{operation: "pause"})
	pause := r.between(0, 2*s.gap)
	if r.id.earlier == 0 {
		pause += time.Microsecond
	}
	return pause
}

// send sends one burst of events.
func (s *scenario) send() {
	r := s.rolls.next(callKind{operation: "burst"})
	decide(s.rolls, question{r.id, "time", 0}, time.Since(s.began))
	for partition := range s.hub.Sent() {
		d := r.nth(partition)
		var keys []string
		for n := range d.of("events").intN(4) {
			if d.nth(n).of("sent").chance(s.rate(partition)) {
				keys = append(keys, strconv.Itoa(d.nth(n).of("key").intN(5)))
			}
		}
		if len(decide(s.rolls, question{r.id, "keys", int64(partition)}, keys)) == 0 {
			continue
		}
		if _, first := s.muted.LoadAndDelete(partition); first {
			s.watch.Disturb(partition) // the fault shows only now
		}
		s.hub.SendKeyed(partition, bodySize, keys...)
	}
}

// every calls do after each pause, until it is stopped.
func every(pause func() time.Duration, do func()) (stop func()) {
	ctx, cancel := withCancel()
	var loop sync.WaitGroup
	loop.Go(func() {
		for retry.Sleep(ctx, pause()) {
			do()
		}
	})
	return func() {
		cancel()
		loop.Wait()
	}
}

// workers copies one of the scenario's lists.
func (s *scenario) workers(list *[]*worker) []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(*list)
}
