package emulator_test

import (
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func TestPartitionPropertiesFollowWritesAndExpiry(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	producer := newProducer(t, e)
	want := azeventhubs.PartitionProperties{
		EventHubName: "events", PartitionID: "0", IsEmpty: true,
		BeginningSequenceNumber: -1, LastEnqueuedSequenceNumber: -1, LastEnqueuedOffset: "-1", LastEnqueuedOn: time.UnixMilli(0),
	}
	compare := func(state string) {
		t.Helper()
		got, err := producer.GetPartitionProperties(bounded(t), "0", nil)
		check(t, err)
		equal(t, state, got, want)
	}
	compare("never written")

	events := appendApart(t, e, 5)
	check(t, e.ExpireEvents("0", 3))
	want.IsEmpty, want.BeginningSequenceNumber, want.LastEnqueuedSequenceNumber = false, 3, 4
	want.LastEnqueuedOffset, want.LastEnqueuedOn = events[4].Offset, *events[4].EnqueuedTime
	compare("partly expired")
	expired := azeventhubs.StartPosition{Offset: &events[0].Offset}
	equal(t, "start before retention", receive(t, openPartition(t, newConsumer(t, e), "0", expired), 1)[0].SequenceNumber, 3)

	check(t, e.ExpireEvents("0", 100))
	want.IsEmpty, want.BeginningSequenceNumber = true, 4
	compare("fully expired")
	equal(t, "management calls", e.ManagementCalls(), 3)
}

func TestTheRuntimeMetricTellsWhereThePartitionEnds(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", numbered(3)...))
	receiver, err := newSession(t, dial(t, e)).NewReceiver(bounded(t), readAddress("$Default", "0"),
		&amqp.ReceiverOptions{DesiredCapabilities: []string{"other", "com.microsoft:enable-receiver-runtime-metric"}})
	check(t, err)
	message, err := receiver.Receive(bounded(t), nil)
	check(t, err)
	equal(t, "last sequence", message.DeliveryAnnotations["last_enqueued_sequence_number"], any(int64(2)))
}

func TestAddedPartitionsAreListedAndUsable(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	wantError(t, e.Append("1", nil), `no partition "1"`)
	check(t, e.AddPartitions(1023))
	wantError(t, e.AddPartitions(1), "1024")
	check(t, e.Append("1023", []byte("new")))

	producer := newProducer(t, e)
	hub, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "last ids", hub.PartitionIDs[1022:], []string{"1022", "1023"})
	equal(t, "body", string(receive(t, openPartition(t, newConsumer(t, e), "1023", earliest), 1)[0].Body), "new")
}

func TestARecreatedHubIsEmptyYoungerAndDetached(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	producer, session := newProducer(t, e), newSession(t, dial(t, e))
	old, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	check(t, e.Append("0", numbered(3)...))
	receiver := attach(t, session, "1")
	sender, err := session.NewSender(bounded(t), "events/Partitions/0", nil)
	check(t, err)

	e.RecreateHub()
	wantDetached(t, receiver, amqp.ErrCondDetachForced)
	wantCondition(t, sender.Send(bounded(t), amqp.NewMessage(nil), nil), amqp.ErrCondDetachForced)
	equal(t, "last sequence", e.LastSequence("0"), -1)
	fresh, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	if fresh.CreatedOn.Unix() <= old.CreatedOn.Unix() || len(fresh.PartitionIDs) != 4 {
		t.Fatalf("%+v became %+v", old, fresh)
	}
}

func TestDetachLinksEndsThoseOfOnePartitionOrOfAll(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	first, second, third := attach(t, session, "0"), attach(t, session, "1"), attach(t, session, "2")
	equal(t, "detached", e.DetachLinks("0"), 1)
	wantDetached(t, first, amqp.ErrCondDetachForced)
	check(t, e.Append("1", []byte("alive")))
	equal(t, "body", nextBody(t, second), "alive")
	equal(t, "detached", e.DetachLinks(""), 2)
	wantDetached(t, third, amqp.ErrCondDetachForced)
	equal(t, "links", len(e.Links()), 0)
}

func TestAMutedLinkStaysSilentWhileALaterOneWorks(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	muted := attach(t, session, "0")
	equal(t, "muted", e.MuteLinks("0"), 1)
	check(t, e.Append("0", []byte("x")))
	equal(t, "body on a later link", nextBody(t, attach(t, session, "0")), "x")
	// An event would have come before the detach.
	equal(t, "links still attached", e.DetachLinks("0"), 2)
	wantDetached(t, muted, amqp.ErrCondDetachForced)
}

func TestClientsReconnectAfterADropButNotDuringAnOutage(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	conn := dial(t, e)
	attach(t, newSession(t, conn), "0")
	e.DropConnections()
	equal(t, "links after a drop", len(e.Links()), 0)
	<-conn.Done()

	conn = dial(t, e)
	e.RefuseConnections(true)
	<-conn.Done()
	producer := newProducer(t, e)
	if _, err := producer.GetEventHubProperties(bounded(t), nil); err == nil {
		t.Fatal("the hub answered during an outage")
	}
	_, err := newContainer(t, e, e.ContainerName()).GetProperties(bounded(t), nil)
	check(t, err)
	e.RefuseConnections(false)
	_, err = producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
}

func TestMarkersUseUpNumbersAndAreNeverDelivered(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	wantError(t, e.AppendMarker("9"), `no partition "9"`)
	check(t, e.AppendMarker("0"))
	check(t, e.Append("0", []byte("first")))
	check(t, e.AppendMarker("0"))
	check(t, e.AppendMarker("0"))
	end, err := newProducer(t, e).GetPartitionProperties(bounded(t), "0", nil)
	check(t, err)
	equal(t, "last sequence", end.LastEnqueuedSequenceNumber, 3)
	client := openPartition(t, newConsumer(t, e), "0", earliest)
	equal(t, "sequence after one marker", receive(t, client, 1)[0].SequenceNumber, 1)
	atMarker, err := attachAt(t, newSession(t, dial(t, e)), "x-opt-offset >= '"+end.LastEnqueuedOffset+"'")
	check(t, err)

	check(t, e.Append("0", []byte("second")))
	equal(t, "sequence after two more", receive(t, client, 1)[0].SequenceNumber, 4)
	equal(t, "body from a marker's offset", nextBody(t, atMarker), "second")
}
