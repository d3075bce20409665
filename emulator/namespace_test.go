package emulator_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

// secondHub starts with the first hub's name, so that matching by prefix would confuse the two.
const secondHub = "events-dead"

func addHub(t testing.TB, e *emulator.Emulator, name string, options *emulator.HubOptions) *emulator.Hub {
	t.Helper()
	hub, err := e.AddHub(name, options)
	check(t, err)
	return hub
}

func attachToSecondHub(t testing.TB, session *amqp.Session, options *amqp.ReceiverOptions) (*amqp.Receiver, error) {
	return session.NewReceiver(bounded(t), secondHub+"/ConsumerGroups/$Default/Partitions/0", options)
}

func TestEachHubHasItsOwnPartitionsGroupsAndEvents(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, ConsumerGroups: []string{"billing"}})
	second := addHub(t, e, secondHub, &emulator.HubOptions{Partitions: 2, ConsumerGroups: []string{"audit"}})
	for _, c := range []struct {
		hub                 *emulator.Hub
		partitions          []string
		group, foreignGroup string
	}{
		{e.Hub, []string{"0"}, "billing", "audit"},
		{second, []string{"0", "1"}, "audit", "billing"},
		{addHub(t, e, "plain", nil), []string{"0", "1", "2", "3"}, "$Default", "billing"},
	} {
		name := c.hub.HubName()
		producer := newProducerOf(t, e.ConnectionString(), name)
		properties, err := producer.GetEventHubProperties(bounded(t), nil)
		check(t, err)
		equal(t, "name", properties.Name, name)
		equal(t, "partitions", properties.PartitionIDs, c.partitions)

		send(t, producer, nil, []byte("sent to "+name))
		check(t, c.hub.Append("0", []byte("appended to "+name)))
		events := receive(t, openPartition(t, newConsumerOf(t, e.ConnectionString(), name, c.group), "0", earliest), 2)
		equal(t, "bodies", []string{string(events[0].Body), string(events[1].Body)}, []string{"sent to " + name, "appended to " + name})
		partition, err := producer.GetPartitionProperties(bounded(t), "0", nil)
		check(t, err)
		equal(t, "last event", partition.LastEnqueuedSequenceNumber, 1)

		_, err = openPartition(t, newConsumerOf(t, e.ConnectionString(), name, c.foreignGroup), "0", earliest).ReceiveEvents(bounded(t), 1, nil)
		wantError(t, err, "could not be found")
	}
}

func TestOneConnectionUsesTwoHubsWhoseEpochsDoNotMeet(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	conn := dial(t, e)
	first, err := attachWithEpoch(t, conn, "$Default", new(int64(5)))
	check(t, err)
	hub := addHub(t, e, secondHub, nil)
	attachAtEpoch := func(epoch int64) *amqp.Receiver {
		receiver, err := attachToSecondHub(t, newSession(t, conn), &amqp.ReceiverOptions{Properties: map[string]any{"com.microsoft:epoch": epoch}})
		check(t, err)
		return receiver
	}
	lower, higher := attachAtEpoch(1), attachAtEpoch(9)
	wantDetached(t, lower, amqp.ErrCondStolen)

	for name, receiver := range map[string]*amqp.Receiver{e.HubName(): first, secondHub: higher} {
		sender, err := newSession(t, conn).NewSender(bounded(t), name+"/Partitions/0", nil)
		check(t, err)
		check(t, sender.Send(bounded(t), amqp.NewMessage([]byte(name)), nil))
		equal(t, "body", nextBody(t, receiver), name)
	}
	equal(t, "epochs", []int64{*e.Links()[0].Epoch, *hub.Links()[0].Epoch}, []int64{5, 9})
	equal(t, "connection", hub.Links()[0].Connection, e.Links()[0].Connection)
}

func TestAHubIsMissingUntilItIsAddedAndThenAnswersToAnyCase(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	addHub(t, e, secondHub, nil)
	_, err := newProducerOf(t, e.ConnectionString(), "ORDERS").GetEventHubProperties(bounded(t), nil)
	wantError(t, err, "could not be found")
	_, err = newSession(t, dial(t, e)).NewSender(bounded(t), "ORDERS", nil)
	wantCondition(t, err, amqp.ErrCondNotFound)

	hub := addHub(t, e, "Orders", nil)
	producer := newProducerOf(t, e.ConnectionString(), "ORDERS")
	properties, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "name", properties.Name, "Orders")
	send(t, producer, nil, []byte("order"))
	events := receive(t, openPartition(t, newConsumerOf(t, e.ConnectionString(), "orders", "$Default"), "0", earliest), 1)
	equal(t, "body", string(events[0].Body), "order")

	want := e.Environment()
	want[1] = "EVENTHUB_NAME=Orders"
	equal(t, "environment", hub.Environment(), want)
}

func TestATokenForOneHubOpensNoOther(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	addHub(t, e, secondHub, nil)
	token := sign(t, e, hubURI, time.Now().Add(time.Hour))

	signed := "Endpoint=sb://" + e.Namespace() + ";SharedAccessSignature=" + token + ";UseDevelopmentEmulator=true"
	send(t, newProducerOf(t, signed, e.HubName()), nil, []byte("allowed"))
	_, err := newProducerOf(t, signed, secondHub).NewEventDataBatch(bounded(t), nil)
	wantError(t, err, "InvalidAudience")

	session := anonymousSession(t, e)
	equal(t, "put-token", openNode(t, session, "$cbs").putToken(hubURI, token), 202)
	attach(t, session, "0")
	_, err = attachToSecondHub(t, session, nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	_, err = session.NewSender(bounded(t), secondHub, nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)

	management := openNode(t, session, "events/$management")
	request := &amqp.Message{ApplicationProperties: map[string]any{"operation": "READ", "name": secondHub, "type": "com.microsoft:eventhub"}}
	equal(t, "properties by the connection's token", management.ask(request), 401)
	request.ApplicationProperties["security_token"] = token
	equal(t, "properties by the request's token", management.ask(request), 401)
}

func TestAHubsControlsLeaveTheOtherHubAlone(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1, GeoReplicated: true})
	second := addHub(t, e, secondHub, &emulator.HubOptions{Partitions: 1})
	producer, session := newProducer(t, e), newSession(t, dial(t, e))
	send(t, producer, nil, []byte("before"))
	before, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	receiver := attach(t, session, "0")

	second.InterceptSends(func() emulator.SendFault { return emulator.SendFault{Busy: time.Second} })
	second.RefuseLinks("", "amqp:internal-error", "refused")
	second.DelayFirstDelivery("", time.Hour)
	equal(t, "links muted and detached", second.MuteLinks("")+second.DetachLinks(""), 0)
	check(t, second.AddPartitions(1))
	check(t, second.ExpireEvents("0", 1))
	check(t, second.ForceFailover(nil))
	second.RecreateHub()

	_, err = attachToSecondHub(t, session, nil)
	wantCondition(t, err, amqp.ErrCondInternalError)
	sender, err := session.NewSender(bounded(t), secondHub, nil)
	check(t, err)
	wantCondition(t, sender.Send(bounded(t), amqp.NewMessage([]byte("throttled")), nil), "com.microsoft:server-busy")

	send(t, producer, nil, []byte("after"))
	for _, r := range []*amqp.Receiver{receiver, attach(t, session, "0")} {
		equal(t, "bodies", []string{nextBody(t, r), nextBody(t, r)}, []string{"before", "after"})
	}
	after, err := producer.GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "properties", after, before)
}

func TestNamespaceControlsReachEveryHub(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	second := addHub(t, e, secondHub, nil)
	e.SetGeoReplicated(true)
	properties, err := newProducerOf(t, e.ConnectionString(), secondHub).GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "geo-replicated", properties.GeoReplicationEnabled, true)
	equal(t, "management calls", e.ManagementCalls(), 1)

	_, err = attachToSecondHub(t, newSession(t, dial(t, e)), nil)
	check(t, err)
	equal(t, "links", len(second.Links()), 1)
	e.DropConnections()
	equal(t, "links after a drop", len(second.Links()), 0)
}

func TestABadOrTakenNameIsRefusedAndAddsNothing(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	for _, name := range []string{"", "a/b", "$management", "dead-", "a b", strings.Repeat("a", 257)} {
		_, err := e.AddHub(name, nil)
		wantError(t, err, fmt.Sprintf("%q", name), "the name is not valid", "letters and digits")
	}
	_, err := e.AddHub("EVENTS", nil)
	wantError(t, err, `"EVENTS"`, `already a hub named "events"`)
	for text, options := range map[string]*emulator.HubOptions{
		"Partitions is -1":           {Partitions: -1},
		"Partitions is 1025":         {Partitions: 1025},
		`ConsumerGroups holds "a/b"`: {ConsumerGroups: []string{"a/b"}},
	} {
		_, err := e.AddHub(secondHub, options)
		wantError(t, err, secondHub, text)
	}
	equal(t, "a name that was refused with bad options", addHub(t, e, secondHub, nil).HubName(), secondHub)
}

func TestOnlyOneOfManyCallersGetsAName(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	added := make(chan *emulator.Hub, 8)
	var callers sync.WaitGroup
	for range cap(added) {
		callers.Go(func() {
			if hub, err := e.AddHub(secondHub, nil); err == nil {
				added <- hub
			}
		})
	}
	callers.Wait()
	equal(t, "hubs added", len(added), 1)
	send(t, newProducerOf(t, e.ConnectionString(), secondHub), &azeventhubs.EventDataBatchOptions{PartitionID: new("3")}, []byte("x"))
	equal(t, "last event", (<-added).LastSequence("3"), 0)
}
