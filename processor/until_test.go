package processor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/admin"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func endingAt(place processor.StartPosition) processor.Options {
	return processor.Options{Until: &place}
}

// handled counts the events that handlers have finished, by partition.
type handled struct {
	mu     sync.Mutex
	counts map[string]int
}

func (h *handled) add(partition string, count int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.counts == nil {
		h.counts = map[string]int{}
	}
	h.counts[partition] += count
}

// String lists partitions with their counts, as "0:5 2:1".
func (h *handled) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []string
	for _, id := range slices.Sorted(maps.Keys(h.counts)) {
		all = append(all, fmt.Sprint(id, ":", h.counts[id]))
	}
	return strings.Join(all, " ")
}

func (h *handled) taking(d time.Duration) processor.EventHandler {
	return func(_ context.Context, p processor.Partition, _ *event) error {
		time.Sleep(d)
		h.add(p.ID, 1)
		return nil
	}
}

// ends returns the result of the run, which must come within a limit.
func (i *instance) ends(limit time.Duration) error {
	i.world.Helper()
	select {
	case err := <-i.result:
		return err
	case <-time.After(limit):
		i.world.Fatalf("%s is still running after %s: %+v, %+v", i.Name, limit, i.Status(), i.Status().Progress)
		return nil
	}
}

func (i *instance) finishes(limit time.Duration) {
	i.world.Helper()
	i.world.must(i.ends(limit))
}

func (i *instance) failsWith(limit time.Duration, text string) error {
	i.world.Helper()
	err := i.ends(limit)
	if i.world.wantError(err, processor.ErrUnfinished); !strings.Contains(fmt.Sprint(err), text) {
		i.world.Errorf("%s ended with %q, which lacks %q", i.Name, err, text)
	}
	return err
}

func TestEveryKindOfHandlerRunsToTheEndWithoutWaitingForTimers(t *testing.T) {
	t.Parallel()
	batches := func(h *handled) processor.Handler {
		return processor.BatchHandler(func(_ context.Context, p processor.Partition, events []*event) error {
			h.add(p.ID, len(events))
			return nil
		})
	}
	for name, c := range map[string]struct {
		handler func(*handled) processor.Handler
		options processor.ProcessOptions
	}{
		"events":             {handler: func(h *handled) processor.Handler { return h.taking(time.Millisecond) }},
		"batches":            {batches, processor.ProcessOptions{MaxBatchWait: time.Hour}},
		"concurrent batches": {batches, processor.ProcessOptions{MaxBatchWait: time.Hour, Concurrency: 4}},
		"late results": {handler: func(h *handled) processor.Handler {
			return processor.AsyncHandler(func(_ context.Context, p processor.Partition, _ *event, done func(error)) {
				time.AfterFunc(time.Second, func() { h.add(p.ID, 1); done(nil) })
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 3, func(w *world) {
				w.send(0, 750)
				w.send(1, 1)
				var h handled
				i := w.create("a", endingAt(processor.Latest())).process(c.handler(&h), &c.options)
				w.within(time.Second, "the ends are known", func() bool { return i.Status().Progress != nil })
				w.traffic()
				i.finishes(3 * time.Second)
				want(w, "handled", h.String(), "0:750 1:1")
				want(w, "checkpoints", fmt.Sprint(w.checkpoint(0), w.checkpoint(1), w.checkpoint(2)), "749 0 -1")
				want(w, "progress", fmt.Sprint(i.Status().Progress), "&{751 0 []}")
			})
		})
	}
}

func TestASinkIsFlushedAtTheEndAndThatFlushHasItsRetries(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 200)
		s := &shelf{fails: failsAt("flush", 149, 2, failsPlainly)}
		w.create("a", endingAt(processor.AtSequence(150))).process(s.handler(), &processor.ProcessOptions{FlushInterval: time.Hour}).finishes(3 * time.Second)
		want(w, "files", s.files.String(), "0-149")
		want(w, "checkpoint", w.checkpoint(0), 149)
	})
}

func TestWorkAtTheEndMayOutlastTheDrainTimeout(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		var h handled
		w.create("a", endingAt(processor.Latest())).process(h.taking(4*drainTimeout), nil).finishes(4*drainTimeout + time.Second)
		want(w, "handled", h.String(), "0:1")
	})
}

func TestAClientMayMarkOnlyOnceDeliveryHasStopped(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		i := w.create("a", endingAt(processor.AtSequence(7))).run()
		client := i.next()
		last := w.receive(client, 0, 6)
		_ = w.wantEnded(client, partitionclient.ErrHandedOver)
		pass(5 * time.Second)
		want(w, "results before the mark", len(i.result), 0)
		client.MarkProcessed(last)
		i.finishes(time.Second)
		want(w, "checkpoint", w.checkpoint(0), 6)
	})
}

func TestAClientThatNeverMarksFailsTheRun(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		i := w.create("a", endingAt(processor.Latest())).run()
		client := i.next()
		w.receive(client, 0, 2)
		_ = w.wantEnded(client, partitionclient.ErrHandedOver)
		_ = i.failsWith(time.Minute, "partition 0: the application did not mark")
	})
}

func TestARunEndsWhateverThePartitionHolds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(*world, *processor.Options)
		handled string
		within  time.Duration
	}{
		"nothing":        {func(*world, *processor.Options) {}, "", time.Second},
		"expired events": {func(w *world, _ *processor.Options) { w.send(0, 5); w.hub.Expire(0, 5) }, "", time.Second},
		"expired events after the checkpoint": {func(w *world, _ *processor.Options) {
			w.send(0, 5)
			w.plant("checkpoint/0", "sequencenumber", "1")
			w.hub.Expire(0, 5)
		}, "", time.Second},
		"a marker at the end": {func(w *world, _ *processor.Options) { w.send(0, 5); w.hub.SendMarker(0) }, "0:5", 30 * time.Second},
		"a compacted gap around the place": {func(w *world, o *processor.Options) {
			w.send(0, 5)
			for range 200 {
				w.hub.SendMarker(0)
			}
			w.send(0, 5)
			o.Until = new(processor.AtSequence(100))
		}, "0:5", time.Second},
		"a checkpoint beyond the place": {func(w *world, o *processor.Options) {
			w.send(0, 9)
			w.plant("checkpoint/0", "sequencenumber", "6")
			o.Until = new(processor.AtSequence(3))
		}, "", time.Second},
		"only events after the time": {func(w *world, o *processor.Options) {
			w.send(0, 5)
			o.Until = new(processor.AtTime(time.Now().Add(-time.Hour)))
		}, "", time.Second},
		"events before a later start time": {func(w *world, o *processor.Options) {
			w.send(0, 5)
			o.Start = processor.AtTime(time.Now().Add(time.Hour))
		}, "", time.Second},
		"events before a later start number": {func(w *world, o *processor.Options) { w.send(0, 5); o.Start = processor.AtSequence(50) }, "", time.Second},
		"events that a resume source wants again": {func(w *world, o *processor.Options) {
			w.send(0, 5)
			w.plant("checkpoint/0", "sequencenumber", "4")
			o.ResumeSource = func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
				return partitionclient.BeforeFirst(), nil
			}
		}, "0:5", time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				var h handled
				options := endingAt(processor.Latest())
				c.prepare(w, &options)
				w.create("a", options).process(h.taking(0), nil).finishes(c.within)
				want(w, "handled", h.String(), c.handled)
			})
		})
	}
}

func TestAFirstRunFromLatestToLatestOnlySavesItsStart(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		var h handled
		options := processor.Options{Start: processor.Latest(), Until: new(processor.Latest())}
		for _, handled := range []string{"", "0:5 1:5"} {
			w.sendToAll(5)
			w.create("a", options).process(h.taking(0), nil).finishes(time.Second)
			want(w, "handled", h.String(), handled)
		}
	})
}

func TestAPlaceInTheFutureIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, place := range []func() processor.StartPosition{
		func() processor.StartPosition { return processor.AtTime(time.Now().Add(5 * time.Minute)) },
		func() processor.StartPosition { return processor.AtSequence(3) },
	} {
		inWorld(t, 2, func(w *world) {
			var h handled
			a := w.create("a", endingAt(place())).process(h.taking(0), nil)
			b := w.create("b", endingAt(place())).process(h.taking(0), nil)
			pass(5*time.Minute - time.Millisecond)
			want(w, "early results", len(a.result)+len(b.result), 0)
			w.sendToAll(3)
			pass(time.Millisecond)
			w.send(0, 2)
			a.finishes(20 * time.Second)
			b.finishes(5 * time.Second)
			want(w, "handled", h.String(), "0:3 1:3")
		})
	}
}

func TestInstancesThatEndAtAPastTimeEachFindItOut(t *testing.T) {
	t.Parallel()
	inWorld(t, 8, func(w *world) {
		w.sendToAll(300)
		pass(time.Minute)
		options, sent := endingAt(processor.AtTime(time.Now())), w.hub.Sent()
		w.sendToAll(300)
		var fleet []*instance
		for n := range 3 {
			fleet = append(fleet, w.create(fmt.Sprint("w", n), options).consume())
		}
		for _, i := range fleet {
			i.finishes(20 * time.Second)
			for partition := range sent {
				want(w, "checkpoint", w.checkpoint(partition), 299)
			}
			want(w, "warnings", fmt.Sprint(i.logs.All()), "[]")
		}
		want(w, "repeats", w.ledger.CheckEvents(sent), 0)
	})
}

func TestEachInstanceEndsAtItsOwnEndThoughOneCrashes(t *testing.T) {
	t.Parallel()
	for crashes := -1; crashes < 3; crashes++ {
		inWorld(t, 6, func(w *world) {
			w.sendToAll(1000)
			var fleet []*instance
			var checks sync.WaitGroup
			for n := range 3 {
				w.sendToAll(200)
				i, end := w.create(fmt.Sprint("w", n), endingAt(processor.Latest())).consume(), w.hub.Sent()
				if fleet = append(fleet, i); n != crashes {
					checks.Go(func() {
						want(w, "result", i.ends(time.Minute), nil)
						for partition, count := range end {
							want(w, "the checkpoint is at the end", w.checkpoint(partition) >= count-1, true)
						}
					})
				}
				pass(2 * time.Second)
			}
			if w.sendToAll(50); crashes >= 0 {
				fleet[crashes].crash()
			}
			checks.Wait()
			for partition := range w.hub.Sent() {
				want(w, "the checkpoint is within the last end", w.checkpoint(partition) < 1600, true)
			}
			if crashes < 0 {
				want(w, "repeats", w.ledger.CheckEvents(slices.Repeat([]int64{1600}, 6)), 0)
			}
			want(w, "violations", fmt.Sprint(w.ledger.Violations()), "[]")
		})
	}
}

func TestInstancesWithDifferentEndsInEveryPartitionDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	for name, place := range map[string]func(n int) processor.StartPosition{
		"latest": func(int) processor.StartPosition { return processor.Latest() },
		"times": func(n int) processor.StartPosition {
			return processor.AtTime(time.Now().Add(time.Duration(n-2) * time.Second))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 24, func(w *world) {
				w.send(5, 1500)
				w.traffic()
				pass(5 * time.Second)
				var fleet []*instance
				for n := range 4 {
					fleet = append(fleet, w.create(fmt.Sprint("w", n), endingAt(place(n))).consume())
					pass(time.Duration(n) * 300 * time.Millisecond)
				}
				w.takes(10*time.Second, 30*time.Second, "the run", func() {
					for _, i := range fleet {
						i.finishes(time.Minute)
						want(w, "the longest partition is finished", w.checkpoint(5) >= 1529, true)
						want(w, "warnings", fmt.Sprint(i.logs.All()), "[]")
					}
				})
				want(w, "violations", fmt.Sprint(w.ledger.Violations()), "[]")
			})
		})
	}
}

func TestInstancesAllGetPastMarkersAtTheEnd(t *testing.T) {
	t.Parallel()
	inWorld(t, 5, func(w *world) {
		var h handled
		for partition := range 5 {
			w.send(partition, 3)
			w.hub.SendMarker(partition)
		}
		a := w.create("a", endingAt(processor.Latest())).process(h.taking(0), nil)
		b := w.create("b", endingAt(processor.Latest())).process(h.taking(0), nil)
		a.finishes(time.Minute) // a handoff starts the wait for silence anew
		b.finishes(2 * time.Second)
		want(w, "handled", h.String(), "0:3 1:3 2:3 3:3 4:3")
	})
}

func TestARunEndsBesideAWorkerThatDoesNot(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		stop := w.traffic()
		w.fleet(1)
		w.sendToAll(500)
		w.create("job", endingAt(processor.Latest())).consume().finishes(20 * time.Second)
		stop()
		pass(lease)
		w.wantAllEvents(false)
	})
}

func TestAHeldPartitionFailsEveryInstanceOnceTheOthersAreFinished(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		w.sendToAll(60)
		var h handled
		handler := processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
			if p.ID == "2" && e.SequenceNumber == 3 {
				return errSink
			}
			return h.taking(time.Second)(ctx, p, e)
		})
		a := w.create("a", endingAt(processor.Latest())).process(handler, nil)
		b := w.create("b", endingAt(processor.Latest())).process(handler, nil)
		w.wantError(errors.Join(a.failsWith(2*time.Minute, "partition 2 is held"), b.failsWith(time.Minute, "partition 2 is held")), errSink)
		want(w, "handled", h.String(), "0:60 1:60 2:3 3:60")
	})
}

func TestAPeersHoldOrASuspensionOrABadCheckpointFailsTheRun(t *testing.T) {
	t.Parallel()
	for text, prepare := range map[string]func(*world){
		"partition 0 is suspended": func(w *world) { w.plant("suspension/0", "reason", "test") },
		"partition 0 is failed":    func(w *world) { w.plant("checkpoint/0", "sequencenumber", "70") },
		"partition 0 is held on peer": func(w *world) {
			w.create("peer", processor.Options{}).process(processor.EventHandler(func(context.Context, processor.Partition, *event) error { return errSink }), nil)
			pass(time.Minute)
		},
	} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 5)
			prepare(w)
			_ = w.create("a", endingAt(processor.Latest())).consume().failsWith(45*time.Second, text)
		})
	}
}

func TestFailuresThatHealDoNotFailTheRun(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		first := map[int64]time.Time{}
		i := w.create("a", endingAt(processor.Latest())).process(processor.EventHandler(func(_ context.Context, _ processor.Partition, e *event) error {
			if first[e.SequenceNumber].IsZero() {
				first[e.SequenceNumber] = time.Now()
			}
			if time.Since(first[e.SequenceNumber]) < 15*time.Second {
				return errSink
			}
			return nil
		}), nil)
		i.finishes(2 * time.Minute)
		i.wantLog("the partition is held")
		want(w, "checkpoint", w.checkpoint(0), 2)
	})
}

func TestARunDoesNotFinishUntilItsLastCheckpointIsSaved(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 100)
		i := w.create("a", endingAt(processor.Latest())).consume()
		pass(500 * time.Millisecond)
		i.Store.Intercept(failing(isCheckpointWrite, simulation.Fault{Err: simulation.ErrUnavailable}))
		pass(2 * time.Minute)
		want(w, "early results", len(i.result), 0)
		i.Store.Intercept(nil)
		i.finishes(time.Minute)
		want(w, "checkpoint", w.checkpoint(0), 99)
	})
}

func TestARunThatIsStoppedEarlySaysSoAndHowFarItGot(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.send(1, 100)
		var h handled
		i := w.create("a", endingAt(processor.Latest())).process(h.taking(time.Second), nil)
		pass(12500 * time.Millisecond)
		want(w, "progress", fmt.Sprint(i.Status().Progress), "&{12 88 [1]}")
		i.cancel()
		w.wantError(i.ends(lease), processor.ErrUnfinished, context.Canceled)

		i = w.create("b", endingAt(processor.Latest())).run()
		w.must(i.Shutdown(context.Background()))
		w.wantError(i.ends(time.Second), processor.ErrUnfinished)
		w.wantError(w.create("c", endingAt(processor.Latest())).Run(cancelled()), processor.ErrUnfinished)
	})
}

func TestARunCannotEndAtAPlaceThatNoEventPrecedes(t *testing.T) {
	t.Parallel()
	for _, place := range []processor.StartPosition{processor.Earliest(), processor.AtSequence(-1), processor.AtTime(time.Time{})} {
		m := simulation.NewMachine("a", simulation.NewHub(1), simulation.NewStore())
		if _, err := processor.NewWithBroker(m.Broker, m.Store, new(endingAt(place))); !strings.Contains(fmt.Sprint(err), "cannot end") {
			t.Errorf("Until %v gave the error %v", place, err)
		}
	}
}

func TestAResetOfAFinishedPartitionPutsItBackInTheRun(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.send(0, 5)
		w.send(1, 60)
		var h handled
		i := w.create("a", endingAt(processor.Latest())).process(h.taking(time.Second), nil)
		pass(20 * time.Second)
		_, err := w.newDesk().Reset(w.Context(), admin.Place{Kind: admin.AtSequence, Sequence: 2}, &admin.ResetOptions{Partitions: []string{"0"}, Live: true})
		w.must(err)
		i.finishes(time.Minute)
		want(w, "handled", h.String(), "0:8 1:60")
		want(w, "checkpoint", w.checkpoint(0), 4)
	})
}

func TestARunAfterAFailoverHandlesEventsWhoseNumbersAreUsedAgain(t *testing.T) {
	t.Parallel()
	for _, added := range []int{0, 2, 5, 8} {
		inWorld(t, 1, func(w *world) {
			w.hub.GeoReplicate()
			w.send(0, 10)
			var h handled
			w.create("a", endingAt(processor.Latest())).process(h.taking(0), nil).finishes(time.Second)
			pass(time.Minute)
			w.hub.FailOver(5)
			w.send(0, added)
			w.hub.DelayFirst(time.Second)
			w.create("b", endingAt(processor.Latest())).process(h.taking(0), nil).finishes(time.Minute)
			want(w, "handled", h.String(), fmt.Sprint("0:", 10+added))
		})
	}
}

func TestAFailoverThatTakesTheEndAwayFailsTheRun(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.GeoReplicate()
		w.send(0, 5000)
		i := w.create("a", endingAt(processor.Latest())).consume()
		pass(time.Second)
		w.hub.FailOver(2000)
		_ = i.failsWith(3*time.Minute, "partition 0 now ends")
		want(w, "checkpoint", w.checkpoint(0), 1999)
	})
}

func TestASavedStartDoesNotOverruleAResumeSource(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(20)
		var h handled
		options := processor.Options{Start: processor.Latest(), Until: new(processor.Latest())}
		options.ResumeSource = func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
			return partitionclient.BeforeFirst(), nil
		}
		w.create("a", options).process(h.taking(time.Second), nil).finishes(time.Minute)
		want(w, "handled", h.String(), "0:20 1:20")
	})
}

func TestARunEndsBesideAnOfficialProcessorThatHasAnUnwrittenPartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.send(0, 5)
		w.plant("ownership/1", "ownerid", "official")
		var h handled
		i := w.create("a", endingAt(processor.Latest())).process(h.taking(0), nil)
		for range 12 {
			pass(10 * time.Second)
			w.plant("ownership/1", "ownerid", "official")
		}
		i.finishes(time.Second)
		want(w, "handled", h.String(), "0:5")
	})
}

func TestARunEndsThroughChangesOfTheHubOnATightBudget(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(*world){
		"added partitions": func(w *world) { w.hub.AddPartitions(2); w.send(3, 5) },
		"expiry":           func(w *world) { w.hub.Expire(0, 150) },
		"a detached link":  func(w *world) { w.hub.Detach(0) },
		"a lost ownership": func(w *world) { w.plant("ownership/0", "ownerid", "official") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, func(w *world) {
				w.hub.SendSized(0, 100, 100<<10)
				options := endingAt(processor.Latest())
				options.MemoryBudget, options.Balance.ByLoad = 1<<20, true
				i := w.create("a", options).process(processor.EventHandler(func(_ context.Context, p processor.Partition, e *event) error {
					want(w, "the event precedes the end", p.ID == "0" && e.SequenceNumber < 100, true)
					time.Sleep(time.Second)
					return nil
				}), nil)
				pass(10 * time.Second)
				w.hub.SendSized(0, 100, 100<<10)
				disturb(w)
				i.finishes(5 * time.Minute)
				want(w, "all is saved, or reported as expired", w.checkpoint(0) >= 99 || i.logged("events expired") > 0, true)
			})
		})
	}
}

func TestARunEndsWhenItsLastEventIsSkippedOrADeadLetter(t *testing.T) {
	t.Parallel()
	for _, skipped := range []bool{true, false} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 9)
			var h handled
			options := &processor.ProcessOptions{}
			if !skipped {
				options.DeadLetter = func(ctx context.Context, _ processor.Partition, e *event, _ error) error {
					return h.taking(time.Minute)(ctx, processor.Partition{ID: "dead"}, e)
				}
			}
			i := w.create("a", endingAt(processor.AtSequence(5))).process(processor.EventHandler(func(ctx context.Context, p processor.Partition, e *event) error {
				if e.SequenceNumber == 4 {
					return processor.Permanent(errSink)
				}
				return h.taking(0)(ctx, p, e)
			}), options)
			wanted := "0:4 dead:1"
			if pass(10 * time.Second); skipped {
				_, err := w.newDesk().Skip(w.Context(), "0", 4, nil)
				w.must(err)
				wanted = "0:4"
			}
			i.finishes(time.Minute)
			want(w, "handled", h.String(), wanted)
			want(w, "checkpoint", w.checkpoint(0), 4)
		})
	}
}

func TestInstancesThatWaitForOnePartitionAreReadyAndAtRest(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		w.sendToAll(3)
		w.send(0, 300)
		pass(time.Minute)
		options := endingAt(processor.AtTime(time.Now()))
		w.trafficEvery(time.Second)
		var h handled
		fleet := []*instance{w.create("a", options).process(h.taking(time.Second), nil), w.create("b", options).process(h.taking(time.Second), nil)}
		pass(time.Minute)
		before := len(w.written())
		for range 200 {
			pass(time.Second)
			for _, i := range fleet {
				reply := httptest.NewRecorder()
				i.Readiness().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
				want(w, "readiness: "+reply.Body.String(), reply.Code, http.StatusOK)
			}
		}
		want(w, "partitions were released", slices.ContainsFunc(w.written()[before:], isRelease), false)
		for _, i := range fleet {
			i.finishes(time.Minute)
			want(w, "warnings", fmt.Sprint(i.logs.All()), "[]")
		}
		want(w, "handled", h.String(), "0:303 1:3 2:3 3:3")
	})
}
