package processor_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

// take receives the client's next events.
func (w *world) take(client *partitionclient.Client, count int) (events []*event) {
	w.Helper()
	for len(events) < count {
		next, err := tryReceive(client, time.Minute, count-len(events))
		w.must(err)
		events = append(events, next...)
	}
	return events
}

func (w *world) wantSaved(sequence int64) {
	w.Helper()
	pass(2 * heartbeat)
	want(w, "checkpoint", w.checkpoint(0), sequence)
}

func TestTheCheckpointStaysBeforeTheFirstEventThatIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	for _, count := range []int{10, 20_000} {
		inWorld(t, 1, func(w *world) {
			w.send(0, count)
			a := w.start("a")
			client := a.next()
			events := w.take(client, count)
			for _, i := range rand.Perm(count) {
				if i != 3 {
					client.Ack(events[i])
					client.Ack(new(*events[i]))
				}
			}
			w.wantSaved(2)
			want(w, "lag", a.partition(0).Lag, int64(count-3))
			client.Ack(events[3])
			w.wantSaved(int64(count - 1))
			a.wantNoWarnings()
		})
	}
}

func TestAShutdownWaitsForTheLastAcknowledgementAndAMissingOneIsNamed(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.start("a")
		client := a.next()
		events := w.take(client, 3)
		client.Ack(events[0])
		client.Ack(events[2])
		pass(35 * time.Second)
		want(w, "state", a.partition(0).State, processor.PartitionUnread)
		w.wantText(a.partition(0).LastError, "sequence number 1")

		time.AfterFunc(2*time.Second, func() { client.Ack(events[1]) })
		w.takes(2*time.Second, 2*time.Second, "Shutdown", func() { w.must(a.Shutdown(context.Background())) })
		want(w, "checkpoint", w.checkpoint(0), 2)
	})
}

func TestAnotherPartitionsEventIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(1)
		a := w.start("a")
		clients := a.clients(2)
		own, other := w.take(clients[0], 1)[0], w.take(clients[1], 1)[0]
		other.Offset = own.Offset
		clients[0].Ack(other)
		clients[0].Ack(nil)
		w.wantSaved(-1)
		want(w, "warnings", a.logged("acknowledgement was ignored"), 2)
	})
}

func TestMarksAndAcknowledgementsShareOneRecord(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 6)
		a := w.start("a")
		client := a.next()
		events := w.take(client, 6)
		client.Ack(events[3])
		client.MarkProcessed(events[2])
		client.Ack(events[1])
		client.Ack(events[5])
		w.wantSaved(3)
		a.wantNoWarnings()
	})
}

func TestAMarkThatGoesBackKeepsTheCheckpointBeforeTheUnfinishedAndNamesAck(t *testing.T) {
	t.Parallel()
	for _, count := range []int{5, 5000} {
		inWorld(t, 1, func(w *world) {
			w.send(0, count)
			a := w.start("a")
			client := a.next()
			events := w.take(client, count)
			client.MarkProcessed(events[0])
			for i := count - 1; i > 1; i-- {
				client.MarkProcessed(events[i])
			}
			w.wantSaved(0)
			want(w, "errors that name Ack", a.logged("call Ack"), 1)
			w.wantText(client.UpdateCheckpoint(context.Background(), events[count-1]), "Ack")
			client.MarkProcessed(events[1])
			w.wantSaved(int64(count - 1))
		})
	}
}

func TestAnApplicationThatMarksFromCallbacksIsKnownForThatInEveryPartition(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(2)
		a := w.start("a")
		clients := a.clients(2)
		first, second := w.take(clients[0], 2), w.take(clients[1], 2)
		clients[1].MarkProcessed(second[1])
		clients[1].MarkProcessed(second[0])

		clients[0].MarkProcessed(first[1])
		w.must(a.Shutdown(context.Background()))
		want(w, "checkpoint", w.checkpoint(0), -1)
	})
}

func TestAMarkThatGoesBackAfterASaveStillGuardsWhatFollows(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 6)
		client := w.start("a").next()
		events := w.take(client, 6)
		client.MarkProcessed(events[2])
		w.wantSaved(2)
		client.MarkProcessed(events[5])
		client.MarkProcessed(events[1])
		client.MarkProcessed(events[3])
		w.wantSaved(3)
	})
}

func TestMarkingAnEventAgainOrSavingAnEarlierOneIsHarmless(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 9)
		a := w.start("a")
		client := a.next()
		events := w.take(client, 9)
		client.MarkProcessed(events[2])
		client.MarkProcessed(events[5])
		client.MarkProcessed(events[2])
		w.must(client.UpdateCheckpoint(context.Background(), events[4]))
		client.MarkProcessed(events[8])
		w.wantSaved(8)
		a.wantNoWarnings()
	})
}

func TestAStaleMarkInOnePartitionDoesNotChangeTheMarksOfAnother(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(30)
		clients := w.start("a").clients(2)
		stale, sound := w.take(clients[0], 30), w.take(clients[1], 30)
		clients[0].MarkProcessed(stale[9])
		clients[1].MarkProcessed(sound[9])
		w.wantSaved(9)
		clients[0].MarkProcessed(stale[4])
		clients[0].MarkProcessed(stale[19])
		clients[1].MarkProcessed(sound[29])
		pass(2 * heartbeat)
		want(w, "the other's checkpoint", w.checkpoint(1), 29)
	})
}

func TestManyEventsCanBeAcknowledgedByTheirPositionsAlone(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 10_000)
		c := w.start("a").next()
		var positions []*event
		for range 10 {
			for _, e := range w.take(c, 1000) {
				positions = append(positions, &event{SequenceNumber: e.SequenceNumber, Offset: e.Offset})
			}
			runtime.GC() // so that the ledger sees that the events are gone
		}
		for _, e := range positions {
			c.Ack(e)
		}
		w.wantSaved(9999)
	})
}

func TestAPartitionThatHasHadNoAcknowledgementIsReportedIfOthersHave(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		w.sendToAll(1)
		a := w.start("a")
		clients := a.clients(2)
		clients[0].Ack(w.take(clients[0], 1)[0])
		w.take(clients[1], 1)
		pass(time.Minute)
		want(w, "its state", a.partition(1).State, processor.PartitionUnread)
	})
}

func TestCloseWaitsForAcknowledgementsEvenIfItsContextHasEnded(t *testing.T) {
	t.Parallel()
	for _, ended := range []bool{false, true} {
		inWorld(t, 1, func(w *world) {
			w.send(0, 2)
			c := w.start("a").next()
			events := w.take(c, 2)
			c.Ack(events[1])
			time.AfterFunc(time.Second, func() { c.Ack(events[0]) })
			ctx, cancel := context.WithCancel(w.Context())
			if ended {
				cancel()
			}
			want(w, "Close failed", c.Close(ctx) != nil, ended)
			if ended {
				pass(2 * time.Second)
			}
			cancel()
			want(w, "checkpoint", w.checkpoint(0), 1)
		})
	}
}

func TestACheckpointThatGoesBackDrawsAWarningThatNamesAck(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.start("a")
		c := a.next()
		events := w.take(c, 3)
		for warnings, i := range []int{1, 0} {
			w.must(c.UpdateCheckpoint(w.Context(), events[i]))
			want(w, "warnings", a.logged("call Ack"), warnings)
		}
	})
}
