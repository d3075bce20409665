package processor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// shutDown calls Shutdown in the background.
func (i *instance) shutDown() <-chan error {
	result := make(chan error, 1)
	go func() { result <- i.Shutdown(context.Background()) }()
	synctest.Wait()
	return result
}

func TestShutdownStopsARetainedClientWithAFullBuffer(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2000)
		a := w.start("a")
		client := a.next()
		w.receive(client, 0, 0)
		pass(time.Second)
		if fetched := w.hub.Fetched(0); fetched < 300 {
			t.Fatalf("only %d events are prefetched", fetched)
		}

		// The unmarked event keeps Shutdown waiting, so the stop cannot be a side
		// effect of the release.
		result := a.shutDown()
		want(w, "owner", w.owner(0), a.OwnerID())
		_ = w.wantEnded(client, partitionclient.ErrShutdown)
		w.must(<-result)
		_ = w.wantEnded(client, partitionclient.ErrShutdown)
	})
}

func TestShutdownEndsABlockedReceiveAndHandsOutNoQueuedClient(t *testing.T) {
	t.Parallel()
	inWorld(t, 3, func(w *world) {
		a := w.start("a")
		client := a.next()
		pass(time.Second)
		blocked := make(chan error)
		go func() {
			_, err := client.ReceiveEvents(context.Background(), 10)
			blocked <- err
		}()
		synctest.Wait()

		w.takes(0, 0, "Shutdown and Run", func() {
			w.must(a.Shutdown(context.Background()))
			w.wantError(<-blocked, partitionclient.ErrShutdown)
			w.must(<-a.result)
		})
		_, err := a.NextPartitionClient(context.Background())
		w.wantError(err, partitionclient.ErrShutdown)
		for partition := range 3 {
			_, attached := w.hub.Level(partition)
			want(w, "link attached", attached, false)
			want(w, "owner", w.owner(partition), "")
		}
	})
}

func TestShutdownWaitsForWorkInHandOnlyAsLongAsNeeded(t *testing.T) {
	t.Parallel()
	finishes := map[string]func(*partitionclient.Client, *event) error{
		"mark": func(c *partitionclient.Client, e *event) error {
			c.MarkProcessed(e)
			return nil
		},
		"checkpoint": func(c *partitionclient.Client, e *event) error { return c.UpdateCheckpoint(context.Background(), e) },
	}
	for name, finish := range finishes {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, func(w *world) {
				w.sendToAll(10)
				a := w.start("a")
				clients := a.clients(2)
				clients[0].MarkProcessed(w.receive(clients[0], 0, 4))
				inHand := w.receive(clients[1], 0, 6)

				result := a.shutDown()
				pass(4 * time.Second)
				want(w, "owner of the idle partition", w.owner(0), "")
				want(w, "its checkpoint", w.checkpoint(0), 4)
				want(w, "owner of the busy partition", w.owner(1), a.OwnerID())
				want(w, "the work's context", clients[1].Context().Err(), nil)
				waits := a.logs.FilterMessageSnippet("still waiting for work in hand").All()
				if len(waits) != 1 || waits[0].ContextMap()["partition"] != "1" {
					t.Errorf("got logs %v, want one long wait for partition 1", waits)
				}

				w.takes(0, 0, "the rest of Shutdown", func() {
					w.must(finish(clients[1], inHand))
					w.must(<-result)
				})
				want(w, "checkpoint", w.checkpoint(1), 6)
				want(w, "owner", w.owner(1), "")
			})
		})
	}
}

func TestWorkInHandDrawsAWarningOnlyOnceItStandsStill(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.sendToAll(10)
		a := w.start("a")
		client := a.clients(1)[0]
		var inHand []*event
		for sequence := range int64(5) {
			inHand = append(inHand, w.receive(client, sequence, sequence))
		}
		warnings := func() int { return a.logs.FilterMessageSnippet("still waiting for work in hand").Len() }

		result := a.shutDown()
		for _, e := range inHand[:4] {
			pass(2 * time.Second)
			client.MarkProcessed(e)
		}
		want(w, "warnings while the work goes on", warnings(), 0)
		for range 4 {
			pass(time.Second)
			client.MarkProcessed(inHand[3]) // as a ticker that marks the last finished event does
		}
		want(w, "warnings once it stands still", warnings(), 1)
		client.MarkProcessed(inHand[4])
		w.must(<-result)
	})
}

func TestShutdownGivesUpOnUnfinishedWorkWithoutSavingIt(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name       string
		limit      time.Duration
		closeAfter time.Duration
		wait       time.Duration
	}{
		{"at the drain timeout", time.Hour, time.Hour, drainTimeout},
		{"when its context ends", 2 * time.Second, time.Hour, 2 * time.Second},
		{"when its context has already ended", 0, time.Hour, 0},
		{"when the client is closed", time.Hour, 3 * time.Second, 3 * time.Second},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 10)
				a := w.start("a")
				client := a.next()
				client.MarkProcessed(w.receive(client, 0, 2))
				unfinished := w.receive(client, 3, 9)
				defer time.AfterFunc(c.closeAfter, func() { _ = client.Close(context.Background()) }).Stop()

				ctx, cancel := context.WithTimeout(context.Background(), c.limit)
				defer cancel()
				w.takes(c.wait, c.wait, "Shutdown", func() { w.must(a.Shutdown(ctx)) })
				want(w, "checkpoint", w.checkpoint(0), 2)
				want(w, "owner", w.owner(0), "")
				w.wantError(context.Cause(client.Context()), partitionclient.ErrShutdown)

				writes := len(w.written())
				w.wantError(client.UpdateCheckpoint(context.Background(), unfinished), partitionclient.ErrShutdown)
				w.must(client.Close(context.Background()))
				pass(time.Minute)
				want(w, "writes after the release", len(w.written()), writes)
			})
		})
	}
}

func TestShutdownRenewsTheLeaseWhileItWaits(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		a := w.create("a", processor.Options{Timings: processor.Timings{DrainTimeout: 10 * lease}}).run()
		client := a.next()
		inHand := w.receive(client, 0, 0)
		b := w.start("b")
		result := a.shutDown()
		pass(4 * lease)
		want(w, "owner", w.owner(0), a.OwnerID())
		client.MarkProcessed(inHand)
		w.must(<-result)
		w.wantNothing(b.next(), time.Minute)
	})
}

func TestShutdownLeavesOtherOwnersRecordsAlone(t *testing.T) {
	t.Parallel()
	inWorld(t, 6, func(w *world) {
		fleet := w.fleet(2)
		a := fleet[0]
		// One of a's partitions is taken behind its back, and it has not listed since.
		taken := a.Status().Partitions[0].ID
		w.plant("ownership/"+taken, "ownerid", "intruder")
		before := map[string]string{}
		for partition := range 6 {
			if w.owner(partition) != a.OwnerID() {
				name := fmt.Sprint("ownership/", partition)
				before[name] = fmt.Sprint(w.record(name))
			}
		}
		want(w, "records of others", len(before), 4)

		fleet[1].Freeze()
		w.must(a.Shutdown(context.Background()))
		for name, record := range before {
			want(w, name, fmt.Sprint(w.record(name)), record)
		}
	})
}

func TestReleaseCarriesTheStoredETagAndKeepsTheRecord(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.start("a")
		clients := a.clients(2)
		pass(45 * time.Second) // two refreshes change the ETags
		etags := map[string]string{"0": w.record("ownership/0").ETag, "1": w.record("ownership/1").ETag}
		var mu sync.Mutex
		var calls []simulation.Call
		a.Store.Intercept(func(call simulation.Call) simulation.Fault {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, call)
			return simulation.Fault{}
		})
		w.must(a.Shutdown(context.Background()))

		releases := slices.DeleteFunc(slices.Clone(calls), func(c simulation.Call) bool { return !isRelease(c) })
		want(w, "release attempts", len(releases), 2)
		for _, release := range releases {
			_, id := release.Record()
			want(w, "ETag of the release", release.ETag, etags[id])
		}
		for partition, client := range clients {
			metadata := w.record(fmt.Sprint("ownership/", partition)).Metadata
			want(w, "released record", fmt.Sprint(metadata), fmt.Sprintf("map[epoch:%d ownerid:]", client.Epoch()))
		}
		writes := slices.DeleteFunc(w.written(), isHint)
		want(w, "the last write deletes the member record", writes[len(writes)-1].Is(simulation.Delete, "member"), true)
		want(w, "member record", w.record("member/"+a.OwnerID()).ETag, "")
	})
}

// Cancellation reaches the clients one after another. With this many, the loop
// sees the stop while some have yet to.
func TestShutdownIsTheReasonOnEveryClientOfALargeHub(t *testing.T) {
	t.Parallel()
	const partitions = 512
	inWorld(t, partitions, func(w *world) {
		a := w.start("a")
		clients := a.clients(partitions)
		pass(time.Second)
		w.must(a.Shutdown(context.Background()))
		for _, client := range clients {
			_ = w.wantEnded(client, partitionclient.ErrShutdown)
		}
	})
}

func TestShutdownReleasesAClaimInFlight(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]simulation.Fault{"slow": {Delay: time.Second}, "reply lost": {Delay: time.Second, LoseReply: true}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				a := w.create("a", processor.Options{})
				a.Store.Intercept(failing(isClaim, fault))
				a.run()
				pass(500 * time.Millisecond)
				w.must(a.Shutdown(cancelled()))
				w.store.Settle()
				want(w, "the claim landed", slices.ContainsFunc(w.written(), isClaim), true)
				want(w, "owner", w.owner(0), "")
			})
		})
	}
}

func TestShutdownReleasesWhatAFailedWriteLeftOwned(t *testing.T) {
	t.Parallel()
	// Shutdown comes during the pause that follows the failure, or after it.
	for _, after := range []time.Duration{500 * time.Millisecond, 1500 * time.Millisecond} {
		t.Run(after.String(), func(t *testing.T) {
			const partitions = 16
			inWorld(t, partitions, func(w *world) {
				a := w.create("a", processor.Options{})
				// The claims land, and neither their replies nor any later read says so.
				var claimed atomic.Bool
				a.Store.Intercept(func(c simulation.Call) simulation.Fault {
					if isClaim(c) {
						claimed.Store(true)
						return simulation.Fault{LoseReply: true}
					}
					if claimed.Load() {
						return unavailable
					}
					return simulation.Fault{}
				})
				a.run()
				pass(after)
				for partition := range partitions {
					want(w, "owner before", w.owner(partition), a.OwnerID())
				}
				a.Store.Intercept(nil)
				w.must(a.Shutdown(context.Background()))
				for partition := range partitions {
					want(w, "owner after", w.owner(partition), "")
				}
			})
		})
	}
}

func TestOneFailedReleaseOnlyWarns(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]simulation.Fault{"error": unavailable, "hang": {Hang: true}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 4, func(w *world) {
				a := w.start("a")
				a.clients(4)
				a.Store.Intercept(failing(func(c simulation.Call) bool { return isRelease(c) && strings.HasSuffix(c.Name, "/1") }, fault))
				w.takes(0, 3*time.Second, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
				for partition, owner := range []string{"", a.OwnerID(), "", ""} {
					want(w, "owner", w.owner(partition), owner)
				}
				want(w, "warnings", a.logged("could not release"), 1)
				// The member record is gone, so the leftover holds nobody up.
				w.takes(0, time.Second, "the next instance's start", func() { w.start("b").clients(4) })
			})
		})
	}
}

func TestShutdownReportsAFinalCheckpointThatWasNotSaved(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(3)
		a := w.start("a")
		for _, client := range a.clients(2) {
			client.MarkProcessed(w.receive(client, 0, 2))
		}
		a.Store.Intercept(failing(func(c simulation.Call) bool { return isCheckpointWrite(c) && strings.HasSuffix(c.Name, "/1") }, unavailable))
		err := a.Shutdown(context.Background())
		if !errors.Is(err, simulation.ErrUnavailable) || !strings.Contains(err.Error(), "partition 1") {
			t.Errorf("got %v, want the store's error for partition 1", err)
		}
		want(w, "the other checkpoint", w.checkpoint(0), 2)
		want(w, "owner", w.owner(1), "")
		w.must(<-a.result)
	})
}

func TestShutdownReportsTheMarksOfAPartitionThatWasJustTaken(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(3)
		a := w.start("a")
		for _, client := range a.clients(2) {
			client.MarkProcessed(w.receive(client, 0, 2))
		}
		w.plant("ownership/1", "ownerid", "official")
		w.plant("checkpoint/1", "sequencenumber", "0")
		w.wantError(a.Shutdown(context.Background()), partitionclient.ErrOwnershipLost)
		want(w, "the taker's checkpoint", w.checkpoint(1), 0)
		want(w, "its owner", w.owner(1), "official")
		want(w, "the other checkpoint", w.checkpoint(0), 2)
		want(w, "the other owner", w.owner(0), "")
	})
}

func TestShutdownRetriesAFinalCheckpoint(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.start("a")
		client := a.next()
		client.MarkProcessed(w.receive(client, 0, 2))
		a.Store.Intercept(once(isCheckpointWrite, unavailable))
		w.must(a.Shutdown(context.Background()))
		want(w, "checkpoint", w.checkpoint(0), 2)
	})
}

func TestASecondShutdownLeavesThingsReleased(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.start("a")
		a.clients(2)
		first, second := a.shutDown(), a.shutDown()
		w.must(errors.Join(<-first, <-second))
		writes := len(w.written())
		w.must(a.Shutdown(context.Background()))
		pass(time.Minute)
		want(w, "later writes", len(w.written()), writes)
		want(w, "owners", w.owner(0)+w.owner(1), "")

		neverRun := w.create("b", processor.Options{})
		w.must(errors.Join(neverRun.Shutdown(context.Background()), neverRun.Shutdown(context.Background())))
	})
}

func TestShutdownBeforeRunMakesRunReturn(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.create("a", processor.Options{})
		w.must(a.Shutdown(context.Background()))
		w.must(a.Run(context.Background()))
		_, err := a.NextPartitionClient(context.Background())
		w.wantError(err, partitionclient.ErrShutdown)
		want(w, "writes", len(w.written()), 0)
	})
}

func TestCloseAndCancelTakeShutdownsPathPastARetainedClient(t *testing.T) {
	t.Parallel()
	stops := map[string]func(*instance) error{
		"Close": func(i *instance) error { return i.Close(context.Background()) },
		"cancel": func(i *instance) error {
			i.cancel()
			return <-i.result
		},
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, func(w *world) {
				w.sendToAll(500)
				a := w.start("a")
				client := a.next()
				inHand := w.receive(client, 0, 9)
				time.AfterFunc(10*time.Second, func() { client.MarkProcessed(inHand) })

				w.takes(10*time.Second, 10*time.Second, name, func() { w.must(stop(a)) })
				_ = w.wantEnded(client, partitionclient.ErrShutdown)
				want(w, "checkpoint", w.record("checkpoint/" + client.PartitionID()).Metadata["sequencenumber"], "9")
				want(w, "owners", w.owner(0)+w.owner(1), "")
				w.must(client.UpdateCheckpoint(context.Background(), inHand))
				w.must(client.Close(context.Background()))
			})
		})
	}
}

func TestRunTwiceIsRefused(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		if err := a.Run(context.Background()); err == nil {
			t.Error("the second Run returned nil")
		}
		w.wantNothing(a.next(), time.Second)
	})
}

func TestEveryOrderOfCallsReturnsInBoundedTime(t *testing.T) {
	t.Parallel()
	networks := map[string]func(*instance){
		"idle hub": func(*instance) {},
		"dead network": func(i *instance) {
			i.Store.Intercept(failing(anyCall, simulation.Fault{Hang: true}))
			i.Broker.Fail(simulation.ErrUnreachable)
		},
	}
	for name, cut := range networks {
		t.Run(name, func(t *testing.T) {
			for order := range permutations([]string{"run", "next", "cancel", "drain", "shutdown", "close"}) {
				inWorld(t, 2, func(w *world) { callInOrder(w, order, cut) })
			}
		})
	}
}

func callInOrder(w *world, order []string, cut func(*instance)) {
	a := w.create("a", processor.Options{})
	ctx, cancel := withCancel()
	defer cancel()
	var calls sync.WaitGroup
	w.takes(0, lease+drainTimeout+time.Second, fmt.Sprint(order), func() {
		for _, step := range order {
			calls.Go(func() {
				var err error
				switch step {
				case "run":
					err = a.Run(ctx)
				case "next":
					if _, err = a.NextPartitionClient(context.Background()); errors.Is(err, partitionclient.ErrShutdown) {
						err = nil
					}
				case "cancel":
					cancel()
				case "drain":
					err = a.Drain(context.Background())
				case "shutdown":
					err = a.Shutdown(context.Background())
				case "close":
					err = a.Close(context.Background())
				}
				if err != nil {
					w.Errorf("%v: %s: %v", order, step, err)
				}
			})
			if pass(100 * time.Millisecond); step == "run" {
				cut(a)
			}
		}
		calls.Wait()
	})
}

func permutations(items []string) func(func([]string) bool) {
	return func(yield func([]string) bool) {
		if len(items) <= 1 {
			yield(items)
			return
		}
		for i, first := range items {
			for rest := range permutations(slices.Concat(items[:i], items[i+1:])) {
				if !yield(append([]string{first}, rest...)) {
					return
				}
			}
		}
	}
}

func TestShutdownReleasesAStrayWithoutWaitingForOtherWork(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.create("a", processor.Options{})
		var claimed atomic.Bool
		a.Store.Intercept(func(c simulation.Call) simulation.Fault {
			if isClaim(c) && strings.HasSuffix(c.Name, "/1") {
				claimed.Store(true)
				return simulation.Fault{LoseReply: true}
			}
			return simulation.Fault{Hang: c.Is(simulation.Get, "ownership") && claimed.CompareAndSwap(true, false)}
		})
		w.send(0, 1)
		w.receive(a.run().next(), 0, 0)
		want(w, "owner before", w.owner(1), a.OwnerID())
		a.cancel()
		w.within(time.Second, "the stray's release", func() bool { return w.owner(1) == "" })
	})
}

func TestAClientsOwnContextServesForCloseAndHidesNoReason(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2)
		a := w.start("a")
		client := a.next()
		client.MarkProcessed(w.receive(client, 0, 0))
		w.must(client.Close(client.Context()))
		want(w, "checkpoint", w.checkpoint(0), 0)

		client = a.next()
		last := w.receive(client, 1, 1)
		a.Store.Intercept(failing(isCheckpointWrite, unavailable))
		client.MarkProcessed(last)
		w.plant("ownership/0", "ownerid", "other")
		<-client.Context().Done()
		w.wantError(client.UpdateCheckpoint(client.Context(), last), partitionclient.ErrOwnershipLost)
	})
}
