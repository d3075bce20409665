package emulator_test

import (
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func TestTheSDKIsToldWhatIsMissing(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	wrongKey := strings.Replace(e.ConnectionString(), "SharedAccessKey=", "SharedAccessKey=x", 1)
	for name, c := range map[string]struct{ connection, hub, group, partition, onReceive, onManagement string }{
		"hub":       {e.ConnectionString(), "other", "$Default", "0", "404", "404"},
		"group":     {e.ConnectionString(), "events", "other", "0", "amqp:not-found", ""},
		"partition": {e.ConnectionString(), "events", "$Default", "4", "com.microsoft:argument-out-of-range", "400"},
		"key":       {wrongKey, "events", "$Default", "0", "status code 401", "status code 401"},
	} {
		t.Run(name, func(t *testing.T) {
			consumer := newConsumerOf(t, c.connection, c.hub, c.group)
			_, err := openPartition(t, consumer, c.partition, earliest).ReceiveEvents(bounded(t), 1, nil)
			wantError(t, err, c.onReceive)
			if _, err = newProducerOf(t, c.connection, c.hub).GetPartitionProperties(bounded(t), c.partition, nil); c.onManagement != "" {
				wantError(t, err, c.onManagement)
			} else {
				check(t, err)
			}
		})
	}
	_, err := newProducer(t, e).NewEventDataBatch(bounded(t), &azeventhubs.EventDataBatchOptions{PartitionID: new("01")})
	wantError(t, err, "com.microsoft:argument-out-of-range", "The specified partition is invalid")
}

func TestUnknownAddressesAreNotFound(t *testing.T) {
	session := newSession(t, dial(t, emulator.StartForTest(t, nil)))
	for _, address := range []string{"other", "events/Nothing", "other/ConsumerGroups/$Default/Partitions/0"} {
		_, err := session.NewReceiver(bounded(t), address, nil)
		wantCondition(t, err, amqp.ErrCondNotFound)
		_, err = session.NewSender(bounded(t), address, nil)
		wantCondition(t, err, amqp.ErrCondNotFound)
	}
}

func TestAnOversizedMessageEndsOnlyItsLink(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", make([]byte, 2000)))
	conn := dial(t, e)
	small, err := newSession(t, conn).NewReceiver(bounded(t), readAddress("$Default", "0"), &amqp.ReceiverOptions{MaxMessageSize: 1000})
	check(t, err)
	wantDetached(t, small, amqp.ErrCondMessageSizeExceeded)
	equal(t, "size read by another link", len(nextBody(t, attach(t, newSession(t, conn), "0"))), 2000)
}

func TestABadBatchIsRejectedWholeAndTheLinkGoesOn(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	sender, err := newSession(t, dial(t, e)).NewSender(bounded(t), "events/Partitions/0", nil)
	check(t, err)
	good, err := amqp.NewMessage([]byte("good")).MarshalBinary()
	check(t, err)
	const batchFormat = 0x80013700
	for condition, message := range map[amqp.ErrCond]*amqp.Message{
		amqp.ErrCondDecodeError:        {Format: batchFormat, Data: [][]byte{good, good[:len(good)-1]}},
		amqp.ErrCondNotImplemented:     {Format: 7, Data: [][]byte{good}},
		"com.microsoft:argument-error": {Annotations: amqp.Annotations{"x-opt-partition-key": make([]byte, 600)}, Data: [][]byte{good}},
	} {
		wantCondition(t, sender.Send(bounded(t), message, nil), condition)
	}
	equal(t, "last sequence", e.LastSequence("0"), -1)
	check(t, sender.Send(bounded(t), amqp.NewMessage([]byte("good")), nil))
	equal(t, "last sequence", e.LastSequence("0"), 0)
}
