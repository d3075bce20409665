package processor_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func (w *world) checkpointAt(client *partitionclient.Client, from, to int64) {
	w.Helper()
	w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, from, to)))
}

func TestNothingIsReadUntilEveryStartOfLatestIsSaved(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{2, 128} {
		inWorld(t, partitions, func(w *world) {
			w.sendToAll(3)
			var handled atomic.Int64
			for _, name := range []string{"a", "b"} {
				i := w.create(name, processor.Options{Start: processor.Latest()})
				if partitions == 2 {
					failUntil := time.Now().Add(2 * time.Second)
					i.Store.Intercept(failing(func(c simulation.Call) bool {
						return isCheckpointWrite(c) && strings.HasSuffix(c.Name, "/0") && time.Now().Before(failUntil)
					}, unavailable))
				}
				i.process(processor.EventHandler(func(context.Context, processor.Partition, *event) error {
					handled.Add(1)
					return nil
				}), nil)
				pass(time.Second)
			}
			w.within(time.Minute, "a partition is read", func() bool { return w.attaches() > 0 })
			w.sendToAll(1)
			pass(time.Minute)
			want(w, "events handled", handled.Load(), int64(partitions))
		})
	}
}

func TestACheckpointThatDisagreesWithItselfStartsAtTheEarlier(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ offsetOf, sequence, sent int64 }{{2, 9, 10}, {2, 9, 20}, {9, 2, 20}, {9, 2, 10}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, int(c.sent))
				w.plant("checkpoint/0", "offset", simulation.Offset(0, c.offsetOf), "sequencenumber", fmt.Sprint(c.sequence))
				a := w.start("a")
				w.checkpointAt(a.next(), 3, 4)
				want(w, "checkpoint", w.checkpoint(0), 4)
				want(w, "warnings", a.logged("disagree"), 1)
			})
		})
	}
}

func TestAGapAfterTheCheckpointIsNoDisagreement(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.hub.SendMarker(0)
		w.send(0, 2)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 2), "sequencenumber", "2")
		a := w.start("a")
		w.receive(a.next(), 4, 5)
		a.wantNoWarnings()
	})
}

func TestEventsThatUseSequenceNumbersAgainAfterAFailoverAreDelivered(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		for _, fresh := range []int{5, 50} {
			t.Run(fmt.Sprintf("running %t, %d new events", running, fresh), func(t *testing.T) {
				inWorld(t, 1, func(w *world) {
					w.hub.GeoReplicate()
					w.send(0, 100)
					a := w.start("a")
					client := a.next()
					w.checkpointAt(client, 0, 99)
					if !running {
						w.must(a.Close(context.Background()))
					}
					w.hub.FailOver(60)
					w.send(0, fresh)
					if running {
						_ = w.wantEnded(client, partitionclient.ErrClosed)
					} else {
						a = w.start("b")
					}
					w.checkpointAt(a.next(), 60, int64(59+fresh))
					want(w, "checkpoint", w.checkpoint(0), int64(59+fresh))
					a.wantLog("geo failover")
				})
			})
		}
	}
}

func TestReadingGoesOnWhenGeoReplicationEndsInAnotherRegion(t *testing.T) {
	t.Parallel()
	for _, running := range []bool{false, true} {
		inWorld(t, 2, func(w *world) {
			w.sendToAll(3)
			a := w.start("a")
			clients := a.clients(2)
			w.checkpointAt(clients[0], 0, 2)
			w.checkpointAt(clients[1], 0, 2)
			pass(time.Second)
			w.hub.GeoReplicate()
			w.send(0, 1) // partition 1 stays idle, with an offset from before
			w.checkpointAt(clients[0], 3, 3)
			pass(time.Minute)
			if !running {
				w.must(a.Close(context.Background()))
			}
			w.hub.FailOver(100)
			pass(time.Minute)
			w.hub.EndGeoReplication()
			pass(time.Minute)
			if !running {
				clients = w.start("b").clients(2)
			}
			w.sendToAll(1)
			w.receive(clients[0], 4, 4)
			w.receive(clients[1], 3, 3)
		})
	}
}

func TestAnEarlierHubNeverReplacesALaterOnesCheckpoint(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		later := w.plant("checkpoint/0", "offset", simulation.Offset(0, 4), "sequencenumber", "4", "hubcreated", time.Now().Format(time.RFC3339Nano))
		a := w.create("a", processor.Options{RestartRecreatedHub: true}).run()
		pass(time.Minute)
		want(w, "the checkpoint's ETag", w.record("checkpoint/0").ETag, later.ETag)
		want(w, "probes", a.probes(), unready)
	})
}

func TestAnotherPartitionsEventIsNeverSaved(t *testing.T) {
	for _, unmarked := range []int{100, 20_000} {
		inWorld(t, 2, func(w *world) {
			w.sendToAll(unmarked)
			clients := w.start("a").clients(2)
			own, other := w.receive(clients[0], 0, 50), w.receive(clients[1], 0, 50)
			other.Offset = own.Offset
			w.receive(clients[0], 51, int64(unmarked/2))
			runtime.GC()
			w.receive(clients[0], int64(unmarked/2+1), int64(unmarked-1))
			w.wantError(clients[0].UpdateCheckpoint(context.Background(), other), partitionclient.ErrNotDelivered)
			want(w, "checkpoint", w.checkpoint(0), -1)

			w.must(clients[0].UpdateCheckpoint(context.Background(), new(*own)))
			want(w, "checkpoint at a copy", w.checkpoint(0), 50)
			w.must(clients[0].UpdateCheckpoint(context.Background(), &event{SequenceNumber: 60, Offset: simulation.Offset(0, 60)}))
			want(w, "checkpoint at a position", w.checkpoint(0), 60)
		})
	}
}

func TestAnEventThatTheApplicationChangedCanStillBeMarked(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		client := w.start("a").next()
		changed := w.receive(client, 0, 0)
		changed.EnqueuedTime = new(changed.EnqueuedTime.UTC())
		w.must(client.UpdateCheckpoint(context.Background(), changed))
		want(w, "checkpoint", w.checkpoint(0), 0)
	})
}

func TestAResumeSourceWithNoPositionSkipsNothingAndLearnsTheEpoch(t *testing.T) {
	t.Parallel()
	for warnings, answer := range []partitionclient.Position{partitionclient.BeforeFirst(), {}} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2)
			var epoch int64
			a := w.create("a", processor.Options{ResumeSource: func(ctx context.Context, _ string, _ partitionclient.Position) (partitionclient.Position, error) {
				epoch = partitionclient.EpochFromContext(ctx)
				return answer, nil
			}}).run()
			client := a.next()
			w.receive(client, 0, 1)
			want(w, "epoch", epoch, client.Epoch())
			want(w, "warnings", a.logged("zero Position"), warnings)
		})
	}
}

func TestTheCheckpointGetsARealPositionOnceOneIsKnown(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		w.sendToAll(50)
		pass(time.Minute)
		midway := processor.AtTime(time.Now())
		w.send(1, 1)
		w.hub.Expire(2, 50)
		a := w.create("a", processor.Options{PartitionStarts: map[string]processor.StartPosition{
			"0": midway, "1": midway, "3": processor.AtTime(time.Now().Add(time.Hour)),
		}}).run()
		clients := a.clients(4)
		w.receive(clients[1], 50, 50)
		pass(2 * lease)
		for partition, sequence := range []int64{49, 49, 49, -1} {
			want(w, fmt.Sprint("checkpoint ", partition), w.checkpoint(partition), sequence)
		}
		a.wantNoWarnings()
		w.sendToAll(1)
		w.receive(clients[0], 50, 50)
		w.receive(clients[2], 50, 50)
		w.wantNothing(clients[3], lease)
	})
}

func TestExpiryIsReportedOnceWithoutWaitingForANewEvent(t *testing.T) {
	t.Parallel()
	for _, strict := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 50)
			w.hub.Expire(0, 50)
			w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
			a := w.create("a", processor.Options{FailOnExpiredEvents: strict}).run()
			client := a.next()
			if strict {
				want(w, "missed", w.wantRefusal(client, partitionclient.ErrEventsExpired).Missed, 40)
				want(w, "checkpoint", w.checkpoint(0), 9)
				return
			}
			pass(lease)
			want(w, "checkpoint", w.checkpoint(0), 49)
			w.send(0, 1)
			w.receive(client, 50, 50)
			if reports := a.logs.All(); len(reports) != 1 || reports[0].ContextMap()["missed"] != int64(40) {
				t.Errorf("got logs %v, want 40 missed events", reports)
			}
		})
	}
}

func TestAnEmptyHubShowsNoLagBeforeItsFirstProbe(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		a := w.start("a")
		a.clients(32)
		for _, p := range a.Status().Partitions {
			want(w, "lag", p.Lag, 0)
		}
	})
}

func TestAFailoverKeepsEventsThatWereOnlyBuffered(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.GeoReplicate()
		w.send(0, 100)
		w.plant("checkpoint/0", "offset", "0:"+simulation.Offset(0, 9), "sequencenumber", "9")
		var mu sync.Mutex
		var handled []int64
		w.create("a", processor.Options{}).process(processor.EventHandler(func(_ context.Context, _ processor.Partition, e *event) error {
			mu.Lock()
			defer mu.Unlock()
			handled = append(handled, e.SequenceNumber)
			return nil
		}), &processor.ProcessOptions{OnStart: func(context.Context, processor.Partition) error {
			time.Sleep(5 * time.Second)
			return nil
		}})
		pass(2 * time.Second)
		w.hub.FailOver(60)
		w.send(0, 5)
		pass(time.Minute)
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(handled, 10) {
			t.Errorf("handled %v, checkpoint %d; want 10 to 64", handled, w.checkpoint(0))
		}
	})
}

func TestARewoundTenureThatCatchesUpStopsWriting(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		w.plant("checkpoint/0", "offset", simulation.Offset(0, 9), "sequencenumber", "9")
		a := w.create("a", processor.Options{ResumeSource: func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
			return partitionclient.Position{Offset: simulation.Offset(0, 4), SequenceNumber: 4}, nil
		}}).run()
		client := a.next()
		w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 5, 9)))
		before := len(w.written())
		pass(time.Hour)
		writes := 0
		for _, c := range w.written()[before:] {
			if isCheckpointWrite(c) {
				writes++
			}
		}
		want(w, "checkpoint writes in an idle hour", writes, 0)
	})
}

func TestAResumeSourceMayGiveOnlyAnOffset(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 100)
		a := w.create("a", processor.Options{ResumeSource: func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
			return partitionclient.Position{Offset: simulation.Offset(0, 89)}, nil
		}}).run()
		w.receive(a.next(), 90, 99)
	})
}

// aged reports a hub that was created earlier, once told to.
type aged struct {
	broker.Broker
	older *atomic.Bool
}

func (a aged) Hub(ctx context.Context) (broker.Hub, error) {
	hub, err := a.Broker.Hub(ctx)
	if a.older.Load() {
		hub.Created = hub.Created.Add(-24 * time.Hour)
	}
	return hub, err
}

func TestARunningTenureStopsAtAnotherHubThatIsOlder(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		var older atomic.Bool
		m := simulation.NewMachine("a", w.hub, w.store)
		p, err := processor.NewWithBroker(aged{m.Broker, &older}, m.Store, &processor.Options{Logger: zap.NewNop()})
		w.must(err)
		w.Cleanup(func() { _ = p.Close(cancelled()) })
		go func() { _ = p.Run(context.Background()) }()
		client, err := p.NextPartitionClient(context.Background())
		w.must(err)
		w.send(0, 50)
		w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 0, 49)))
		pass(time.Second)
		older.Store(true)
		w.hub.Recreate()
		w.send(0, 80)
		if events, _ := tryReceive(client, time.Minute, 1); len(events) > 0 {
			t.Errorf("read on from event %d of another hub; status %+v", events[0].SequenceNumber, p.Status().Partitions[0])
		}
	})
}

func TestAFailoverOnAnIdlePartitionLowersTheCheckpointBeforeReplicationEnds(t *testing.T) {
	t.Parallel()
	for _, keep := range []int64{0, 60} {
		inWorld(t, 1, func(w *world) {
			w.hub.GeoReplicate()
			w.send(0, 100)
			a := w.start("a")
			w.checkpointAt(a.next(), 0, 99)
			w.hub.FailOver(keep)
			pass(40 * time.Second)
			want(w, "checkpoint", w.checkpoint(0), keep-1)
			a.wantLog("geo failover")
			w.hub.EndGeoReplication()
			pass(time.Minute)
			w.hub.Detach(0)
			w.send(0, 50)
			w.receive(a.next(), keep, keep+49)
		})
	}
}

func TestReplicationThatEndsRightAfterACutStopsThePartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.GeoReplicate()
		w.send(0, 100)
		client := w.start("a").next()
		w.checkpointAt(client, 0, 99)
		pass(time.Second)
		w.hub.FailOver(60)
		pass(10 * time.Second) // one probe
		w.hub.EndGeoReplication()
		w.hub.Detach(0)
		w.send(0, 50)
		_ = w.wantRefusal(client, partitionclient.ErrBadCheckpoint)
	})
}

func TestAResumeSourceThatKeepsOnlyNumbersSurvivesAFailoverAtTheCheckpoint(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.hub.GeoReplicate()
		w.send(0, 6)
		w.plant("checkpoint/0", "offset", "0:"+simulation.Offset(0, 5), "sequencenumber", "5")
		w.hub.FailOver(3)
		w.send(0, 5)
		w.receive(w.create("a", resumingAfter(5)).run().next(), 3, 7)
	})
}

func resumingAfter(sequence int64) processor.Options {
	return processor.Options{ResumeSource: func(context.Context, string, partitionclient.Position) (partitionclient.Position, error) {
		return partitionclient.Position{SequenceNumber: sequence}, nil
	}}
}

func TestAResumeSourceBeyondTheEndIsBlamedAndStaysUnready(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 5)
		a := w.create("a", resumingAfter(99))
		a.Broker.SetRoundTrip(100 * time.Millisecond)
		if err := w.wantEnded(a.run().next(), partitionclient.ErrClosed); !strings.Contains(err.Error(), "ResumeSource") || strings.Contains(err.Error(), "baton reset") {
			t.Errorf("got %v, want an error that blames the resume source", err)
		}
		want(w, "unready", a.unreadyDuring(time.Minute), time.Minute)
	})
}

func TestAMarkerThatWasFoundUnusedIsNotMissedWhenItExpires(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		w.hub.SendMarker(0)
		strict := processor.Options{FailOnExpiredEvents: true}
		a := w.create("a", strict).consume()
		pass(time.Minute)
		want(w, "checkpoint", w.checkpoint(0), 2)
		w.must(a.Close(context.Background()))
		w.hub.Expire(0, 4)
		b := w.create("b", strict).run()
		pass(time.Minute)
		w.send(0, 1)
		w.receive(b.next(), 4, 4)
		want(w, "reports of expiry", b.logged("expired")+b.logged("cannot be resumed"), 0)
	})
}
