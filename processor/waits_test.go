package processor_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

// unreadShare lets time pass, and returns the share of partition time with no link.
func (w *world) unreadShare(d time.Duration) float64 {
	unread, samples := 0, 0
	for end := time.Now().Add(d); time.Now().Before(end); pass(100 * time.Millisecond) {
		for partition := range w.hub.Sent() {
			if _, attached := w.hub.Level(partition); !attached {
				unread++
			}
			samples++
		}
	}
	return float64(unread) / float64(samples)
}

func isWaiting(c simulation.Call) bool { return isHeartbeat(c) && c.Metadata["state"] == "waiting" }

func TestAMemberThatAsksAndCannotTakeWaitsLongerEachTime(t *testing.T) {
	t.Parallel()
	breaks := func(match func(simulation.Call) bool) func(*world) func() {
		return func(w *world) func() {
			b := w.create("b", processor.Options{})
			b.Store.Intercept(func(c simulation.Call) simulation.Fault {
				if isWaiting(c) {
					b.Store.Intercept(failing(match, unavailable))
				}
				return simulation.Fault{}
			})
			b.consume()
			return func() {
				want(w, "it warned", b.logs.Len() > 0, true)
				b.Store.Intercept(nil)
				w.within(21*lease, "its share", func() bool { return w.ledger.Shares()["b"] == len(w.hub.Sent())/2 })
			}
		}
	}
	for name, join := range map[string]func(*world) (heal func()){
		"its listings fail": breaks(isList),
		"its claims fail":   breaks(isClaim),
		"it never stops asking": func(w *world) func() {
			ctx, cancel := withCancel()
			w.Cleanup(func() { cancel(); pass(heartbeat) })
			go func() {
				for beat := 1; ctx.Err() == nil; beat++ {
					w.plant("member/old-1", "state", "waiting", "leasems", "15000", "beat", strconv.Itoa(beat))
					time.Sleep(heartbeat)
				}
			}()
			return func() {}
		},
	} {
		for _, partitions := range []int{2, 32} {
			t.Run(fmt.Sprintf("%s, %d partitions", name, partitions), func(t *testing.T) {
				inWorld(t, partitions, func(w *world) {
					stop := w.trafficEvery(2 * time.Second)
					a := w.fleet(1)[0]
					heal := join(w)
					first, later := w.unreadShare(90*time.Second), w.unreadShare(270*time.Second)
					if t.Logf("unread: %.3f, then %.3f", first, later); first >= 0.1 || later > first/2 {
						t.Error("want under 0.1, and falling")
					}
					heal()
					w.finish(stop, false)
					want(w, "the healthy one's probes", a.probes(), passing)
				})
			})
		}
	}
}

func TestAMemberWhoseClaimFailedStopsAskingForAWhile(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		// The others' partitions keep it short of its quota while it claims the free one.
		w.plant("member/old-1", "state", "active", "leasems", "3600000", "beat", "100")
		for partition := range 3 {
			w.plant(fmt.Sprint("ownership/", partition), "ownerid", "old-1", "epoch", "1")
		}
		a := w.create("a", processor.Options{})
		a.Store.Intercept(failing(isClaim, unavailable))
		a.run()
		pass(3 * time.Second)
		want(w, "state", w.record("member/" + a.OwnerID()).Metadata["state"], "active")
		a.Store.Intercept(nil)
		pass(2 * heartbeat)
		want(w, "state once claims work", w.record("member/" + a.OwnerID()).Metadata["state"], "waiting")
	})
}

func TestACrashLoopCostsTheHealthyLittle(t *testing.T) {
	t.Parallel()
	for _, shared := range []bool{false, true} {
		for _, c := range []struct{ life, gap time.Duration }{
			{2 * time.Second, 0}, {4500 * time.Millisecond, 0}, {7 * time.Second, 0}, {20 * time.Second, 0}, {6 * time.Second, 20 * time.Second},
		} {
			t.Run(fmt.Sprintf("lives %s, gone %s, one name for all %t", c.life, c.gap, shared), func(t *testing.T) {
				inWorld(t, 32, func(w *world) {
					stop := w.trafficEvery(2 * time.Second)
					var fleet []*instance
					for i := range 3 {
						fleet = append(fleet, w.create(fmt.Sprint("w", i), processor.Options{Name: map[bool]string{true: "orders"}[shared]}).consume())
					}
					w.settled(2*heartbeat, fleet...)
					pass(time.Second)
					unread, lives := 0.0, int(100*time.Second/(c.life+c.gap))+1
					for life := range lives {
						i := w.create(fmt.Sprint("life", life), processor.Options{Name: "orders"}).consume()
						unread += w.unreadShare(c.life) * c.life.Seconds()
						if i.crash(); c.gap > 0 {
							unread += w.unreadShare(c.gap) * c.gap.Seconds()
						}
					}
					unread /= float64(lives) * (c.life + c.gap).Seconds()
					if t.Logf("unread: %.3f", unread); unread >= 0.1 {
						t.Error("want under 0.1")
					}
					w.settled(5*lease+heartbeat, append(fleet, w.create("mended", processor.Options{Name: "orders"}).consume())...)
					w.finish(stop, true)
				})
			})
		}
	}
}

func TestHealthyInstancesThatShareANameJoinAndDeployAsOthersDo(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		stop := w.traffic()
		named := func(machine string, i int) *instance {
			return w.create(fmt.Sprint(machine, i), processor.Options{Name: "orders"}).consume()
		}
		var fleet []*instance
		for i := range 3 {
			fleet = append(fleet, named("old", i))
			w.settled(heartbeat+3*time.Second, fleet...)
			pass(1700 * time.Millisecond)
		}
		for i, old := range fleet {
			fleet[i] = named("new", i)
			old.cancel()
			if unread := w.unreadShare(2 * heartbeat); unread > 0.02 {
				t.Errorf("unread for %.3f of a step of the deploy", unread)
			}
			w.must(<-old.result)
			w.settled(heartbeat, fleet...)
		}
		w.finish(stop, false)
		for _, i := range fleet {
			i.wantNoWarnings()
		}
	})
}

func TestTheGroupYieldsItsOwnerLevelToAProcessorThatGivesUpWhenRefused(t *testing.T) {
	t.Parallel()
	inWorld(t, 6, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(2)
		yielding := func() (links int) {
			for partition := range 6 {
				if level, attached := w.hub.Level(partition); attached && level == 0 {
					links++
				}
			}
			return links
		}
		want(w, "links at level 0", yielding(), 0)
		w.plant("ownership/0", "ownerid", "") // it took the partition, was refused and let go
		w.within(4*heartbeat, "every link yields", func() bool { return yielding() == 6 })
		pass(time.Minute)
		want(w, "links at level 0 a minute on", yielding(), 6)
		pass(time.Minute + 2*heartbeat)
		want(w, "links at level 0 after it has stayed away", yielding(), 0)
		stop()
		pass(lease)
		for partition, sent := range w.hub.Sent() {
			want(w, "checkpoint", w.checkpoint(partition), sent-1)
		}
		want(w, "warnings of an outside reader", fleet[0].logged("outside")+fleet[1].logged("outside"), 0)
	})
}

func TestACrashLoopUnderEverNewNamesIsLeftOutToo(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		w.fleet(3)
		var unread [2]float64
		for life := range 40 {
			i := w.create(fmt.Sprint("life", life), processor.Options{}).consume()
			unread[life/20] += w.unreadShare(4500*time.Millisecond) / 20
			i.crash()
		}
		if t.Logf("unread: %.3f, then %.3f", unread[0], unread[1]); unread[0] >= 0.2 || unread[1] >= 0.05 {
			t.Error("want under 0.2 for the first 90 s, and under 0.05 for the next")
		}
	})
}

func TestAListingThatOmitsAMemberDoesNotRestartItsWait(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		a := w.fleet(1)[0]
		named := func(machine string) *instance { return w.create(machine, processor.Options{Name: "orders"}).consume() }
		for life := range 2 {
			i := named(fmt.Sprint("life", life))
			w.settled(2*heartbeat, a, i)
			i.crash()
			w.settled(lease+heartbeat, a)
		}
		mended := named("mended")
		pass(lease)
		want(w, "its share while it waits", w.ledger.Shares()["mended"], 0)

		var omitted atomic.Bool
		a.Store.Intercept(once(isList, simulation.Fault{Distort: func(listing checkpointstore.Listing) checkpointstore.Listing {
			listing.Records = slices.DeleteFunc(listing.Records, func(r checkpointstore.Record) bool {
				return strings.HasSuffix(r.Name, "member/"+mended.OwnerID()) && omitted.CompareAndSwap(false, true)
			})
			return listing
		}}))
		w.settled(lease+2*heartbeat, a, mended)
		want(w, "a listing omitted it", omitted.Load(), true)
	})
}

func TestAMemberThatClaimsAndCannotStartGivesBackSoon(t *testing.T) {
	t.Parallel()
	inWorld(t, 16, func(w *world) {
		w.fleet(1)
		b := w.create("b", processor.Options{})
		b.Store.Intercept(failing(isCheckpointWrite, unavailable))
		b.consume()
		if first, later := w.unreadShare(90*time.Second), w.unreadShare(270*time.Second); first >= 0.1 || later > first/2 {
			t.Errorf("unread for %.3f of the time, then %.3f; want under 0.1, and falling", first, later)
		}
		want(w, "its probes", b.probes(), unready)
		want(w, "it says why", b.Status().LastError != nil, true)
	})
}

func TestInstancesThatDieTogetherAreNoCrashLoop(t *testing.T) {
	t.Parallel()
	inWorld(t, 8, func(w *world) {
		named := func(machine string) *instance { return w.create(machine, processor.Options{Name: "orders"}).consume() }
		a := named("a")
		pass(time.Second)
		b, c := named("b"), named("c")
		w.settled(2*heartbeat, a, b, c)
		b.crash()
		c.crash()
		w.settled(lease+2*time.Second, a)
		w.settled(heartbeat+3*time.Second, a, named("d"))
		a.wantNoWarnings()
	})
}

func TestInstancesOfOneNameThatStartTogetherShareAtOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, 12, func(w *world) {
		var fleet []*instance
		for i := range 4 {
			fleet = append(fleet, w.create(fmt.Sprint("w", i), processor.Options{Name: "orders"}))
			fleet[i].Store.Intercept(failing(anyCall, simulation.Fault{Delay: 10 * time.Millisecond}))
			fleet[i].consume()
			pass(time.Millisecond)
		}
		w.settled(time.Second, fleet...)
	})
}

func TestACrashLoopIsLeftOutAtAnyHeartbeatAndWithLongLives(t *testing.T) {
	t.Parallel()
	for life, timings := range map[time.Duration]processor.Timings{
		12 * time.Second: {Heartbeat: time.Second, Lease: 5 * time.Second}, 50 * time.Second: {},
	} {
		inWorld(t, 8, func(w *world) {
			options := processor.Options{Timings: timings}
			w.create("healthy", options).consume()
			pass(2 * time.Minute)
			var last float64
			for n := range 6 {
				i := w.create(fmt.Sprint("life", n), options).consume()
				pass(life)
				i.crash()
				last = w.unreadShare(life * 2 / 3)
			}
			want(w, fmt.Sprintf("unread after the sixth life of %s", life), last, 0)
		})
	}
}

func TestANewcomerDoesNotStandByWhileAPartitionWaitsForATaker(t *testing.T) {
	t.Parallel()
	for _, drain := range []bool{false, true} {
		inWorld(t, 4, func(w *world) {
			fleet := w.fleet(2)
			fleet[1].crash()
			w.create("new", processor.Options{}).consume()
			pass(time.Second)
			want(w, "its share while a young member is silent", w.ledger.Shares()["new"], 0)
			began := time.Now()
			if drain {
				w.must(fleet[0].Drain(w.Context()))
			}
			w.must(fleet[0].Shutdown(w.Context()))
			pass(2*time.Second - time.Since(began))
			want(w, "it took 2 s or less", time.Since(began) <= 2*time.Second, true)
			want(w, "its share", w.ledger.Shares()["new"], 2)
		})
	}
}

func TestAnExpulsionDoesNotEndTheWaitOfAnInstanceThatCannotRead(t *testing.T) {
	t.Parallel()
	inWorld(t, 8, func(w *world) {
		w.fleet(1)
		b := w.create("b", processor.Options{})
		b.Broker.FailAttaches(simulation.ErrUnreachable)
		b.consume()
		pass(5 * time.Minute)
		id := b.OwnerID()
		b.Freeze()
		pass(lease + heartbeat)
		b.Thaw()
		if unread := w.unreadShare(3 * time.Minute); unread > 0.015 || b.OwnerID() == id {
			t.Errorf("unread: %.3f, as %s and then %s", unread, id, b.OwnerID())
		}
	})
}
