package processor_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

var errDenied = fmt.Errorf("%w: status 403", checkpointstore.ErrAccessDenied)

func TestStartPositionsApplyByDefaultAndByPartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 5, func(w *world) {
		w.sendToAll(3)
		pass(time.Minute)
		midway := time.Now()
		w.sendToAll(3)
		w.plant("checkpoint/4", "offset", simulation.Offset(4, 0), "sequencenumber", "0")
		clients := w.create("a", processor.Options{Start: processor.Latest(), PartitionStarts: map[string]processor.StartPosition{
			"1": processor.Earliest(), "2": processor.AtTime(midway), "3": processor.AtSequence(4),
		}}).run().clients(5)
		w.sendToAll(1)
		for partition, first := range []int64{6, 0, 3, 4, 1} {
			w.receive(clients[partition], first, 6)
		}
	})
}

func TestAStartTimeOutlivesItsInstanceAndMayLieInTheFuture(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.create("a", processor.Options{Start: processor.AtTime(time.Now().Add(time.Hour))}).run()
		a.next()
		w.must(a.Close(context.Background()))
		b := w.start("b")
		client := b.next()
		pass(time.Second)
		w.send(0, 2)
		w.wantNothing(client, time.Hour)
		w.send(0, 1)
		w.receive(client, 2, 2)
		want(w, "warnings", b.logs.Len(), 0)
	})
}

func TestLatestIsPinnedForEveryPartitionBeforeAnyIsRead(t *testing.T) {
	t.Parallel()
	inWorld(t, 8, func(w *world) {
		w.sendToAll(5)
		options := processor.Options{Start: processor.Latest()}
		a := w.create("a", options)
		a.Store.Intercept(failing(func(c simulation.Call) bool { return isClaim(c) && !strings.HasSuffix(c.Name, "/2") }, unavailable))
		a.run().next()
		a.crash()
		w.sendToAll(2)
		for _, client := range w.create("b", options).run().clients(8) {
			w.receive(client, 5, 6)
		}
	})
}

func TestAddedPartitionsAreReadFromTheirFirstEvent(t *testing.T) {
	t.Parallel()
	inWorld(t, 9, func(w *world) {
		options := processor.Options{Start: processor.Latest()}
		a := w.create("a", options).run()
		a.clients(9)
		// The lowest added partition is slow to pin, and must not be taken for an old one.
		a.Store.Intercept(once(func(c simulation.Call) bool { return isCheckpointWrite(c) && strings.HasSuffix(c.Name, "/9") }, unavailable))
		w.hub.AddPartitions(3)
		w.sendToAll(2)
		w.takes(0, 31*time.Second, "finding them", func() {
			for _, client := range a.clients(3) {
				w.receive(client, 0, 1)
			}
		})
	})
}

func TestAPartitionsOwnStartDoesNotUpsetLatestForTheOthers(t *testing.T) {
	t.Parallel()
	inWorld(t, 3, func(w *world) {
		w.sendToAll(5)
		a := w.create("a", processor.Options{Start: processor.Latest(), PartitionStarts: map[string]processor.StartPosition{
			"0": processor.Earliest(), "4": processor.Earliest(),
		}})
		a.Store.Intercept(failing(func(c simulation.Call) bool { return c.Operation == simulation.List }, simulation.Fault{Delay: 20 * time.Millisecond}))
		clients := a.run().clients(3)
		w.hub.AddPartitions(2)
		w.sendToAll(1)
		maps.Copy(clients, a.clients(2))
		for partition, first := range []int64{0, 5, 5, 0, 0} {
			w.receive(clients[partition], first, first)
		}
	})
}

func TestAStartBeyondTheEndIsReportedAndWaitedFor(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.create("a", processor.Options{Start: processor.AtSequence(10), RestartRecreatedHub: true}).run()
		pass(time.Minute)
		want(w, "healthy", a.partition(0).Healthy, false)
		w.send(0, 10)
		w.receive(a.next(), 10, 12)
	})
}

func TestAResumeSourceThatHangsIsReported(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.create("a", processor.Options{ResumeSource: func(ctx context.Context, _ string, p partitionclient.Position) (partitionclient.Position, error) {
			<-ctx.Done()
			return p, ctx.Err()
		}}).run()
		pass(lease + time.Second)
		want(w, "healthy", a.partition(0).Healthy, false)
		a.wantLog("could not start")
	})
}

func TestExpiryIsCountedFromAPinnedEmptyPartitionButNotForANewGroup(t *testing.T) {
	t.Parallel()
	for reports, start := range []processor.StartPosition{processor.Earliest(), processor.Latest()} {
		inWorld(t, 1, func(w *world) {
			a := w.create("a", processor.Options{Start: start}).run()
			a.next()
			w.must(a.Close(context.Background()))
			w.send(0, 100)
			w.hub.Expire(0, 60)
			b := w.start("b")
			w.receive(b.next(), 60, 99)
			want(w, "reports", b.logged("expired"), reports)
		})
	}
}

func TestAStandbyOutlivesRefusalsAtItsFirstTenure(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		fleet := w.fleet(2)
		pass(time.Hour)
		fleet[1].Broker.FailAttaches(broker.ErrUnauthorized)
		w.must(fleet[0].Close(context.Background()))
		pass(time.Minute)
		fleet[1].Broker.FailAttaches(nil)
		w.send(0, 1)
		pass(lease)
		w.wantAllEvents(false)
	})
}

func TestAResumeSourceIsShownTheCheckpointAndItsAnswerWins(t *testing.T) {
	t.Parallel()
	for _, answer := range []int64{1, 7} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 10)
			w.plant("checkpoint/0", "offset", simulation.Offset(0, 4), "sequencenumber", "4")
			calls := 0
			client := w.create("a", processor.Options{ResumeSource: func(_ context.Context, id string, checkpoint partitionclient.Position) (partitionclient.Position, error) {
				want(w, "shown", fmt.Sprint(id, checkpoint), fmt.Sprint("0", partitionclient.Position{Offset: simulation.Offset(0, 4), SequenceNumber: 4}))
				if calls++; calls == 1 {
					return partitionclient.Position{}, errors.New("the database is down")
				}
				return partitionclient.Position{SequenceNumber: answer}, nil
			}}).run().next()
			pass(lease)
			want(w, "checkpoint before any mark", w.checkpoint(0), 4)
			w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, answer+1, answer+1)))
			want(w, "checkpoint", w.checkpoint(0), answer+1)
		})
	}
}

func TestExpiredEventsAreCountedOrStopThePartition(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 50)
			w.hub.Expire(0, 30)
			w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
			a := w.create("a", processor.Options{FailOnExpiredEvents: strict}).run()
			if !strict {
				w.receive(a.next(), 30, 49)
				reports := a.logs.FilterMessageSnippet("expired").All()
				if len(reports) != 1 || reports[0].ContextMap()["missed"] != int64(20) {
					t.Errorf("got logs %v, want 20 missed events", reports)
				}
				return
			}
			for range 2 {
				refusal := w.wantRefusal(a.next(), partitionclient.ErrEventsExpired)
				want(w, "missed", refusal.Missed, 20)
			}
			want(w, "checkpoint", w.checkpoint(0), 9)
		})
	}
}

func (w *world) wantRefusal(client *partitionclient.Client, cause error) *partitionclient.CheckpointError {
	w.Helper()
	err := w.wantEnded(client, partitionclient.ErrClosed)
	w.wantError(err, cause)
	refusal, ok := errors.AsType[*partitionclient.CheckpointError](err)
	if !ok || !strings.Contains(err.Error(), "baton reset") {
		w.Fatalf("got %v, want a CheckpointError that names the remedy", err)
	}
	return refusal
}

func TestARecreatedHubStopsThePartitionOrRestartsIt(t *testing.T) {
	t.Parallel()
	for _, length := range []int{3, 30} {
		for _, running := range []bool{false, true} {
			for _, restart := range []bool{false, true} {
				t.Run(fmt.Sprintf("length %d running %t restart %t", length, running, restart), func(t *testing.T) {
					inWorld(t, 1, func(w *world) {
						w.send(0, 10)
						options := processor.Options{RestartRecreatedHub: restart}
						a := w.create("a", options).run()
						client := a.next()
						w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 0, 9)))
						if pass(time.Second); !running {
							w.must(a.Close(context.Background()))
						}
						w.hub.Recreate()
						w.send(0, length)
						if running {
							_ = w.wantRefusal(client, partitionclient.ErrHubRecreated)
						} else {
							a = w.create("b", options).run()
						}
						if restart {
							w.receive(a.next(), 0, int64(length)-1)
							return
						}
						_ = w.wantRefusal(a.next(), partitionclient.ErrHubRecreated)
						want(w, "state", a.partition(0).State, processor.PartitionFailed)
						want(w, "checkpoint", w.checkpoint(0), 9)
					})
				})
			}
		}
	}
}

func TestAForeignCheckpointBeyondTheEndStaysRefusedWhenThePartitionGrows(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
		a := w.start("a")
		_ = w.wantRefusal(a.next(), partitionclient.ErrHubRecreated)
		w.send(0, 30)
		pass(time.Minute)
		_ = w.wantRefusal(a.next(), partitionclient.ErrHubRecreated)

		w.plant("checkpoint/0", "offset", "-1", "sequencenumber", "-1")
		pass(time.Minute)
		w.receive(a.next(), 0, 32)
	})
}

func TestARefusedOffsetFallsBackToTheSequenceNumber(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		a := w.start("a")
		client := a.next()
		w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 0, 4)))
		w.must(a.Close(context.Background()))

		w.hub.GeoReplicate() // which also changes the creation time
		b := w.start("b")
		w.receive(b.next(), 5, 9)
		b.wantLog("reattaching by sequence number")
	})
}

func TestAnUnreadableCheckpointStopsOnlyItsPartitionAndIsKept(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(3)
		bad := w.plant("checkpoint/1", "offset", "", "sequencenumber", "twelve")
		a := w.start("a")
		clients := a.clients(2)
		w.receive(clients[0], 0, 2)
		_ = w.wantRefusal(clients[1], partitionclient.ErrBadCheckpoint)
		pass(time.Minute)
		want(w, "ETag", w.record("checkpoint/1").ETag, bad.ETag)
	})
}

func TestAMissingOffsetIsFilledInOnAnIdlePartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.plant("checkpoint/0", "offset", "no offset", "sequencenumber", "2")
		w.wantNothing(w.start("a").next(), lease)
		want(w, "offset", w.record("checkpoint/0").Metadata["offset"], simulation.Offset(0, 2))
	})
}

func TestRunFailsFastOnWrongSettingsAndLeavesNothingOwned(t *testing.T) {
	t.Parallel()
	storeFails := func(match func(simulation.Call) bool, err error) func(*instance) {
		return func(i *instance) { i.Store.Intercept(failing(match, simulation.Fault{Err: err})) }
	}
	cases := map[string]struct {
		arrange func(*instance)
		cause   error
	}{
		"hub":             {func(i *instance) { i.Broker.Fail(broker.ErrNotFound) }, broker.ErrNotFound},
		"hub key":         {func(i *instance) { i.Broker.Fail(broker.ErrUnauthorized) }, broker.ErrUnauthorized},
		"group":           {func(i *instance) { i.Broker.FailAttaches(broker.ErrNotFound) }, broker.ErrNotFound},
		"container":       {storeFails(anyCall, checkpointstore.ErrNoContainer), checkpointstore.ErrNoContainer},
		"read-only store": {storeFails(func(c simulation.Call) bool { return c.Operation == simulation.Put }, errDenied), errDenied},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 2, func(w *world) {
				a := w.create("a", processor.Options{})
				c.arrange(a)
				w.takes(0, 2*time.Second, "Run", func() { w.wantError(a.Run(context.Background()), c.cause) })
				_, err := a.NextPartitionClient(context.Background())
				w.wantError(err, c.cause)
				want(w, "owners", w.owner(0)+w.owner(1), "")
			})
		})
	}
}

func TestARefusalAtStartIsNotFatalIfBriefOrIfEventsHaveCome(t *testing.T) {
	t.Parallel()
	// It meets the check for other readers, or else the first link.
	for _, unchecked := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 1)
			a := w.create("a", processor.Options{DisplaceReaders: unchecked})
			a.Broker.FailAttaches(broker.ErrNotFound)
			time.AfterFunc(60*time.Millisecond, func() { a.Broker.FailAttaches(nil) })
			client := a.run().next()
			if w.receive(client, 0, 0); unchecked {
				a.wantLog("the link failed")
			}

			a.Broker.FailAttaches(broker.ErrNotFound)
			w.hub.Detach(0)
			w.wantNothing(client, time.Minute)
		})
	}
}

func TestRunWaitsAtStartForWhatMayHealAndLaterForEverything(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.create("a", processor.Options{})
		a.Broker.Fail(simulation.ErrUnreachable)
		a.Store.Intercept(failing(anyCall, unavailable))
		a.run()
		pass(time.Minute)
		want(w, "lease", a.Status().Lease, processor.LeaseJoining)
		a.Broker.Fail(nil)
		a.Store.Intercept(nil)
		w.send(0, 1)
		client := a.next()
		w.receive(client, 0, 0)

		a.Broker.Fail(broker.ErrUnauthorized)
		pass(time.Minute)
		a.Broker.Fail(nil)
		w.send(0, 1)
		w.receive(client, 1, 1)
	})
}

func TestTheGroupIsFoundInAnyLetterCaseAndTwoSpellingsAreRefused(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		const typed = "ns.example/Events/$Default"
		w.send(0, 10)
		_, _, err := w.store.Records.Put(context.Background(), typed+"/checkpoint/0", map[string]string{"offset": simulation.Offset(0, 4), "sequencenumber": "4"}, "")
		w.must(err)
		a := w.start("a")
		w.receive(a.next(), 5, 5)
		w.must(a.Close(cancelled()))

		w.plant("checkpoint/0", "offset", simulation.Offset(0, 7), "sequencenumber", "7")
		err = <-w.start("b").result
		for _, part := range []string{typed, groupPath, "GroupPath"} {
			want(w, fmt.Sprintf("%q names %s", err, part), strings.Contains(err.Error(), part), true)
		}
		w.receive(w.create("c", processor.Options{GroupPath: groupPath}).run().next(), 8, 9)
	})
}

func TestNewRefusesBadSettingsAndSaysWhatToUse(t *testing.T) {
	t.Parallel()
	hub := processor.Hub{ConnectionString: "Endpoint=sb://127.0.0.1:1/;SharedAccessKeyName=n;SharedAccessKey=SECRET", Name: "events"}
	timings := func(timings processor.Timings) processor.Options { return processor.Options{Timings: timings} }
	for advice, options := range map[string]processor.Options{
		"use a lease of 15s":    timings(processor.Timings{Lease: 5 * time.Second}),
		"drain timeout must be": timings(processor.Timings{DrainTimeout: -time.Second}),
		"heartbeat must be":     timings(processor.Timings{Heartbeat: 5}),
		"handoff poll":          timings(processor.Timings{HandoffPoll: time.Minute}),
		"twice the ownership":   timings(processor.Timings{ForeignExpiry: time.Second}),
		"from 1 to 5000":        {Prefetch: 5001},
		"at least 1 MiB":        {MemoryBudget: 512},
		"only letters":          {Name: "a/b"},
		"owner level":           {OwnerLevel: new(int64(-1))},
		"in any letter case":    {GroupPath: "other/events/$default"},
		"out of range":          {Start: processor.AtTime(time.Time{})},
		"partition 3":           {PartitionStarts: map[string]processor.StartPosition{"3": processor.AtSequence(-2)}},
	} {
		if _, err := processor.New(hub, checkpointstore.NewMemory(), &options); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("got error %v, want one with %q", err, advice)
		}
	}
	if _, err := processor.New(hub, nil, nil); err == nil {
		t.Error("a nil store was accepted")
	}
	hub.ConnectionString = "HostName=example.invalid;SharedAccessKeyName=n;SharedAccessKey=SECRET"
	if _, err := processor.New(hub, checkpointstore.NewMemory(), nil); err == nil || !strings.Contains(err.Error(), "Event Hubs-compatible") || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("an IoT Hub string gave error %v", err)
	}
}
