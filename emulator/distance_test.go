package emulator_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

// atLeast checks only a lower bound, which a slow machine cannot break.
func atLeast(t *testing.T, what string, want time.Duration, do func()) {
	t.Helper()
	start := time.Now()
	do()
	if took := time.Since(start); took < want {
		t.Fatalf("%s took %v, want at least %v", what, took, want)
	}
}

func TestEachServiceHasItsOwnRoundTrip(t *testing.T) {
	const roundTrip = 30 * time.Millisecond
	t.Run("broker", func(t *testing.T) {
		e := emulator.StartForTest(t, &emulator.Options{BrokerRoundTrip: roundTrip})
		check(t, e.Append("0", numbered(3000)...))
		session := newSession(t, dial(t, e))
		atLeast(t, "an attach", roundTrip, func() { attach(t, session, "1") })
		for i, event := range receive(t, openPartition(t, newConsumer(t, e), "0", earliest), 3000) {
			equal(t, "sequence", event.SequenceNumber, int64(i))
		}
	})
	t.Run("store", func(t *testing.T) {
		e := emulator.StartForTest(t, &emulator.Options{StoreRoundTrip: roundTrip})
		client := newContainer(t, e, e.ContainerName())
		call := func() {
			_, err := client.GetProperties(bounded(t), nil)
			check(t, err)
		}
		atLeast(t, "a call on a new connection", 2*roundTrip, call)
		atLeast(t, "a later call", roundTrip, call)
	})
}

func TestADropReachesADistantClient(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{BrokerRoundTrip: 10 * time.Millisecond})
	conn := dial(t, e)
	attach(t, newSession(t, conn), "0")
	e.DropConnections()
	equal(t, "links after a drop", len(e.Links()), 0)
	<-conn.Done()

	conn = dial(t, e)
	attach(t, newSession(t, conn), "0")
	check(t, conn.Close())
	eventually(t, "the broker sees the client leave", func() bool { return len(e.Links()) == 0 })
}

func TestImpossibleRoundTripsAreRefused(t *testing.T) {
	_, err := emulator.Start(&emulator.Options{BrokerRoundTrip: -1})
	wantError(t, err, "BrokerRoundTrip", "use 0 to 3s")
	_, err = emulator.Start(&emulator.Options{StoreRoundTrip: time.Minute})
	wantError(t, err, "StoreRoundTrip", "use 0 to 3s")
}

func TestEachNewLinkWaitsForItsFirstDelivery(t *testing.T) {
	const delay = 50 * time.Millisecond
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	check(t, e.Append("0", []byte("x")))
	e.DelayFirstDelivery("", delay)
	for range 2 {
		atLeast(t, "a first delivery", delay, func() { equal(t, "body", nextBody(t, attach(t, session, "0")), "x") })
	}
}

func TestADelayHoldsOnlyTheLinksThatAttachUnderIt(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	before := attach(t, session, "0")
	e.DelayFirstDelivery("0", time.Hour)
	slow, other := attach(t, session, "0"), attach(t, session, "1")
	e.DelayFirstDelivery("", 0)
	after := attach(t, session, "0")
	check(t, e.Append("0", []byte("x")))
	check(t, e.Append("1", []byte("x")))
	for _, receiver := range []*amqp.Receiver{before, other, after} {
		equal(t, "body", nextBody(t, receiver), "x")
	}
	// An event would have come before the detach.
	e.DetachLinks("0")
	wantDetached(t, slow, amqp.ErrCondDetachForced)
}
