package emulator_test

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func segmentOf(t *testing.T, event *azeventhubs.ReceivedEventData) int32 {
	t.Helper()
	segment, ok := event.SystemProperties["x-opt-sequence-number-epoch"].(int32)
	if !ok {
		t.Fatalf("no segment among %v", event.SystemProperties)
	}
	return segment
}

// failedOver returns a hub whose partition 0 was cut from 10 events to 6, and those 10.
func failedOver(t *testing.T) (*emulator.Emulator, []*azeventhubs.ReceivedEventData) {
	t.Helper()
	e := emulator.StartForTest(t, &emulator.Options{GeoReplicated: true})
	old := appendApart(t, e, 10)
	check(t, e.ForceFailover(map[string]int64{"0": 6}))
	return e, old
}

func TestAFailoverRepeatsNumbersInANewSegment(t *testing.T) {
	e, old := failedOver(t)
	end, err := newProducer(t, e).GetPartitionProperties(bounded(t), "0", nil)
	check(t, err)
	equal(t, "last sequence", end.LastEnqueuedSequenceNumber, 5)
	equal(t, "last offset", end.LastEnqueuedOffset, old[5].Offset)

	check(t, e.Append("0", []byte("6")))
	events := receive(t, openPartition(t, newConsumer(t, e), "0", earliest), 7)
	kept, fresh := events[5], events[6]
	equal(t, "offset of a kept event", kept.Offset, old[5].Offset)
	equal(t, "segment of a kept event", segmentOf(t, kept), segmentOf(t, old[5]))
	equal(t, "sequence of a new event", fresh.SequenceNumber, 6)
	equal(t, "segment of a new event", segmentOf(t, fresh), segmentOf(t, kept)+1)
	if fresh.Offset == old[6].Offset {
		t.Fatalf("offset %s was used twice", fresh.Offset)
	}
}

func TestALostOffsetLeadsToEveryNewEvent(t *testing.T) {
	e, old := failedOver(t)
	session := newSession(t, dial(t, e))
	filter := "x-opt-offset > '" + old[8].Offset + "'"
	early, err := attachAt(t, session, filter)
	check(t, err)
	check(t, e.Append("0", numbered(10)...))
	late, err := attachAt(t, session, filter)
	check(t, err)
	equal(t, "first bodies", []string{nextBody(t, early), nextBody(t, late)}, []string{"0", "0"})

	_, err = attachAt(t, session, "x-opt-offset > '9:0:0'")
	wantError(t, err, "com.microsoft:argument-error", "The supplied offset")
}

func TestALostSequenceNumberIsRefusedAndLaterMeansANewEvent(t *testing.T) {
	e, _ := failedOver(t)
	session := newSession(t, dial(t, e))
	const filter = "x-opt-sequence-number > '8'"
	_, err := attachAt(t, session, filter)
	wantError(t, err, "com.microsoft:argument-error", "The supplied sequence number")
	check(t, e.Append("0", numbered(10)...))
	receiver, err := attachAt(t, session, filter)
	check(t, err)
	equal(t, "first body", nextBody(t, receiver), "3")
}

func TestAFailoverDetachesEveryLinkAndItsCreationTimeOutlivesReplication(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{GeoReplicated: true})
	producer, session := newProducer(t, e), newSession(t, dial(t, e))
	describe := func() azeventhubs.EventHubProperties {
		hub, err := producer.GetEventHubProperties(bounded(t), nil)
		check(t, err)
		return hub
	}
	check(t, e.Append("0", numbered(3)...))
	primary, receiver := describe(), attach(t, session, "1")
	sender, err := session.NewSender(bounded(t), "events/Partitions/0", nil)
	check(t, err)

	check(t, e.ForceFailover(nil))
	wantDetached(t, receiver, amqp.ErrCondDetachForced)
	wantCondition(t, sender.Send(bounded(t), amqp.NewMessage(nil), nil), amqp.ErrCondDetachForced)
	equal(t, "last sequence", e.LastSequence("0"), 2)
	secondary := describe()
	if !secondary.GeoReplicationEnabled || secondary.CreatedOn.Unix() <= primary.CreatedOn.Unix() {
		t.Fatalf("%+v became %+v", primary, secondary)
	}

	e.SetGeoReplicated(false)
	secondary.GeoReplicationEnabled = false
	equal(t, "hub without replication", describe(), secondary)
	first := receive(t, openPartition(t, newConsumer(t, e), "0", earliest), 1)[0]
	equal(t, "offset", first.Offset, "0")
	equal(t, "segment", segmentOf(t, first), -1)
}

func TestAFailoverMayCutBackToTheOldestRetainedEvent(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{GeoReplicated: true})
	check(t, e.Append("0", numbered(5)...))
	check(t, e.Append("1", numbered(5)...))
	check(t, e.ExpireEvents("1", 2))
	wantError(t, e.ForceFailover(map[string]int64{"0": 0, "1": 1}), `partition "1"`, "use 2 to 5")
	wantError(t, e.ForceFailover(map[string]int64{"0": 6}), "use 0 to 5")
	wantError(t, e.ForceFailover(map[string]int64{"0": 0, "9": 0}), `no partition "9"`)
	equal(t, "last sequence after refusals", e.LastSequence("0"), 4)

	check(t, e.ForceFailover(map[string]int64{"0": 0, "1": 2}))
	equal(t, "last sequences", []int64{e.LastSequence("0"), e.LastSequence("1")}, []int64{-1, 1})
	e.SetGeoReplicated(false)
	wantError(t, e.ForceFailover(nil), "geo-replicated")
}
