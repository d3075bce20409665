package emulator_test

import (
	"errors"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func readAddress(group, partition string) string {
	return "events/ConsumerGroups/" + group + "/Partitions/" + partition
}

func sharedKey(t testing.TB, e *emulator.Emulator) (name, key string) {
	t.Helper()
	properties, err := azeventhubs.ParseConnectionString(e.ConnectionString())
	check(t, err)
	return *properties.SharedAccessKeyName, *properties.SharedAccessKey
}

// dial connects below the SDK, signed in with the shared key.
func dial(t testing.TB, e *emulator.Emulator) *amqp.Conn {
	t.Helper()
	return dialWith(t, e, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(sharedKey(t, e))})
}

func dialWith(t testing.TB, e *emulator.Emulator, options *amqp.ConnOptions) *amqp.Conn {
	t.Helper()
	conn, err := amqp.Dial(bounded(t), "amqp://"+e.Namespace(), options)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func newSession(t testing.TB, conn *amqp.Conn) *amqp.Session {
	t.Helper()
	session, err := conn.NewSession(bounded(t), nil)
	check(t, err)
	return session
}

func attachAt(t testing.TB, session *amqp.Session, filter string) (*amqp.Receiver, error) {
	filters := []amqp.LinkFilter{amqp.NewSelectorFilter("amqp.annotation." + filter)}
	return session.NewReceiver(bounded(t), readAddress("$Default", "0"), &amqp.ReceiverOptions{Filters: filters})
}

func attach(t testing.TB, session *amqp.Session, partition string) *amqp.Receiver {
	t.Helper()
	receiver, err := session.NewReceiver(bounded(t), readAddress("$Default", partition), nil)
	check(t, err)
	return receiver
}

func nextBody(t testing.TB, receiver *amqp.Receiver) string {
	t.Helper()
	message, err := receiver.Receive(bounded(t), nil)
	check(t, err)
	return string(message.GetData())
}

func wantCondition(t testing.TB, err error, want amqp.ErrCond) {
	t.Helper()
	if remote, ok := errors.AsType[*amqp.Error](err); !ok || remote.Condition != want {
		t.Fatalf("got error %v, want condition %s", err, want)
	}
}

func wantDetached(t testing.TB, receiver *amqp.Receiver, want amqp.ErrCond) {
	t.Helper()
	_, err := receiver.Receive(bounded(t), nil)
	wantCondition(t, err, want)
}
