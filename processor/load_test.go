package processor_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

var byLoad = processor.Options{Balance: processor.Balance{ByLoad: true}}

// loadedWorld sends each partition events at a rate, with noise, that a test can change.
type loadedWorld struct {
	*world
	rates atomic.Pointer[func(partition int) float64]
	stop  func()
	fleet []*instance
}

func inLoadedWorld(t *testing.T, instances, partitions int, test func(w *loadedWorld)) {
	inWorld(t, partitions, func(inner *world) {
		w, dice := &loadedWorld{world: inner}, rand.New(rand.NewPCG(1, 2))
		w.set(func(int) float64 { return 2 })
		w.stop = every(func() time.Duration { return time.Second }, func() {
			for partition := range partitions {
				w.send(partition, int(w.rate(partition)*(0.5+dice.Float64())+dice.Float64()))
			}
		})
		w.Cleanup(w.stop)
		for i := range instances {
			w.fleet = append(w.fleet, w.create(fmt.Sprint("w", i), byLoad).consume())
		}
		pass(2 * time.Minute)
		test(w)
	})
}

func (w *loadedWorld) set(rates func(int) float64) { w.rates.Store(&rates) }
func (w *loadedWorld) rate(partition int) float64  { return (*w.rates.Load())(partition) }

// heat multiplies the rates of what an instance owns.
func (w *loadedWorld) heat(i *instance, factor float64) {
	hot := map[int]float64{}
	for partition := range w.hub.Sent() {
		if w.owner(partition) == i.OwnerID() {
			hot[partition] = factor - 1
		}
	}
	w.set(func(partition int) float64 { return 2 * (1 + hot[partition]) })
}

// peak is the busiest instance's load over the mean.
func (w *loadedWorld) peak() (peak float64) {
	carried, total := map[string]float64{}, 0.0
	for partition := range w.hub.Sent() {
		carried[w.owner(partition)] += w.rate(partition)
		total, peak = total+w.rate(partition), max(peak, carried[w.owner(partition)])
	}
	return peak * float64(len(w.fleet)) / total
}

func (w *loadedWorld) movesIn(d time.Duration) int {
	before := w.ledger.Moves()
	pass(d)
	return w.ledger.Moves() - before
}

func TestHotPartitionsAreSpreadByHandoffsAndThenNothingMoves(t *testing.T) {
	t.Parallel()
	inLoadedWorld(t, 4, 16, func(w *loadedWorld) {
		w.heat(w.fleet[0], 12)
		moves := w.movesIn(3 * time.Minute)
		if moves > 10 || w.peak() > 1.25 {
			t.Errorf("a peak of %.2f after %d moves", w.peak(), moves)
		}
		want(w.world, "later moves", w.movesIn(5*time.Minute), 0)
		total := 0.0
		for _, i := range w.fleet {
			want(w.world, "shared by load", i.Status().ByLoad, true)
			for _, p := range i.Status().Partitions {
				total += p.Load
			}
			i.wantNoWarnings()
		}
		want(w.world, "the loads add up to the traffic", math.Abs(total/120-1) < 0.1, true)
		w.finish(w.stop, false)
	})
}

func TestNoiseAndAShortBurstMoveNothing(t *testing.T) {
	t.Parallel()
	inLoadedWorld(t, 4, 16, func(w *loadedWorld) {
		moves := w.movesIn(3 * time.Minute)
		w.heat(w.fleet[0], 40)
		moves += w.movesIn(20 * time.Second)
		w.heat(w.fleet[0], 1)
		want(w.world, "moves", moves+w.movesIn(3*time.Minute), 0)
	})
}

func TestByLoadADeployAJoinAndACrashKeepTheirBounds(t *testing.T) {
	t.Parallel()
	inLoadedWorld(t, 3, 12, func(w *loadedWorld) {
		w.heat(w.fleet[0], 6)
		pass(3 * time.Minute)
		for i, old := range w.fleet {
			w.fleet[i] = w.create(fmt.Sprint("new", i), byLoad).consume()
			pass(3 * time.Second)
			want(w.world, "the newcomer has work", w.ledger.Shares()[w.fleet[i].Name] > 0, true)
			old.cancel()
			w.takes(0, 3*time.Second, "the drain", func() { w.must(<-old.result) })
		}
		pass(time.Second)
		if w.peak() > 1.4 {
			t.Errorf("a peak of %.2f after the deploy", w.peak())
		}
		w.fleet[0].crash()
		pass(18 * time.Second)
		shares := w.ledger.Shares()
		want(w.world, "partitions of the survivors", shares["new1"]+shares["new2"], 12)
		w.finish(w.stop, true)
	})
}

func TestOneMemberThatSharesByCountTakesTheFleetWithItAndIsNamed(t *testing.T) {
	t.Parallel()
	inLoadedWorld(t, 2, 9, func(w *loadedWorld) {
		w.set(func(partition int) float64 { return map[bool]float64{true: 40, false: 1}[partition == 0] })
		pass(3 * time.Minute)
		want(w.world, "partitions beside the hot one", w.ledger.Shares()[strings.Split(w.owner(0), "-")[0]] <= 3, true)
		counter := w.create("counter", processor.Options{}).consume()
		w.settled(heartbeat, append(w.fleet, counter)...)
		want(w.world, "shared by load", w.fleet[0].Status().ByLoad, false)
		want(w.world, "the member named", w.fleet[0].logs.FilterMessageSnippet("shared by count").All()[0].ContextMap()["member"].(string), counter.OwnerID())
		w.must(counter.Shutdown(context.Background()))
		pass(heartbeat)
		want(w.world, "shared by load again", w.fleet[0].Status().ByLoad, true)
		w.finish(w.stop, false)
	})
}

func TestCapacityAndWeightCount(t *testing.T) {
	t.Parallel()
	inWorld(t, 8, func(w *world) {
		w.traffic()
		weight := func(e *event) float64 {
			if e.SequenceNumber%3 == 0 {
				panic("no weight")
			}
			return []float64{0, math.NaN(), 5}[e.SequenceNumber%3]
		}
		small := w.create("small", processor.Options{Balance: processor.Balance{ByLoad: true, Weight: weight}}).consume()
		w.create("large", processor.Options{Balance: processor.Balance{ByLoad: true, Weight: weight, Capacity: 3}}).consume()
		pass(2 * time.Minute)
		want(w, "shares", fmt.Sprint(w.ledger.Shares()), "map[large:6 small:2]")
		want(w, "load", math.Round(small.Status().Partitions[0].Load), 50)
	})
}

func TestABadCapacityIsRefused(t *testing.T) {
	t.Parallel()
	hub := processor.Hub{ConnectionString: "Endpoint=sb://localhost/;SharedAccessKeyName=a;SharedAccessKey=b", Name: "h"}
	for _, balance := range []processor.Balance{{ByLoad: true, Capacity: -1}, {ByLoad: true, Capacity: math.NaN()}, {ByLoad: true, Capacity: 1e6}, {Capacity: 2}} {
		if _, err := processor.New(hub, checkpointstore.NewMemory(), &processor.Options{Balance: balance}); err == nil || !strings.Contains(err.Error(), "capacity") {
			t.Errorf("%+v: got %v", balance, err)
		}
	}
}

func TestProducersThatSendInBatchesAndAShiftInAllMoveNothing(t *testing.T) {
	t.Parallel()
	for _, period := range []int{22, 27, 60} {
		inLoadedWorld(t, 4, 16, func(w *loadedWorld) {
			w.set(func(int) float64 { return 8 })
			want(w.world, "moves after a shift in all", w.movesIn(2*time.Minute), 0)
			began := time.Now()
			w.stop()
			w.Cleanup(every(func() time.Duration { return time.Second }, func() {
				for partition := range 16 {
					if (int(time.Since(began).Seconds())+5*partition)%period == 0 {
						w.send(partition, 8*period)
					}
				}
			}))
			pass(time.Minute)
			want(w.world, fmt.Sprint("moves at a period of ", period), w.movesIn(6*time.Minute), 0)
		})
	}
}

func TestAMoveByLoadLeavesNoPartitionFreeForLong(t *testing.T) {
	t.Parallel()
	inLoadedWorld(t, 2, 8, func(w *loadedWorld) {
		w.heat(w.fleet[0], 4)
		before, free := w.ledger.Moves(), time.Duration(0)
		for end := time.Now().Add(3 * time.Minute); time.Now().Before(end); pass(100 * time.Millisecond) {
			if shares := w.ledger.Shares(); shares["w0"]+shares["w1"] < 8 {
				free += 100 * time.Millisecond
			}
		}
		if moves := w.ledger.Moves() - before; moves == 0 || free > time.Duration(moves)*400*time.Millisecond {
			t.Errorf("free for %s in %d moves", free, moves)
		}
	})
}

func TestAHalfBrokenHeirIsLeftOutWhateverItOwnsAndHoweverItsCapacityRounds(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		var fleet []*instance
		for i, capacity := range []float64{2.0 / 3, 2.0 / 3, 8.0 / 3} {
			fleet = append(fleet, w.create(fmt.Sprint("w", i), processor.Options{Balance: processor.Balance{ByLoad: true, Capacity: capacity}}).consume())
		}
		pass(time.Minute)
		want(w, "the stored capacity", w.record("member/" + fleet[0].OwnerID()).Metadata["capacity"], fmt.Sprint(2.0/3))
		fleet[2].Store.Intercept(failing(isClaim, unavailable))
		w.must(fleet[0].Shutdown(context.Background()))
		w.within(10*time.Second, "all are owned", func() bool { return w.ledger.Shares()["w1"]+w.ledger.Shares()["w2"] == 12 })
	})
}
