package processor_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func TestReceiveReturnsWhatIsReadyUpToTheMaximum(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 7)
		client := w.start("a").next()
		pass(time.Second)
		for _, size := range []int{5, 2} {
			w.takes(0, 0, "a receive", func() {
				events, err := tryReceive(client, time.Minute, 5)
				w.must(err)
				want(w, "events", len(events), size)
			})
		}
		if _, err := tryReceive(client, time.Minute, 0); err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a maximum of 0 gave error %v", err)
		}
	})
}

func TestOnlyDeliveredPositionsAreSavedAndNeverBackwards(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(10)
		clients := w.start("a").clients(2)
		early, late := w.receive(clients[0], 0, 1), w.receive(clients[0], 2, 5)
		others := w.receive(clients[1], 0, 3)
		for _, e := range []*event{nil, others, {SequenceNumber: 8, Offset: simulation.Offset(0, 8)}} {
			w.wantError(clients[0].UpdateCheckpoint(context.Background(), e), partitionclient.ErrNotDelivered)
			clients[0].MarkProcessed(e)
		}
		pass(lease)
		want(w, "checkpoint", w.checkpoint(0), -1)

		w.must(clients[0].UpdateCheckpoint(context.Background(), late))
		w.must(clients[0].UpdateCheckpoint(context.Background(), early))
		pass(lease)
		want(w, "checkpoint", w.checkpoint(0), 5)
		want(w, "offset", w.record("checkpoint/0").Metadata["offset"], late.Offset)
	})
}

func TestAMarkFarBehindDeliveryIsSaved(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10_000)
		a := w.start("a")
		client := a.next()
		early := w.receive(client, 0, 5)
		w.receive(client, 6, 9999)
		w.must(client.UpdateCheckpoint(context.Background(), early))
		want(w, "checkpoint", w.checkpoint(0), 5)
		want(w, "lag", a.partition(0).Lag, 9994)
	})
}

func TestAClosedClientIsFollowedByANewOneAfterTheCheckpoint(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10)
		a := w.start("a")
		first := a.next()
		first.MarkProcessed(w.receive(first, 0, 3))
		w.receive(first, 4, 7)
		level, _ := w.hub.Level(0)
		want(w, "owner level", level, first.Epoch())
		w.must(first.Close(context.Background()))
		want(w, "checkpoint", w.checkpoint(0), 3)
		_ = w.wantEnded(first, partitionclient.ErrClosed)

		second := a.next()
		want(w, "the epoch rose", second.Epoch() > first.Epoch(), true)
		w.receive(second, 4, 9)

		// An application that closes every client at once is slowed down.
		closed := 0
		for began := time.Now(); time.Since(began) < time.Minute; closed++ {
			w.must(second.Close(context.Background()))
			second = a.next()
		}
		if closed > 15 {
			t.Errorf("%d clients in a minute", closed)
		}
	})
}

func TestCloseReturnsOnlyOnceTheMarkIsSaved(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2000)
		a := w.start("a")
		for sequence := range int64(2000) {
			client := a.next()
			client.MarkProcessed(w.receive(client, sequence, sequence))
			w.must(client.Close(context.Background()))
			want(w, "checkpoint", w.checkpoint(0), sequence)
		}
	})
}

func TestTheOwnerLevelCanBePinned(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 1)
		w.receive(w.create("a", processor.Options{OwnerLevel: new(int64(7))}).run().next(), 0, 0)
		level, _ := w.hub.Level(0)
		want(w, "owner level", level, 7)
	})
}

func TestADelayedCheckpointCannotRewindTheNextOwners(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 201)
		a := w.start("a")
		old := a.next()
		hundred := w.receive(old, 0, 100)
		a.Store.Intercept(failing(isCheckpointWrite, simulation.Fault{Delay: 4 * time.Second}))
		result := make(chan error)
		go func() { result <- old.UpdateCheckpoint(context.Background(), hundred) }()

		w.plant("ownership/0", "ownerid", "")
		w.erase("member/" + a.OwnerID())
		current := w.start("b").next()
		w.must(current.UpdateCheckpoint(context.Background(), w.receive(current, 0, 200)))

		w.wantError(<-result, partitionclient.ErrOwnershipLost)
		want(w, "checkpoint", w.checkpoint(0), 200)
	})
}

func TestAForeignCheckpointWriteIsStampedAgainAtTheLaterPosition(t *testing.T) {
	t.Parallel()
	for foreign, kept := range map[int64]int64{2: 6, 8: 8} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 10)
			client := w.start("a").next()
			w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 0, 4)))
			w.plant("checkpoint/0", "offset", simulation.Offset(0, foreign), "sequencenumber", strconv.FormatInt(foreign, 10))
			w.must(client.UpdateCheckpoint(context.Background(), w.receive(client, 5, 6)))
			want(w, "checkpoint", w.checkpoint(0), kept)
			want(w, "epoch", w.record("checkpoint/0").Metadata["epoch"], strconv.FormatInt(client.Epoch(), 10))
		})
	}
}

func TestNoBufferedEventIsDeliveredOnceALossIsKnown(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 2000)
		client := w.start("a").next()
		inHand := w.receive(client, 0, 0)
		w.plant("ownership/0", "ownerid", "official")
		pass(heartbeat + time.Second)
		_ = w.wantEnded(client, partitionclient.ErrOwnershipLost)
		w.wantError(context.Cause(client.Context()), partitionclient.ErrOwnershipLost)
		w.wantError(client.UpdateCheckpoint(context.Background(), inHand), partitionclient.ErrOwnershipLost)
		want(w, "checkpoint", w.checkpoint(0), -1)
		want(w, "owner", w.owner(0), "official")
	})
}

func TestDroppedLinksResumeWithNoGapForAnImpatientReader(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		client := a.next()
		for next := int64(0); next < 60; {
			w.hub.Detach(0)
			a.Broker.Fail(simulation.ErrUnreachable)
			w.send(0, 3)
			time.AfterFunc(300*time.Millisecond, func() { a.Broker.Fail(nil) })
			w.takes(0, time.Second, "the pause", func() {
				for end := next + 3; next < end; {
					events, _ := tryReceive(client, time.Millisecond, 1)
					for _, e := range events {
						want(w, "sequence number", e.SequenceNumber, next)
						next++
					}
				}
			})
		}
	})
}

func TestAMuteLinkIsReportedAndReopened(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.send(0, 2)
		a := w.start("a")
		clients := a.clients(2)
		w.receive(clients[0], 0, 1)
		w.hub.Mute(0)
		w.hub.Mute(1)
		pass(5 * time.Minute)
		want(w, "reports on partitions with nothing to read", a.logs.Len(), 0)

		w.send(0, 2)
		w.takes(time.Second, 16*time.Second, "noticing", func() { w.receive(clients[0], 2, 3) })
		want(w, "reports", a.logged("mute"), 1)
		want(w, "state", a.partition(0).State, processor.PartitionReceiving)
	})
}

func TestAMuteLinkIsReopenedEvenIfProbesFail(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		client := a.next()
		pass(time.Second)
		a.Broker.FailProbes(broker.ErrBusy)
		w.hub.Mute(0)
		w.send(0, 1)
		w.receive(client, 0, 0)
		a.wantLog("cannot read the partition's end")
	})
}

func TestAnOutsideReaderIsReportedAndOutwaited(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		a := w.start("a")
		clients := a.clients(2)
		w.send(0, 1)
		w.receive(clients[0], 0, 0)

		ctx, leave := withCancel()
		outsider := simulation.NewMachine("outsider", w.hub, w.store)
		go func() {
			_ = outsider.Broker.Stream(ctx, broker.Link{Partition: "0", Sequence: -1, OwnerLevel: 1 << 62},
				func([]broker.Message) (int64, bool) { return 0, true })
		}()
		pass(time.Second)
		before, _ := w.hub.Counts()
		w.sendToAll(1)
		w.receive(clients[1], 0, 0)
		w.wantNothing(clients[0], time.Minute)
		if after, _ := w.hub.Counts(); after-before > 20 {
			t.Errorf("%d attaches in a minute", after-before)
		}
		status := a.partition(0)
		if status.Healthy || !strings.Contains(status.LastError.Error(), "second fleet") {
			t.Errorf("got status %+v, want an error that names the likely cause", status)
		}

		leave()
		w.takes(0, heartbeat+time.Second, "recovery", func() { w.receive(clients[0], 1, 1) })
	})
}

func TestAPartitionThatFailsToStartIsTriedAgain(t *testing.T) {
	t.Parallel()
	steps := map[string]func(simulation.Call) bool{
		"claim": isClaim, "fence": isCheckpointWrite,
		"checkpoint read": func(c simulation.Call) bool { return c.Is(simulation.Get, "checkpoint") },
		"attach":          func(simulation.Call) bool { return false },
	}
	for name, match := range steps {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.send(0, 10)
				w.plant("checkpoint/0", "offset", simulation.Offset(0, 4), "sequencenumber", "4")
				a := w.create("a", processor.Options{Start: processor.Latest()})
				a.Store.Intercept(failing(match, unavailable))
				a.Broker.FailAttaches(simulation.ErrUnreachable)
				a.run()
				pass(time.Minute)
				w.within(time.Second, "an unhealthy partition", func() bool { return a.partition(0).LastError != nil && !a.partition(0).Healthy })
				want(w, "reported", a.logs.Len() > 0, true)

				a.Store.Intercept(nil)
				a.Broker.FailAttaches(nil)
				w.takes(0, heartbeat+time.Second, "the start", func() { w.receive(a.next(), 5, 9) })
			})
		})
	}
}

func TestAnApplicationThatDoesNotReadIsReportedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 3, func(w *world) {
		w.sendToAll(10)
		a := w.start("a")
		stuck, busy := a.next(), a.next()
		w.receive(stuck, 0, 0)
		busy.MarkProcessed(w.receive(busy, 0, 9))
		pass(45 * time.Second)
		want(w, "warnings for the held client", a.logged("stopped receiving"), 1)
		want(w, "warnings for the queued client", a.logged("NextPartitionClient"), 1)
		for _, p := range a.Status().Partitions {
			want(w, "partition "+p.ID+" is unread", p.State == processor.PartitionUnread && !p.Healthy, p.ID != busy.PartitionID())
		}

		b := w.start("b")
		pass(time.Second)
		w.takes(drainTimeout-time.Second, drainTimeout+heartbeat+time.Second, "Drain", func() { w.must(a.Drain(context.Background())) })
		w.settled(time.Second, b)
	})
}

func TestMemoryFollowsThePrefetchAndNotTheBacklog(t *testing.T) {
	t.Parallel()
	inWorld(t, 32, func(w *world) {
		w.sendToAll(1000)
		clients := w.create("a", processor.Options{Prefetch: 20}).run().clients(32)
		for partition, client := range clients {
			w.receive(client, 0, 99)
			pass(time.Second)
			if ahead := w.hub.Fetched(partition) - 100; ahead > 40 {
				t.Errorf("partition %d holds %d events, want at most twice the prefetch", partition, ahead)
			}
		}
	})
}

func TestThousandsOfFailedAttachesLeaveNothingBehind(t *testing.T) {
	inWorld(t, 4, func(w *world) {
		a := w.start("a")
		a.clients(4)
		a.Broker.FailAttaches(simulation.ErrUnreachable)
		for partition := range 4 {
			w.hub.Detach(partition)
		}
		heap := func() int64 {
			a.logs.TakeAll()
			w.mu.Lock()
			w.writes = nil
			w.mu.Unlock()
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		pass(10 * time.Minute)
		before := heap()
		pass(3 * time.Hour)
		attaches := w.attaches()
		if grown := heap() - before; attaches < 8000 || grown > int64(attaches)*32 {
			t.Errorf("the heap grew by %d bytes over %d attaches", grown, attaches)
		}
	})
}
