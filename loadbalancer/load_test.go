package loadbalancer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ehbaton/baton/loadbalancer"
)

// loaded is a group that shares by load.
type loaded struct {
	view  loadbalancer.View
	loads loadbalancer.Loads
	moves int
}

// dealt gives the partitions to the instances in blocks, as by count.
func dealt(instances int, loads []float64) *loaded {
	g := &loaded{loads: loadbalancer.Loads{Partitions: map[string]float64{}, Capacities: map[string]float64{}, Heirs: map[string]string{}}}
	for i := range instances {
		g.view.Instances = append(g.view.Instances, loadbalancer.Instance{ID: fmt.Sprint("w", i)})
	}
	for i, load := range loads {
		id := strconv.Itoa(i)
		g.view.Partitions, g.loads.Partitions[id] = append(g.view.Partitions, loadbalancer.Partition{ID: id, Owner: fmt.Sprint("w", i*instances/len(loads))}), load
	}
	return g
}

// step lets one instance that has something to do act on the assignment, as a member
// does: it gives all that it should, or it claims. It reports false if none has.
func (g *loaded) step(choose func(int) int) bool {
	owners := loadbalancer.Assign(g.view, g.loads)
	var actors []string
	for _, p := range g.view.Partitions {
		if to := owners[p.ID]; p.Owner == "" && to != "" {
			actors = append(actors, to)
		} else if to != p.Owner && to != "" && p.Owner != loadbalancer.Suspended {
			actors = append(actors, p.Owner)
		}
	}
	if len(actors) == 0 {
		return false
	}
	actor := actors[choose(len(actors))]
	for i := range g.view.Partitions {
		switch p := &g.view.Partitions[i]; {
		case p.Owner == "" && owners[p.ID] == actor:
			p.Owner = actor
			delete(g.loads.Heirs, p.ID)
		case p.Owner == actor && owners[p.ID] != actor:
			p.Owner, g.loads.Heirs[p.ID] = "", owners[p.ID]
			g.moves++
		}
	}
	return true
}

func (g *loaded) settle(t interface{ Fatalf(string, ...any) }, choose func(int) int) {
	for before := g.moves; g.step(choose); {
		if g.moves-before > 4*len(g.view.Partitions) {
			t.Fatalf("moves do not end: %+v", g)
		}
	}
}

// peak returns the highest load for a unit of capacity, over the bound.
func (g *loaded) peak() float64 {
	carried, total, capacity, largest := map[string]float64{}, 0.0, 0.0, 0.0
	for _, i := range g.view.Instances {
		c := max(1, g.loads.Capacities[i.ID])
		capacity, largest = capacity+c, max(largest, c)
	}
	for _, p := range g.view.Partitions {
		total += g.loads.Partitions[p.ID]
		carried[p.Owner] += g.loads.Partitions[p.ID] / max(1, g.loads.Capacities[p.Owner])
	}
	heaviest := slices.Max(slices.Collect(maps.Values(g.loads.Partitions)))
	return slices.Max(slices.Collect(maps.Values(carried))) / max(total/capacity, heaviest/largest)
}

func anyGroup(t *rapid.T) *loaded {
	loads := rapid.SliceOfN(rapid.OneOf(rapid.Just(0.0), rapid.Float64Range(50, 100), rapid.Float64Range(100, 5000)), 1, 40).Draw(t, "loads")
	g := dealt(rapid.IntRange(1, 6).Draw(t, "instances"), loads)
	for i := range g.view.Partitions {
		if owner := rapid.IntRange(-1, len(g.view.Instances)-1).Draw(t, "owner"); owner < 0 {
			g.view.Partitions[i].Owner = ""
		} else {
			g.view.Partitions[i].Owner = g.view.Instances[owner].ID
		}
	}
	return g
}

func drawn(t *rapid.T) func(int) int {
	return func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "actor") }
}

func TestUnderASteadyLoadMovesEndInAnyOrderWithEachPartitionOnAnAbleInstance(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := anyGroup(t)
		able := map[string]bool{}
		for i := range g.view.Instances {
			instance := &g.view.Instances[i]
			g.loads.Capacities[instance.ID] = rapid.Float64Range(0.5, 4).Draw(t, "capacity")
			if i > 0 {
				instance.State = rapid.SampledFrom([]loadbalancer.State{loadbalancer.Active, loadbalancer.Waiting, loadbalancer.Leaving, loadbalancer.Impaired}).Draw(t, "state")
			}
			able[instance.ID] = instance.State == loadbalancer.Active || instance.State == loadbalancer.Waiting
		}
		g.settle(t, drawn(t))
		for _, p := range g.view.Partitions {
			if !able[p.Owner] {
				t.Fatalf("partition %s ends with %q", p.ID, p.Owner)
			}
		}
	})
}

func TestTheBusiestInstanceEndsWithinTwiceTheBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := anyGroup(t)
		g.loads.Partitions["0"] += 1000 // so that the base load counts for little
		if g.settle(t, drawn(t)); g.peak() > 2.2 {
			t.Fatalf("the peak is %.2f of the bound", g.peak())
		}
	})
}

func TestInstancesAgreeWhateverTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := anyGroup(t)
		first := loadbalancer.Assign(g.view, g.loads)
		g.view.Instances = rapid.Permutation(g.view.Instances).Draw(t, "order")
		if g.view.Self = g.view.Instances[0].ID; !maps.Equal(first, loadbalancer.Assign(g.view, g.loads)) {
			t.Fatal("two instances disagree")
		}
	})
}

func TestLoadsWithNoiseSettleNearTheBoundAfterFewMoves(t *testing.T) {
	for name, c := range map[string]struct {
		load  func(rank int) float64
		peak  float64
		moves int
	}{
		"Zipf":                       {func(rank int) float64 { return 1000 / float64(rank+1) }, 1.25, 14},
		"four partitions carry 80%":  {func(rank int) float64 { return map[bool]float64{true: 2800, false: 100}[rank < 4] }, 1.2, 6},
		"even":                       {func(int) float64 { return 100 }, 1.01, 0},
		"even, at an event a second": {func(int) float64 { return 1 }, 1.01, 0},
	} {
		for seed := range uint64(60) {
			dice := rand.New(rand.NewPCG(seed, 0))
			ranks, loads := dice.Perm(32), make([]float64, 32)
			for i := range loads {
				loads[i] = c.load(ranks[i])
			}
			g := dealt(4, loads)
			truth := maps.Clone(g.loads.Partitions)
			for range 50 {
				for i, load := range loads {
					g.loads.Partitions[strconv.Itoa(i)] = load * (1 + 0.05*dice.NormFloat64())
				}
				g.settle(t, dice.IntN)
			}
			if g.loads.Partitions = truth; g.peak() > c.peak || g.moves > c.moves {
				t.Errorf("%s, seed %d: a peak of %.2f after %d moves", name, seed, g.peak(), g.moves)
			}
		}
	}
}

func TestWhatANewcomerGets(t *testing.T) {
	for name, c := range map[string]struct {
		instances, partitions int
		capacity              float64
		least, most           int
	}{
		"many small partitions":            {1, 1024, 1, 430, 512},
		"the others are nearly in balance": {8, 32, 1, 2, 3},
		"they are so with many partitions": {20, 1024, 1, 24, 51},
		"three times the capacity":         {1, 32, 3, 23, 24},
		"more instances than partitions":   {4, 4, 1, 0, 0},
	} {
		g := dealt(c.instances, make([]float64, c.partitions))
		g.view.Instances, g.loads.Capacities["new"] = append(g.view.Instances, loadbalancer.Instance{ID: "new"}), c.capacity
		if g.settle(t, rand.IntN); g.moves < c.least || g.moves > c.most {
			t.Errorf("%s: %d partitions moved", name, g.moves)
		}
	}
}

func TestNewcomersGetWorkBesideOneHotPartition(t *testing.T) {
	g := dealt(2, append([]float64{40}, slices.Repeat([]float64{2}, 15)...))
	g.view.Instances = append(g.view.Instances, loadbalancer.Instance{ID: "x"}, loadbalancer.Instance{ID: "y"})
	g.settle(t, rand.IntN)
	for _, i := range g.view.Instances {
		if !slices.ContainsFunc(g.view.Partitions, func(p loadbalancer.Partition) bool { return p.Owner == i.ID }) {
			t.Errorf("%s has nothing: %v", i.ID, g.view.Partitions)
		}
	}
}

func TestASuspendedPartitionKeepsItsPlace(t *testing.T) {
	g := dealt(2, []float64{300, 0, 0, 100, 100, 100})
	g.view.Partitions[0].Owner = loadbalancer.Suspended
	if g.settle(t, rand.IntN); g.moves != 0 {
		t.Errorf("%d partitions moved", g.moves)
	}
}

func BenchmarkAssignAfterAJoin(b *testing.B) {
	for _, size := range []struct{ owners, newcomers int }{{1, 1}, {200, 1}, {1, 199}} {
		loads := make([]float64, 1024)
		for i := range loads {
			loads[i] = 1000 / float64(i%50+1)
		}
		g := dealt(size.owners, loads)
		for i := range size.newcomers {
			g.view.Instances = append(g.view.Instances, loadbalancer.Instance{ID: fmt.Sprint("new", i)})
		}
		b.Run(fmt.Sprintf("%+v", size), func(b *testing.B) {
			for b.Loop() {
				loadbalancer.Assign(g.view, g.loads)
			}
		})
	}
}
