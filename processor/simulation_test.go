package processor_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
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
	// healedPhase outlasts the longest fault, a pardoned lease and a handoff that times out.
	healedPhase = 130 * time.Second
	stillFor    = 30 * time.Second
	// longestFault is how far a fault may reach into the healed phase.
	longestFault = 40 * time.Second
	// officialShare is how much longer an official processor needs to steal its share.
	officialShare = 60 * time.Second
	// loadShift is how much longer it may take to measure a load and act on it.
	loadShift     = 120 * time.Second
	checkInterval = 2 * time.Second
)

// muteBound is how long docs/guarantees.md lets an event wait behind a mute link.
func muteBound(partitions int) time.Duration {
	return max(10*time.Second, time.Duration(partitions)*50*time.Millisecond) + 5*time.Second
}

// TestSimulation runs the production code at default timings. A seed picks the
// fleet and the faults. The Go scheduler still orders what happens at one instant,
// so a failing seed may need a few runs (-count) to fail again.
func TestSimulation(t *testing.T) {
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
				s := newScenario(t, seed)
				s.partitions = []int{1, 2, 3, 4, 7, 8, 12, 16}[s.dice.intN(8)]
				s.chooseSetting()
				s.run(1+s.dice.intN(5), faultyPhase)
				if slices.ContainsFunc(s.ledger.Violations(), func(v string) bool { return strings.Contains(v, *until) }) {
					found.Store(true)
				}
			})
		})
	}
}

// scenario is one seeded run: a faulty phase, then a healed one that must converge.
type scenario struct {
	t          *testing.T
	seed       uint64
	dice       *dice
	partitions int
	gap        time.Duration // the mean time between bursts of events
	// large keeps the faults short and the traffic light, since every look of
	// every instance lists thousands of records.
	large bool
	// roundTrip and firstDelay are the hub's all along. They are no faults, and excuse
	// no warning.
	roundTrip, firstDelay time.Duration
	latest                bool // the group starts at the latest event of a hub that has some
	byLoad                bool // most instances share by load, which is skewed
	operated              bool // operators run commands
	mixed                 bool // an official processor comes and goes

	hub    *simulation.Hub
	store  *simulation.Store
	ledger *simulation.Ledger
	watch  *simulation.Watch
	// Faults begin until newFaultsEnd, and are over by faultsEnd.
	newFaultsEnd, faultsEnd time.Time
	cold                    atomic.Uint32  // a bit for each partition
	pending                 sync.WaitGroup // faults that have yet to end
	official                *official      // nil unless one is running
	commands                atomic.Int64
	bad                     sync.Map // of badEvent
	muted                   sync.Map // of the partitions with no event since their link went mute
	officials               int
	calm                    atomic.Bool // applications fail and close nothing any more

	mu      sync.Mutex // a crash loop adds workers too
	serving []*worker  // neither crashed nor told to stop
	all     []*worker
}

func newScenario(t *testing.T, seed uint64) *scenario {
	return &scenario{t: t, seed: seed, dice: newDice(seed), store: simulation.NewStore(), ledger: simulation.NewLedger(drainTimeout)}
}

func (s *scenario) chooseSetting() {
	if s.dice.chance(0.4) {
		s.roundTrip = s.dice.between(10*time.Millisecond, 300*time.Millisecond)
	}
	if s.dice.chance(0.15) {
		s.firstDelay = s.dice.between(time.Second, 12*time.Second)
	}
	// An official processor knows nothing of a start that Baton has yet to save.
	s.mixed = s.dice.chance(0.15)
	s.latest = !s.mixed && s.dice.chance(0.25)
	s.operated = !s.latest && s.dice.chance(0.4)
	if s.byLoad = s.dice.chance(0.25); s.byLoad {
		s.shiftLoad()
	}
}

// bounds are those that docs/guarantees.md states.
func (s *scenario) bounds() simulation.Bounds {
	// The longest honest wait is a lease to expel the dead, another for a partition
	// that is owed to a member which cannot claim it, the looks between and an attach.
	slack := muteBound(s.partitions) - muteBound(1) + s.firstDelay
	return simulation.Bounds{
		Settle: 20*time.Second + s.firstDelay, Progress: 45*time.Second + slack,
		Report: 45*time.Second + slack, Relayed: time.Minute + slack,
		Discovery: 30 * time.Second, ForeignExpiry: 2 * time.Minute,
	}
}

func (s *scenario) run(instances int, faulty time.Duration) {
	s.setUp()
	end := time.Now().Add(faulty)
	s.newFaultsEnd, s.faultsEnd = end, end.Add(longestFault)
	s.ledger.Note(fmt.Sprintf("%d instances, %d partitions, the store's clock is off by %s, round trip %s, first delivery after %s, latest %t",
		instances, s.partitions, s.store.Offset, s.roundTrip, s.firstDelay, s.latest))
	for range instances {
		s.join()
	}
	healed, meanGap := healedPhase, s.dice.between(2*time.Second, 15*time.Second)
	if s.large {
		healed, meanGap = 80*time.Second, time.Second
	}
	traffic := s.dice.fork()
	stopTraffic := every(func() time.Duration { return traffic.between(0, 2*s.gap) }, func() { s.send(traffic) })
	stopChecks := every(func() time.Duration { return checkInterval }, s.watch.Check)
	for time.Now().Before(end) {
		time.Sleep(s.dice.between(0, 2*meanGap))
		s.inject()
	}
	if len(s.workers(&s.serving)) == 0 {
		s.join()
	}
	s.ledger.Note("no new faults")
	s.calm.Store(true)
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
	// One that stands aside gets its share only afterwards. The watch bounds that wait.
	for limit := time.Now().Add(healedPhase); time.Now().Before(limit) && slices.ContainsFunc(s.workers(&s.serving), (*worker).unready); {
		time.Sleep(heartbeat)
	}
	byLoad := s.official == nil && !slices.ContainsFunc(s.workers(&s.serving), func(w *worker) bool { return !w.byLoad })
	if byLoad {
		s.ledger.CheckLoads(s.machines(), s.partitions, s.rate)
	}
	stopTraffic()
	time.Sleep(quiet)
	stopChecks()
	s.pending.Wait()
	s.judge(!byLoad)
}

func (s *scenario) setUp() {
	s.hub = simulation.NewHub(s.partitions)
	s.hub.DelayFirst(s.firstDelay)
	s.store.Observe = s.ledger.Stored
	s.store.Offset = s.dice.between(-10*time.Minute, 10*time.Minute)
	s.watch = simulation.NewWatch(s.ledger, s.hub, s.bounds())
	if s.gap = s.dice.between(200*time.Millisecond, 2*time.Second); s.large {
		s.gap = 15 * time.Second
	}
	if s.latest {
		s.send(s.dice)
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
	s.ledger.CheckEvents(s.hub.Sent())
	for _, w := range s.serving {
		w.retire(false)
	}
	if s.official != nil {
		s.official.stop()
	}
	for _, w := range s.all {
		w.goroutines.Wait()
	}
	s.store.Settle()
	if violations := s.ledger.Violations(); len(violations) > 0 {
		s.t.Errorf("seed %d (rerun: go test ./processor -run '^%s$' -seed %[1]d -seeds 1):\n%[3]s\n\ntrace:\n%s",
			s.seed, strings.Split(s.t.Name(), "/")[0], strings.Join(violations[:min(len(violations), 10)], "\n"), s.ledger.Trace())
	}
}

func (s *scenario) send(dice *dice) {
	for partition := range s.hub.Sent() {
		for range dice.intN(4) {
			if dice.chance(s.rate(partition)) {
				if _, first := s.muted.LoadAndDelete(partition); first {
					s.watch.Disturb(partition) // the fault shows only now
				}
				s.hub.Send(partition, strconv.Itoa(dice.intN(5)))
			}
		}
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

func (s *scenario) join() { s.serve(s.start("", s.dice.fork())) }

// start runs a worker on a new machine, whose name it takes unless given one.
func (s *scenario) start(name string, dice *dice) *worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	machine := fmt.Sprint("w", len(s.all))
	w := startWorker(s, machine, cmp.Or(name, machine), dice)
	s.all = append(s.all, w)
	return w
}

func (s *scenario) serve(w *worker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serving = append(s.serving, w)
}

// dice is a seeded source that goroutines may share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed uint64) *dice { return &dice{source: rand.New(rand.NewPCG(seed, 0))} }

func (d *dice) intN(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

func (d *dice) fork() *dice           { return newDice(uint64(d.intN(1 << 30))) }
func (d *dice) chance(p float64) bool { return float64(d.intN(1e6)) < p*1e6 }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.intN(int((most-least).Milliseconds())+1))*time.Millisecond
}
