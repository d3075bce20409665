package processor_test

import (
	"context"
	"errors"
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

func (w *world) epochs() (epochs []string) {
	for partition := range w.hub.Sent() {
		epochs = append(epochs, w.record(fmt.Sprint("ownership/", partition)).Metadata["epoch"])
	}
	return epochs
}

func TestSuspendingAndResumingMovesNoOtherPartition(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{6, 7, 8} {
		inWorld(t, partitions, func(w *world) {
			stop := w.traffic()
			fleet := w.fleet(3)
			var suspended []int
			for partition := range partitions {
				if w.owner(partition) == fleet[1].OwnerID() {
					suspended = append(suspended, partition)
					w.plant(fmt.Sprint("suspension/", partition), "reason", "test")
				}
			}
			before := w.epochs()
			pass(heartbeat + time.Second)
			saved := w.checkpoint(suspended[0])
			pass(time.Minute)
			want(w, "owner", w.owner(suspended[0]), "")
			want(w, "checkpoint", w.checkpoint(suspended[0]), saved)
			for _, i := range fleet {
				status := i.Status()
				want(w, "suspended", fmt.Sprint(status.Suspended), fmt.Sprint(suspended))
				want(w, "unowned", len(status.Unowned), 0)
				want(w, "state", w.record("member/" + i.OwnerID()).Metadata["state"], "active")
				i.wantLog("partitions are suspended")
			}

			for _, partition := range suspended {
				w.erase(fmt.Sprint("suspension/", partition))
			}
			w.plant("changed")
			w.settled(2*time.Second, fleet...)
			for partition, epoch := range w.epochs() {
				want(w, fmt.Sprint("a new tenure of partition ", partition), epoch != before[partition], slices.Contains(suspended, partition))
			}
			w.finish(stop, false)
		})
	}
}

func TestASuspendedClientMayFinishItsWork(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		client := w.start("a").next()
		w.send(0, 3)
		last := w.receive(client, 0, 2)
		w.plant("suspension/0")
		w.wantError(w.wantEnded(client, partitionclient.ErrHandedOver), partitionclient.ErrSuspended)
		pass(time.Second)
		client.MarkProcessed(last)
		pass(time.Second)
		want(w, "checkpoint", w.checkpoint(0), 2)
		want(w, "owner", w.owner(0), "")
	})
}

func TestAClaimFromAListingBeforeTheSuspensionDeliversNothing(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 3)
		a := w.create("a", processor.Options{})
		a.Store.Intercept(once(isClaim, simulation.Fault{Delay: 100 * time.Millisecond}))
		a.consume()
		pass(100 * time.Millisecond)
		a.Store.Intercept(failing(isList, unavailable))
		w.plant("suspension/0")
		pass(time.Minute)
		want(w, "claimed", w.epochs()[0] != "", true)
		want(w, "owner", w.owner(0), "")
		want(w, "fenced", w.record("checkpoint/0").ETag, "")
	})
}

func TestASuspensionEndsWithItsHolder(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		fleet := w.fleet(1)
		w.plant("member/command-1", "state", "leaving", "leasems", "15000")
		w.plant("suspension/0", "holder", "command-1")
		pass(lease)
		want(w, "owner while the holder lives", w.owner(0), "")
		w.settled(2*time.Second, fleet...)
		want(w, "the record", w.record("suspension/0").ETag, "")
		fleet[0].wantNoWarnings()
	})
}

func TestAnOwnerPublishesAHeldEventOnceAndWithdrawsIt(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.store.Offset = time.Hour
		var mended atomic.Bool
		var attempts atomic.Int64
		w.create("a", processor.Options{DescribeError: error.Error}).process(processor.EventHandler(func(_ context.Context, _ processor.Partition, e *event) error {
			if e.SequenceNumber == 2 && !mended.Load() {
				return errors.New(fmt.Sprint("größe ", attempts.Add(1), strings.Repeat("é", 1000), "\nstack"))
			}
			return nil
		}), &processor.ProcessOptions{MaxRetryDelay: time.Second})
		w.send(0, 5)
		pass(3 * time.Second)
		held := w.record("ownership/0")
		want(w, "trouble", held.Metadata["trouble"]+" "+held.Metadata["troubleevent"], "held 2")
		since, err := time.Parse(time.RFC3339, held.Metadata["troublesince"])
		w.must(err)
		want(w, "since, by the store's clock", time.Until(since).Round(time.Minute), time.Hour)
		if text := held.Metadata["troubleerror"]; !strings.Contains(text, "gr%C3%B6%C3%9Fe") || len(text) > 1200 {
			t.Errorf("got the text %q", text)
		}
		pass(15 * time.Second)
		want(w, "the version, with nothing new", w.record("ownership/0").ETag, held.ETag)
		mended.Store(true)
		pass(3 * time.Second)
		want(w, "trouble", w.record("ownership/0").Metadata["trouble"], "")
	})
}

func TestTheStoreAndTheOwnersStatusAgreeOnEachKindOfTrouble(t *testing.T) {
	t.Parallel()
	for state, cause := range map[string]func(w *world) *instance{
		"unread": func(w *world) *instance { return w.start("a") },
		"failed": func(w *world) *instance {
			w.plant("checkpoint/0", "sequencenumber", "99", "offset", "9900")
			return w.create("a", processor.Options{}).consume()
		},
		"unsaved": func(w *world) *instance {
			a := w.fleet(1)[0]
			a.Store.Intercept(failing(isCheckpointWrite, unavailable))
			w.traffic()
			return a
		},
	} {
		inWorld(t, 1, func(w *world) {
			a := cause(w)
			w.send(0, 1)
			pass(40 * time.Second)
			before := len(w.written())
			for range 60 {
				pass(time.Second)
				want(w, "trouble", w.record("ownership/0").Metadata["trouble"], state)
				want(w, "the owner's own status", string(a.partition(0).State), state)
			}
			if writes := len(slices.DeleteFunc(w.written()[before:], func(c simulation.Call) bool { return !isClaim(c) })); writes > 10 {
				t.Errorf("%s: %d writes of the ownership in a minute", state, writes)
			}
		})
	}
}
