package processor_test

import (
	"testing"
	"time"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/processor"
)

func isHeartbeat(c simulation.Call) bool { return c.Is(simulation.Put, "member") }

func TestACreateThatLandsAfterAnExpulsionDoesNotReviveTheMember(t *testing.T) {
	t.Parallel()
	inWorld(t, 2, func(w *world) {
		const late = 2 * time.Minute
		landed := time.Now().Add(late + time.Second)
		a := w.create("a", processor.Options{})
		a.Store.Intercept(once(isHeartbeat, simulation.Fault{Delay: late}))
		a.consume()
		pass(lease)
		b := w.create("b", processor.Options{}).consume()
		w.settled(lease, a, b)
		expelled := a.OwnerID()

		a.Freeze()
		w.settled(2*lease, b)
		pass(time.Until(landed))
		want(w, "the beat of the record that came back", w.record("member/" + expelled).Metadata["beat"], "1")
		a.Thaw()
		pass(heartbeat)
		want(w, "the expelled member lives on", a.OwnerID() == expelled, false)
	})
}

func TestAPartitionThatIsOwedToAnIdleOfficialProcessorIsAnyonesAfterALease(t *testing.T) {
	t.Parallel()
	inWorld(t, 4, func(w *world) {
		w.plant("ownership/0", "ownerid", "official")
		a := w.create("a", processor.Options{}).consume()
		pass(lease - time.Second)
		want(w, "partitions at first", len(a.Status().Partitions), 2)
		pass(2 * time.Second)
		want(w, "partitions after a lease", len(a.Status().Partitions), 3)
	})
}

func TestAListingFromBeforeAPauseDoesNotEndIt(t *testing.T) {
	t.Parallel()
	inWorld(t, 1, func(w *world) {
		a := w.start("a")
		client := a.next()
		listed, arrives := make(chan struct{}), make(chan struct{})
		a.Store.Intercept(once(isList, simulation.Fault{Distort: func(listing checkpointstore.Listing) checkpointstore.Listing {
			close(listed)
			<-arrives
			return listing
		}}))
		<-listed

		a.Store.Intercept(failing(anyCall, unavailable))
		pass(lease)
		w.plant("ownership/0", "ownerid", "official")
		w.send(0, 1)
		a.Store.Intercept(failing(func(c simulation.Call) bool { return !isHeartbeat(c) }, unavailable))
		pass(heartbeat)
		close(arrives)
		w.wantNothing(client, heartbeat)
	})
}
