package processor_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/simulation"
)

var (
	seeds     = flag.Uint64("seeds", 300, "how many seeds the simulation runs")
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
)

const (
	faultyPhase = 90 * time.Second
	// healedPhase outlasts the longest fault, a pardoned lease and a handoff that times out.
	healedPhase = 130 * time.Second
	stillFor    = 30 * time.Second
)

// muteBound is how long docs/guarantees.md lets an event wait behind a mute link.
func muteBound(partitions int) time.Duration {
	return max(10*time.Second, time.Duration(partitions)*50*time.Millisecond) + 5*time.Second
}

// TestSimulation runs the production code at default timings. A seed picks the
// fleet and the faults. The Go scheduler still orders what happens at one instant,
// so a failing seed may need a few runs (-count) to fail again.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		failed := t.Failed
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			if t.Parallel(); failed() {
				t.Skip("another seed has failed, and one trace is enough")
			}
			synctest.Test(t, func(t *testing.T) {
				s := newScenario(t, seed)
				s.partitions = []int{1, 2, 3, 4, 7, 8, 12, 16}[s.dice.intN(8)]
				s.run(1+s.dice.intN(5), faultyPhase)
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

	hub     *simulation.Hub
	store   *simulation.Store
	ledger  *simulation.Ledger
	serving []*worker // neither crashed nor told to stop
	all     []*worker
	pending sync.WaitGroup // faults that have yet to end
}

func newScenario(t *testing.T, seed uint64) *scenario {
	return &scenario{t: t, seed: seed, dice: newDice(seed), store: simulation.NewStore(), ledger: simulation.NewLedger(drainTimeout)}
}

func (s *scenario) run(instances int, faulty time.Duration) {
	s.hub = simulation.NewHub(s.partitions)
	s.store.Observe = s.ledger.Stored
	s.store.Offset = s.dice.between(-10*time.Minute, 10*time.Minute)
	s.ledger.Note(fmt.Sprintf("%d instances, %d partitions, the store's clock is off by %s", instances, s.partitions, s.store.Offset))
	if s.gap = s.dice.between(200*time.Millisecond, 2*time.Second); s.large {
		s.gap = 15 * time.Second
	}
	for range instances {
		s.join()
	}
	healed, meanGap := healedPhase, s.dice.between(2*time.Second, 15*time.Second)
	if s.large {
		healed, meanGap = 80*time.Second, time.Second
	}
	stopTraffic := s.startTraffic()
	for end := time.Now().Add(faulty); time.Now().Before(end); {
		time.Sleep(s.dice.between(0, 2*meanGap))
		s.inject()
	}
	if len(s.serving) == 0 {
		s.join()
	}
	s.ledger.Note("no new faults")
	for _, w := range s.all {
		w.calm.Store(true)
	}
	// The last event may be the first that a mute link fails to bring.
	quiet := max(stillFor, muteBound(s.partitions)+heartbeat)
	time.Sleep(healed - quiet)
	stopTraffic()
	time.Sleep(quiet)

	var machines []string
	for _, w := range s.serving {
		machines = append(machines, w.Name)
	}
	s.ledger.CheckShares(machines, s.partitions, stillFor/2)
	s.ledger.CheckEvents(s.hub.Sent())
	s.pending.Wait()
	for _, w := range s.serving {
		w.retire(false)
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

func (s *scenario) startTraffic() (stop func()) {
	dice := s.dice.fork()
	ctx, cancel := withCancel()
	var sender sync.WaitGroup
	sender.Go(func() {
		for retry.Sleep(ctx, dice.between(0, 2*s.gap)) {
			for partition := range s.hub.Sent() {
				for range dice.intN(4) {
					s.hub.Send(partition, strconv.Itoa(dice.intN(5)))
				}
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}

func (s *scenario) join() {
	w := startWorker(s, fmt.Sprintf("w%d", len(s.all)))
	s.serving, s.all = append(s.serving, w), append(s.all, w)
}

// inject starts one fault.
func (s *scenario) inject() {
	if len(s.serving) == 0 {
		s.join()
		return
	}
	w := s.serving[s.dice.intN(len(s.serving))]
	length, partition := s.dice.between(time.Second, 40*time.Second), s.dice.intN(s.partitions)
	victims, who := []*worker{w}, w.Name
	if s.large {
		length /= 2
	} else if s.dice.chance(0.4) {
		victims, who = slices.Clone(s.all), "everyone"
	}
	lasting := func(what string, begin, end func(*worker)) {
		s.ledger.Note(fmt.Sprintf("FAULT %s: %s for %s", who, what, length))
		for _, w := range victims {
			begin(w)
		}
		s.pending.Go(func() {
			time.Sleep(length)
			s.ledger.Note(fmt.Sprintf("HEALED %s: %s", who, what))
			for _, w := range victims {
				end(w)
			}
		})
	}
	removed := func(how string) *worker {
		s.ledger.Note("FAULT " + w.Name + ": " + how)
		s.serving = slices.DeleteFunc(s.serving, func(other *worker) bool { return other == w })
		return w
	}

	switch roll := s.dice.intN(12 + len(storeFaults)); roll {
	case 0, 1, 2:
		s.join()
	case 3, 4:
		removed("drain and shut down").retire(true)
	case 5:
		removed("shut down").retire(false)
	case 6:
		removed("crash").crash()
	case 7:
		victims, who = []*worker{w}, w.Name
		lasting("frozen", (*worker).Freeze, (*worker).Thaw)
	case 8:
		lasting("broker unreachable", func(w *worker) { w.Broker.Fail(simulation.ErrUnreachable) }, func(w *worker) { w.Broker.Fail(nil) })
	case 9:
		s.ledger.Note(fmt.Sprintf("FAULT %s: one handler takes %s", w.Name, length))
		w.stall.Store(int64(length))
	case 10:
		s.ledger.Note(fmt.Sprintf("FAULT partition %d: link mute; partition %d: link dropped", partition, (partition+1)%s.partitions))
		s.hub.Mute(partition)
		s.hub.Detach((partition + 1) % s.partitions)
	case 11:
		s.ledger.Note("FAULT a partition is added")
		s.hub.AddPartitions(1)
		s.partitions++
	default:
		fault := storeFault(roll - 12)
		lasting(storeFaults[fault], func(w *worker) { w.faults[fault].Add(1) }, func(w *worker) { w.faults[fault].Add(-1) })
	}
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
