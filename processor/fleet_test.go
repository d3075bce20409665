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
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// finish stops the traffic, lets the fleet catch up and checks every event.
func (w *world) finish(stopTraffic func(), repeatsAllowed bool) {
	w.Helper()
	stopTraffic()
	pass(lease)
	w.wantAllEvents(repeatsAllowed)
}

// movesIn counts the partitions that change hands during do.
func (w *world) movesIn(do func()) int {
	before := w.ledger.Moves()
	do()
	return w.ledger.Moves() - before
}

func TestAFifthInstanceTakesSixPartitionsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(4)
		want(w, "moves", w.movesIn(func() {
			w.settled(heartbeat+time.Second, append(fleet, w.create("fifth", processor.Options{}).consume())...)
			pass(2 * lease)
		}), 6)
		w.finish(stop, false)
	})
}

func TestARollingDeployRepeatsNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(4)
		for i, old := range fleet {
			fleet[i] = w.create(fmt.Sprint("new", i), processor.Options{}).consume()
			old.cancel()
			w.must(<-old.result)
			want(w, "tenures ended by Shutdown and not by a handoff", w.ledger.Shares()[old.Name], 0)
			w.settled(heartbeat+time.Second, fleet...)
		}
		w.finish(stop, false)
	})
}

func TestDrainDeliversUntilAPeerIsWaiting(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		client := a.next()
		b := w.start("b")
		pass(time.Second)
		b.Freeze()
		drained := make(chan error)
		go func() { drained <- a.Drain(context.Background()) }()
		pass(3 * time.Second)
		w.send(0, 2)
		client.MarkProcessed(w.receive(client, 0, 1))

		b.Thaw()
		w.takes(0, heartbeat, "the rest of Drain", func() { w.must(<-drained) })
		_ = w.wantEnded(client, partitionclient.ErrHandedOver)
		w.send(0, 1)
		w.takes(0, 500*time.Millisecond, "the pause", func() { w.receive(b.next(), 2, 2) })
	})
}

func TestDrainReturnsAtOnceWithNoPeerToTakeOver(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		fleet := w.fleet(2)
		go func() { _ = fleet[0].Drain(context.Background()) }()
		w.takes(0, time.Second, "Drain", func() { w.must(fleet[1].Drain(context.Background())) })
		w.sendToAll(1)
		pass(time.Second)
		w.wantAllEvents(false)
	})
}

func TestDrainGivesUpOnAPeerThatTakesNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		fleet := w.fleet(2)
		fleet[1].Store.Intercept(failing(func(c simulation.Call) bool { return c.Operation == simulation.List }, unavailable))
		w.takes(lease+drainTimeout, lease+drainTimeout, "Drain", func() { w.must(fleet[0].Drain(context.Background())) })
		w.wantError(fleet[0].Drain(cancelled()), context.Canceled)
	})
}

func TestOnlyACrashedInstancesPartitionsMove(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(4)
		want(w, "moves", w.movesIn(func() {
			fleet[1].crash()
			w.settled(lease+2*time.Second, fleet[0], fleet[2], fleet[3])
			pass(2 * lease)
		}), 8)
		w.finish(stop, true)
	})
}

func TestAFrozenInstanceIsHandedNothingOldAndRejoins(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(1000)
		a := w.start("a")
		clients, oldID := a.clients(2), a.OwnerID()
		inHand := w.receive(clients[0], 0, 0)
		b := w.create("b", processor.Options{})
		a.Freeze()
		b.consume()
		w.settled(lease+2*time.Second, b)
		pass(2 * lease)

		a.Thaw()
		_ = w.wantEnded(clients[0], partitionclient.ErrOwnershipLost)
		w.wantError(clients[0].UpdateCheckpoint(context.Background(), inHand), partitionclient.ErrOwnershipLost)
		w.settled(2*heartbeat, a, b)
		if a.OwnerID() == oldID {
			t.Error("the instance rejoined under its old owner id")
		}
		w.wantAllEvents(false)
	})
}

func TestDeliveryPausesBeforeTheLeaseEndsAndTheSameClientGoesOn(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		a := w.start("a")
		client := a.next()
		w.receive(client, 0, 0)
		a.Store.Intercept(failing(anyCall, unavailable))
		pass(lease - 2*time.Second)
		w.receive(client, 1, 1)
		pass(time.Second)
		w.wantNothing(client, time.Minute)
		_, attached := w.hub.Level(0)
		want(w, "link attached while paused", attached, false)
		want(w, "lease", a.Status().Lease, processor.LeasePaused)
		want(w, "state", a.partition(0).State, processor.PartitionPaused)

		a.Store.Intercept(nil)
		w.send(0, 5)
		w.takes(0, 2*time.Second, "resuming", func() { w.receive(client, 2, 14) })
	})
}

func TestRunOutlivesEveryStoreFault(t *testing.T) {
	t.Parallel()
	faults := map[string]simulation.Fault{
		"403": {Err: errDenied}, "503": unavailable, "hang": {Hang: true},
	}
	operations := map[string]func(simulation.Call) bool{
		"all":        anyCall,
		"list":       func(c simulation.Call) bool { return c.Operation == simulation.List },
		"get":        func(c simulation.Call) bool { return c.Operation == simulation.Get },
		"heartbeat":  func(c simulation.Call) bool { return c.Is(simulation.Put, "member") },
		"ownership":  func(c simulation.Call) bool { return c.Is(simulation.Put, "ownership") },
		"checkpoint": isCheckpointWrite,
	}
	for faultName, fault := range faults {
		for operation, match := range operations {
			for _, outage := range []time.Duration{7 * time.Second, 12 * time.Second, 25 * time.Second} {
				t.Run(fmt.Sprintf("%s on %s for %s", faultName, operation, outage), func(t *testing.T) {
					inWorld(t, 4, func(w *world) {
						stop := w.traffic()
						fleet := w.fleet(4)
						want(w, "moves", w.movesIn(func() { storeOutage(w, fleet, failing(match, fault), outage) }), 0)
						if operation != "get" && operation != "ownership" && outage > lease {
							want(w, "the outage was reported", fleet[0].logs.Len() > 0, true)
						}
						w.finish(stop, false)
					})
				})
			}
		}
	}
}

// storeOutage ends for one instance first, which must not then expel the others.
func storeOutage(w *world, fleet []*instance, fault func(simulation.Call) simulation.Fault, outage time.Duration) {
	for _, i := range fleet {
		i.Store.Intercept(fault)
	}
	pass(outage)
	for _, i := range fleet {
		i.Store.Intercept(nil)
		pass(500 * time.Millisecond)
	}
	w.within(6*time.Second, "all deliver", func() bool {
		return !slices.ContainsFunc(fleet, func(i *instance) bool { return i.Status().Lease != processor.LeaseHeld })
	})
	pass(2 * lease)
}

func TestAHandoffSurvivesTheDeathOfEitherSideAtEachStep(t *testing.T) {
	t.Parallel()
	steps := map[string]func(simulation.Call) bool{
		"waiting":          func(c simulation.Call) bool { return c.Metadata["state"] == "waiting" },
		"final checkpoint": func(c simulation.Call) bool { return c.Machine == "w0" && isCheckpointWrite(c) },
		"release":          isRelease,
		"claim":            func(c simulation.Call) bool { return c.Machine == "taker" && isClaim(c) },
		"fence":            func(c simulation.Call) bool { return c.Machine == "taker" && isCheckpointWrite(c) },
	}
	for step, match := range steps {
		for _, victim := range []int{0, 1} {
			for _, how := range []string{"dies", "stops"} {
				t.Run(fmt.Sprintf("%s %s at %s", []string{"giver", "taker"}[victim], how, step), func(t *testing.T) {
					inWorld(t, 2, func(w *world) {
						stop := w.traffic()
						sides := append(w.fleet(1), w.create("taker", processor.Options{}))
						var struck atomic.Bool
						for _, side := range sides {
							side.Store.Intercept(func(call simulation.Call) simulation.Fault {
								if match(call) && struck.CompareAndSwap(false, true) {
									if how == "dies" {
										sides[victim].crash()
									} else {
										go func() { _ = sides[victim].Shutdown(context.Background()) }()
									}
								}
								return simulation.Fault{Delay: 10 * time.Millisecond}
							})
						}
						sides[1].consume()
						w.within(2*heartbeat, "the step is reached", struck.Load)
						pass(time.Second)
						w.settled(lease+heartbeat-time.Second, sides[1-victim])
						w.finish(stop, how == "dies")
					})
				})
			}
		}
	}
}

func TestAClaimOrReleaseThatLandsLateIsPutRight(t *testing.T) {
	t.Parallel()
	late := simulation.Fault{Delay: 8 * time.Second}
	t.Run("claim", func(t *testing.T) {
		inWorld(t, 1, func(w *world) {
			a := w.create("a", processor.Options{})
			// The first claim lands late, and those meanwhile fail.
			first := once(isClaim, late)
			began := time.Now()
			a.Store.Intercept(func(c simulation.Call) simulation.Fault {
				if fault := first(c); fault.Delay > 0 || !isClaim(c) || time.Since(began) > late.Delay+time.Second {
					return fault
				}
				return unavailable
			})
			a.run()
			w.send(0, 1)
			w.takes(late.Delay, late.Delay+heartbeat, "the first event", func() { w.receive(a.next(), 0, 0) })
		})
	})
	for name, fault := range map[string]simulation.Fault{"late release": late, "failed release": unavailable} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, func(w *world) {
				stop := w.traffic()
				a := w.fleet(1)[0]
				a.Store.Intercept(once(isRelease, fault))
				w.settled(2*heartbeat, a, w.create("b", processor.Options{}).consume())
				want(w, "later moves", w.movesIn(func() { w.finish(stop, false) }), 0)
			})
		})
	}
}

func TestAHandoffWaitsForItsCheckpointThroughAnOutageButNotForEver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		outage      bool
		least, most time.Duration
	}{
		"the store is down":         {true, 2 * time.Minute, 2*time.Minute + 2*heartbeat},
		"only the checkpoint fails": {false, 3 * lease, 3*lease + 2*heartbeat},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 1)
				a := w.start("a")
				client := a.next()
				inHand := w.receive(client, 0, 0)
				b := w.start("b")
				pass(time.Second)
				go func() { _ = a.Drain(context.Background()) }()
				_ = w.wantEnded(client, partitionclient.ErrHandedOver)

				a.Store.Intercept(failing(isCheckpointWrite, unavailable))
				for _, i := range []*instance{a, b} {
					if c.outage {
						i.Store.Intercept(failing(anyCall, unavailable))
						time.AfterFunc(2*time.Minute, func() { i.Store.Intercept(nil) })
					}
				}
				client.MarkProcessed(inHand)
				w.takes(c.least, c.most, "the handoff", func() { w.settled(time.Hour, b) })
				want(w, "the mark was saved", w.checkpoint(0) == 0, c.outage)
			})
		})
	}
}

func TestWritesWhoseRepliesAreLostChangeNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		stop := w.traffic()
		var fleet []*instance
		for _, name := range []string{"a", "b"} {
			i := w.create(name, processor.Options{})
			i.Store.Intercept(failing(func(c simulation.Call) bool { return c.Operation == simulation.Put }, simulation.Fault{Repeat: true}))
			fleet = append(fleet, i.consume())
			pass(time.Second)
		}
		w.settled(2*heartbeat, fleet...)
		want(w, "later moves", w.movesIn(func() { pass(time.Minute) }), 0)
		w.finish(stop, false)
		want(w, "warnings", fleet[0].logs.Len()+fleet[1].logs.Len(), 0)
	})
}

func TestAVanishedOwnershipIsRecreatedByItsHolder(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		stop := w.traffic()
		w.fleet(3)
		want(w, "moves", w.movesIn(func() {
			for partition := range 4 {
				w.erase(fmt.Sprint("ownership/", partition))
			}
			pass(2 * lease)
		}), 0)
		for partition := range 4 {
			want(w, "recreated", w.owner(partition) != "", true)
		}
		w.finish(stop, false)
	})
}

func TestAnInstanceThatCannotReachTheBrokerStepsAsideAndReturns(t *testing.T) {
	t.Parallel()
	inWorld(t, 6, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(3)
		fleet[0].Broker.Fail(simulation.ErrUnreachable)
		w.settled(20*time.Second, fleet[1:]...)
		want(w, "impaired", fleet[0].Status().Impaired, true)
		fleet[0].wantLog("cannot reach the event hub")
		want(w, "moves while impaired", w.movesIn(func() { pass(time.Minute) }), 0)

		fleet[0].Broker.Fail(nil)
		w.settled(2*heartbeat, fleet...)
		w.finish(stop, false)
	})
}

func TestNothingMovesWhileTheBrokerIsDownForAll(t *testing.T) {
	t.Parallel()
	inWorld(t, 3, func(w *world) {
		stop := w.traffic()
		fleet := w.fleet(5) // two are standbys, with no link to tell them
		want(w, "moves", w.movesIn(func() {
			for _, outage := range []time.Duration{4 * time.Second, 8 * time.Second, time.Minute} {
				for _, failure := range []error{simulation.ErrUnreachable, nil} {
					for _, i := range fleet {
						i.Broker.Fail(failure)
						pass(300 * time.Millisecond)
					}
					pass(outage)
				}
			}
		}), 0)
		w.finish(stop, false)
	})
}

func TestNothingFlapsAndTheDeadAreStillReplaced(t *testing.T) {
	t.Parallel()
	cases := map[string]struct{ latency, offset time.Duration }{
		"seconds of latency": {latency: 2500 * time.Millisecond},
		"store clock ahead":  {offset: 10 * time.Minute},
		"store clock behind": {offset: -10 * time.Minute},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 6, func(w *world) {
				w.store.Offset = c.offset
				stop := w.traffic()
				var fleet []*instance
				for i := range 3 {
					fleet = append(fleet, w.create(fmt.Sprint("w", i), processor.Options{Name: "one-name"}).consume())
				}
				w.settled(2*heartbeat, fleet...)
				for _, i := range fleet {
					i.Store.Intercept(failing(anyCall, simulation.Fault{Delay: c.latency}))
				}
				want(w, "moves at rest", w.movesIn(func() { pass(3 * time.Minute) }), 0)
				fleet[0].crash()
				w.settled(lease+2*time.Second+6*c.latency, fleet[1:]...)
				pass(lease)
				w.finish(stop, true)
			})
		})
	}
}

func TestARestartAfterAWholeFleetCrashedWaitsOnlyAMoment(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		for _, i := range w.fleet(2) {
			i.crash()
		}
		pass(time.Hour)
		w.takes(2*time.Second, 2500*time.Millisecond, "the restart", func() { w.start("new").clients(4) })
	})
}

func TestAForeignOwnerKeepsItsQuotaUntilItExpires(t *testing.T) {
	t.Parallel()
	inWorld(t, 5, func(w *world) {
		for partition := range 5 {
			w.plant(fmt.Sprint("ownership/", partition), "ownerid", "official")
		}
		a := w.start("a")
		pass(100 * time.Second)
		want(w, "partitions taken", len(a.Status().Partitions), 2)
		pass(25 * time.Second)
		want(w, "partitions after the expiry", len(a.Status().Partitions), 5)
	})
}

func TestAFleetAtRestMakesFewStoreCalls(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		var calls, lists, checkpoints atomic.Int64
		fleet := w.fleet(4)
		w.sendToAll(3)
		pass(heartbeat + time.Second)
		for partition := range 32 {
			want(w, "checkpoint saved by the timer", w.checkpoint(partition), 2)
		}
		pass(lease + heartbeat)
		for _, i := range fleet {
			want(w, "lag", i.Status().Partitions[0].Lag, 0)
			i.Store.Intercept(func(call simulation.Call) simulation.Fault {
				if calls.Add(1); isList(call) {
					lists.Add(1)
				}
				if strings.Contains(call.Name, "/checkpoint/") {
					checkpoints.Add(1)
				}
				return simulation.Fault{}
			})
		}
		_, probes := w.hub.Counts()
		pass(120 * time.Second)
		want(w, "listings in two minutes", lists.Load(), 8)
		// 96 heartbeats, 192 refreshes, 384 reads of the hint, and those of two neighbours each.
		if reads := calls.Load() - 8 - 96 - 192 - 384; reads < 60 || reads > 100 {
			t.Errorf("%d reads of neighbours in two minutes", reads)
		}
		want(w, "calls for unchanged checkpoints", checkpoints.Load(), 0)
		if _, now := w.hub.Counts(); now-probes > 396 {
			t.Errorf("%d partition requests in two minutes, want one for each partition in 10 s", now-probes)
		}
	})
}

func TestPartitionRequestsStayWellInsideTheServiceLimit(t *testing.T) {
	t.Parallel()
	inWorld(t, 1024, func(w *world) {
		for i := range 4 {
			w.create(fmt.Sprint("w", i), processor.Options{}).consume()
		}
		for range 70 {
			_, before := w.hub.Counts()
			pass(time.Second)
			if _, now := w.hub.Counts(); now-before > 45 {
				t.Fatalf("%d partition requests in one second", now-before)
			}
		}
		if _, total := w.hub.Counts(); total < 1024 {
			t.Errorf("only %d requests, so some partition was never probed", total)
		}
	})
}
