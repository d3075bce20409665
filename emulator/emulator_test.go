package emulator_test

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ehbaton/baton/emulator"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for field, options := range map[string]*emulator.Options{
		"Hub":            {Hub: "a/b"},
		"Partitions":     {Partitions: 1025},
		"ConsumerGroups": {ConsumerGroups: []string{""}},
		"Container":      {Container: "Upper"},
		"RetainBytes":    {RetainBytes: -1},
		"BlobPageSize":   {BlobPageSize: -1},
		"Bandwidth":      {Bandwidth: -1},
		"Blob calls":     {BlobPort: -1},
	} {
		_, err := emulator.Start(options)
		wantError(t, err, field)
	}
}

func TestTheEnvironmentReachesBothServices(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Hub: "orders", Container: "state"})
	equal(t, "environment", e.Environment(), []string{
		"EVENTHUB_CONNECTION_STRING=" + e.ConnectionString(),
		"EVENTHUB_NAME=orders",
		"CHECKPOINTSTORE_STORAGE_CONNECTION_STRING=" + e.StorageConnectionString(),
		"CHECKPOINTSTORE_STORAGE_CONTAINER_NAME=state",
	})
	hub, err := newProducer(t, e).GetEventHubProperties(bounded(t), nil)
	check(t, err)
	equal(t, "hub", hub.Name, "orders")
	_, err = newContainer(t, e, "state").GetProperties(bounded(t), nil)
	check(t, err)
	equal(t, "on loopback", strings.HasPrefix(e.Namespace(), "127.0.0.1:"), true)
	equal(t, "without TLS", e.TLSConfig() == nil, true)
}

func TestCloseEndsIdleAndStalledClientsAndFreesThePort(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	e, err := emulator.Start(nil)
	check(t, err)
	silent, err := net.Dial("tcp", e.Namespace())
	check(t, err)
	defer func() { check(t, silent.Close()) }()
	conn := dial(t, e)
	attach(t, newSession(t, conn), "0")
	arrived, failed := make(chan struct{}), make(chan error)
	e.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		close(arrived)
		return emulator.StoreFault{Hang: true}
	})
	store := newContainer(t, e, "other")
	go func() {
		_, err := store.Create(bounded(t), nil)
		failed <- err
	}()
	<-arrived

	check(t, e.Close())
	check(t, e.Close())
	<-conn.Done()
	if <-failed == nil {
		t.Error("a hung call succeeded")
	}

	_, portText, err := net.SplitHostPort(e.Namespace())
	check(t, err)
	port, err := strconv.Atoi(portText)
	check(t, err)
	again, err := emulator.Start(&emulator.Options{AMQPPort: port})
	check(t, err)
	equal(t, "connection string", again.ConnectionString(), e.ConnectionString())
	check(t, again.Close())
}
