package processor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

// elsewhere returns a world with the same hub and an empty store, as a mistyped container gives.
func (w *world) elsewhere() *world {
	other := &world{T: w.T, hub: w.hub, store: simulation.NewStore(), ledger: simulation.NewLedger(drainTimeout)}
	w.Cleanup(other.store.Settle)
	return other
}

func (w *world) allRecords() []checkpointstore.Record {
	listing, err := w.store.Records.List(context.Background(), "")
	w.must(err)
	return listing.Records
}

func TestANewcomerWithAnEmptyStoreTakesNoLinkFromARunningFleet(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 32} {
		inWorld(t, partitions, func(w *world) {
			production := w.create("a", processor.Options{}).consume()
			pass(lease)
			attaches, mistyped := w.attaches(), w.elsewhere()
			stray := mistyped.create("b", processor.Options{Start: processor.Latest()}).consume()
			pass(lease)
			want(w, "attaches", w.attaches(), attaches)
			want(w, "records left in the wrong store", len(mistyped.allRecords()), 0)
			want(w, "the newcomer has stopped", len(stray.result), 1)
			w.wantText(stray.Status().LastError, "another reader has this consumer group")
			w.sendToAll(10)
			pass(lease)
			w.wantAllEvents(false)
			production.wantNoWarnings()
		})
	}
}

func TestANewcomerWithAnEmptyStoreStartsOnceToldToOrAlone(t *testing.T) {
	t.Parallel()
	for _, displace := range []bool{false, true} {
		inWorld(t, 2, func(w *world) {
			first := w.create("a", processor.Options{}).consume()
			if pass(lease); !displace {
				w.must(first.Close(context.Background()))
			}
			w.send(0, 3)
			w.receive(w.elsewhere().create("b", processor.Options{DisplaceReaders: displace}).run().clients(2)[0], 0, 2)
		})
	}
}

func TestInstancesOfANewGroupDoNotTakeEachOtherForStrangers(t *testing.T) {
	t.Parallel()
	inWorld(t, 6, func(w *world) {
		var fleet []*instance
		for n, trip := range []time.Duration{0, 100 * time.Millisecond, 500 * time.Millisecond} {
			i := w.create(fmt.Sprint("w", n), processor.Options{})
			i.Broker.SetRoundTrip(trip)
			fleet = append(fleet, i.consume())
		}
		w.traffic()
		w.settled(2*lease, fleet...)
	})
}

func TestTheCheckpointSaysThatAResumeSourceOverrulesIt(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		w.send(0, 9)
		a := w.create("a", resumingAfter(4)).run()
		w.checkpointAt(a.next(), 5, 6)
		w.must(a.Close(context.Background()))
		want(w, "use", w.record("checkpoint/0").Metadata["use"], "advisory")
		w.start("b").next()
		want(w, "use without one", w.record("checkpoint/0").Metadata["use"], "")
	})
}
