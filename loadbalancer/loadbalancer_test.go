package loadbalancer_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ehbaton/baton/loadbalancer"
)

// group plays the store: instances act on it one at a time.
type group struct {
	loadbalancer.View
	claims int
}

func drawGroup(t *rapid.T) *group {
	g := &group{}
	owners := []string{""}
	for _, id := range rapid.SliceOfNDistinct(rapid.IntRange(0, 99), 1, 12, rapid.ID).Draw(t, "instances") {
		g.Instances = append(g.Instances, loadbalancer.Instance{ID: strconv.Itoa(id)})
		owners = append(owners, strconv.Itoa(id))
	}
	for i, owner := range rapid.SliceOfN(rapid.SampledFrom(owners), 1, 70).Draw(t, "owners") {
		g.Partitions = append(g.Partitions, loadbalancer.Partition{ID: strconv.Itoa(i), Owner: owner})
	}
	return g
}

// step lets one instance act, and reports whether it changed anything.
func (g *group) step(i int) bool {
	self := &g.Instances[i]
	g.Self = self.ID
	plan, before := loadbalancer.Decide(g.View), self.State
	for p := range g.Partitions {
		if partition := &g.Partitions[p]; slices.Contains(plan.Claim, partition.ID) {
			partition.Owner = self.ID
			g.claims++
		} else if slices.Contains(plan.Give, partition.ID) {
			partition.Owner = ""
		}
	}
	if before == loadbalancer.Active || before == loadbalancer.Waiting {
		if self.State = loadbalancer.Active; plan.Surplus < 0 {
			self.State = loadbalancer.Waiting
		}
	}
	return len(plan.Claim)+len(plan.Give) > 0 || self.State != before
}

// settle runs rounds in random orders until one changes nothing, and returns the claims made.
func (g *group) settle(t *rapid.T) int {
	g.claims = 0
	order := make([]int, len(g.Instances))
	for i := range order {
		order[i] = i
	}
	for range 20 {
		changed := false
		for _, i := range rapid.Permutation(order).Draw(t, "order") {
			changed = g.step(i) || changed
		}
		if !changed {
			return g.claims
		}
	}
	t.Fatalf("still moving after 20 rounds: %v", g.View)
	return 0
}

func (g *group) held(id string) (count int) {
	for _, p := range g.Partitions {
		if p.Owner == id {
			count++
		}
	}
	return count
}

func (g *group) requireEven(t *rapid.T) {
	var shares []int
	total := 0
	for _, instance := range g.Instances {
		if instance.State != loadbalancer.Leaving && instance.State != loadbalancer.Impaired {
			shares, total = append(shares, g.held(instance.ID)), total+g.held(instance.ID)
		}
	}
	if total != len(g.Partitions) || slices.Max(shares)-slices.Min(shares) > 1 {
		t.Fatalf("%d partitions are shared as %v", len(g.Partitions), shares)
	}
}

func TestAnySplitEndsEvenWithTheFewestMoves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t)
		// No even split keeps more in place than one that gives the extras to the largest holders.
		var held []int
		for _, instance := range g.Instances {
			held = append(held, g.held(instance.ID))
		}
		slices.Sort(held)
		fewest := len(g.Partitions)
		for i, count := range held {
			fewest -= min(count, (len(g.Partitions)+i)/len(held))
		}
		if claims := g.settle(t); claims != fewest {
			t.Fatalf("%d claims, want %d", claims, fewest)
		}
		g.requireEven(t)
	})
}

func TestAJoinMovesOnlyTheNewcomersShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t)
		g.settle(t)
		g.Instances = append(g.Instances, loadbalancer.Instance{ID: rapid.SampledFrom([]string{"!", "5x", "z"}).Draw(t, "newcomer")})
		if claims, share := g.settle(t), len(g.Partitions)/len(g.Instances); claims != share {
			t.Fatalf("%d moves, want %d", claims, share)
		}
		g.requireEven(t)
	})
}

func TestALeaveMovesOnlyTheLeaversPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t)
		g.Instances = append(g.Instances, loadbalancer.Instance{ID: "stays"})
		g.settle(t)
		share := g.held(g.Instances[0].ID)
		g.Instances[0].State = rapid.SampledFrom([]loadbalancer.State{loadbalancer.Leaving, loadbalancer.Impaired}).Draw(t, "state")
		if claims := g.settle(t); claims != share {
			t.Fatalf("%d moves, want %d", claims, share)
		}
		g.requireEven(t)
	})
}

func TestInstancesWithOneViewDoNotRace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGroup(t)
		free, lack := g.held(""), 0
		claimed := map[string]int{}
		for _, instance := range g.Instances {
			g.Self = instance.ID
			plan := loadbalancer.Decide(g.View)
			lack += len(plan.Claim) + max(0, -plan.Surplus)
			for _, id := range plan.Claim {
				claimed[id]++
			}
		}
		if len(claimed) != free {
			t.Fatalf("%d of %d free partitions are claimed", len(claimed), free)
		}
		for id, count := range claimed {
			if count > 1 && lack <= free {
				t.Fatalf("%d instances claim partition %s although there are enough", count, id)
			}
		}
	})
}

func TestPlans(t *testing.T) {
	states := map[string]loadbalancer.State{
		"active": loadbalancer.Active, "waiting": loadbalancer.Waiting, "leaving": loadbalancer.Leaving,
		"impaired": loadbalancer.Impaired, "foreign": loadbalancer.Foreign,
	}
	// One letter for each partition: its owner, upper case if stopping, "." if
	// free and "!" if overdue. Instance a decides.
	for _, c := range []struct{ name, instances, partitions, plan string }{
		{"nothing is given before a peer waits", "active active", "aaaa", "{[] [] 2}"},
		{"only what is lacking is given", "active waiting active", "aaaaaa", "{[] [5 4] 4}"},
		{"free partitions count towards the lack", "active waiting active", "aaaa..", "{[] [] 2}"},
		{"those already stopping are given first", "active waiting", "Aaaa", "{[] [0 3] 2}"},
		{"a member is not stolen from", "active active", "bbbb", "{[] [] -2}"},
		{"a foreign owner is, down to its quota", "active foreign", "bbbbb", "{[3 4] [] 0}"},
		{"free partitions come before a foreign owner's", "active foreign active", "bbbb.c", "{[4 2] [] 0}"},
		{"a foreign owner keeps its extra", "active foreign", "aabbb", "{[] [] 0}"},
		{"a free partition is left for its quota's holder", "active active", "aab.", "{[] [] 0}"},
		{"an overdue one is anyone's", "active active", "aab!", "{[3] [] 1}"},
		{"a leaver claims nothing", "leaving", "a.!", "{[] [] 1}"},
		{"the impaired have quotas when all are", "impaired impaired", "aabb", "{[] [] 0}"},
		{"an unknown owner's partition is left alone", "active", "a.z", "{[1] [] -1}"},
	} {
		view := loadbalancer.View{Self: "a"}
		for i, state := range strings.Fields(c.instances) {
			view.Instances = append(view.Instances, loadbalancer.Instance{ID: string(rune('a' + i)), State: states[state]})
		}
		for i, letter := range strings.Split(c.partitions, "") {
			owner := strings.ToLower(letter)
			view.Partitions = append(view.Partitions, loadbalancer.Partition{
				ID: strconv.Itoa(i), Owner: strings.Trim(owner, ".!"), Stopping: owner != letter, Overdue: letter == "!",
			})
		}
		plan := loadbalancer.Decide(view)
		if got := fmt.Sprintf("{%v %v %d}", plan.Claim, plan.Give, plan.Surplus); got != c.plan {
			t.Errorf("%s: got %s, want %s", c.name, got, c.plan)
		}
	}
}
