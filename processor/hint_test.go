package processor_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

const rest = time.Minute

// resting returns a fleet, in order of owner id, that has just begun to rest.
func (w *world) resting(n int) []*instance {
	fleet := w.fleet(n)
	pass(lease + 2*heartbeat)
	slices.SortFunc(fleet, func(a, b *instance) int { return strings.Compare(a.OwnerID(), b.OwnerID()) })
	return fleet
}

func (w *world) listingsIn(d time.Duration, i *instance) int64 {
	var lists atomic.Int64
	i.Store.Intercept(func(call simulation.Call) simulation.Fault {
		if isList(call) {
			lists.Add(1)
		}
		return simulation.Fault{}
	})
	pass(d)
	return lists.Load()
}

func TestAJoinIsEvenWithinThreeSecondsOfAGroupAtRest(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"new", "w0"} {
		inWorld(t, 32, func(w *world) {
			stop := w.traffic()
			fleet := w.resting(3)
			w.settled(3*time.Second, append(fleet, w.create("new", processor.Options{Name: name}).consume())...)
			w.finish(stop, false)
		})
	}
}

func TestNeighboursThatDieTogetherAreCoveredWithin18Seconds(t *testing.T) {
	t.Parallel()
	for dead := 1; dead <= 4; dead++ {
		for _, phase := range []time.Duration{0, 1700 * time.Millisecond, 3400 * time.Millisecond} {
			inWorld(t, 12, func(w *world) {
				fleet := w.resting(6)
				pass(phase)
				for _, i := range fleet[:dead] {
					i.crash()
				}
				w.settled(18*time.Second, fleet[dead:]...)
			})
		}
	}
}

func TestADeathIsNoticedThoughItsWatchersCannotExpel(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		fleet := w.resting(4)
		fleet[0].Store.Intercept(failing(isDelete, unavailable))
		fleet[1].Store.Intercept(failing(isDelete, unavailable))
		fleet[2].crash()
		w.settled(25*time.Second, fleet[0], fleet[1], fleet[3])
	})
}

func TestALostHintCostsOnlyTime(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		stop := w.traffic()
		fleet := w.resting(3)
		newcomer := w.create("new", processor.Options{})
		newcomer.Store.Intercept(failing(isHint, unavailable))
		w.settled(rest, append(fleet, newcomer.consume())...)
		newcomer.wantLog("could not tell the group of a change")

		pass(lease + 2*heartbeat)
		w.must(newcomer.Shutdown(context.Background()))
		w.settled(lease, fleet...) // its watchers see that it has gone
		w.finish(stop, false)
	})
}

func TestTheGroupIsListedEachHeartbeatWhileHintsCannotBeReliedOn(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]func(w *world){
		"a member with other timings": func(w *world) {
			w.plant("member/slow-1", "state", "active", "leasems", "3600000", "features", "hint")
			w.plant("ownership/1", "ownerid", "slow-1", "epoch", "1")
		},
		"an official processor": func(w *world) { w.plant("ownership/1", "ownerid", "official") },
	} {
		inWorld(t, 2, func(w *world) {
			cause(w)
			a := w.create("a", processor.Options{}).consume()
			pass(2 * lease)
			if lists := w.listingsIn(rest, a); lists < 12 {
				t.Errorf("%s: %d listings in a minute", name, lists)
			}
		})
	}
	inWorld(t, 2, func(w *world) {
		fleet := w.resting(1)
		fleet[0].Store.Intercept(failing(func(c simulation.Call) bool { return strings.HasSuffix(c.Name, "/changed") }, unavailable))
		w.settled(heartbeat+2*time.Second, fleet[0], w.create("new", processor.Options{}).consume())
	})
}

func TestAStolenPartitionWakesTheWholeGroup(t *testing.T) {
	t.Parallel()
	inWorld(t, 9, func(w *world) {
		fleet := w.resting(3)
		w.plant("ownership/0", "ownerid", "official")
		pass(22 * time.Second) // a refresh, and a hint
		for _, i := range fleet {
			if lists := w.listingsIn(heartbeat, i); lists < 4 {
				t.Errorf("%s made %d listings", i.Name, lists)
			}
		}
	})
}

func TestAnInstanceAtRestIsAliveAndQuiet(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		a := w.resting(2)[0]
		for range 150 {
			pass(time.Second)
			want(w, "liveness and readiness", a.probes(), [2]int{200, 200})
		}
		a.wantNoWarnings()
	})
}

func TestADeathIsNoticedThoughItsWatchersCannotList(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		fleet := w.resting(6)
		fleet[0].Store.Intercept(failing(isList, unavailable))
		fleet[1].Store.Intercept(failing(isList, unavailable))
		fleet[2].crash()
		w.within(18*time.Second, "the expulsion", func() bool { return w.record("member/"+fleet[2].OwnerID()).ETag == "" })
	})
}

func TestATheftOfSeveralPartitionsIsNoticedSoonAtRest(t *testing.T) {
	t.Parallel()
	for delay := time.Duration(0); delay < 20*time.Second; delay += 4 * time.Second {
		inWorld(t, 16, func(w *world) {
			a := w.resting(1)[0]
			pass(delay)
			for partition := 4; partition < 10; partition++ {
				w.plant(fmt.Sprint("ownership/", partition), "ownerid", "official")
			}
			w.within(6*time.Second, "the owner lets go", func() bool { return len(a.Status().Partitions) == 10 })
		})
	}
}
