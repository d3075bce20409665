package emulator_test

import (
	"slices"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
)

func TestConnectionsShareOneBandwidth(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Bandwidth: 1_000_000})
	start := time.Now()
	var receivers []*amqp.Receiver
	for _, partition := range []string{"0", "1"} {
		check(t, e.Append(partition, slices.Repeat([][]byte{make([]byte, 10_000)}, 20)...))
		receiver, err := newSession(t, dial(t, e)).NewReceiver(bounded(t), readAddress("$Default", partition), &amqp.ReceiverOptions{Credit: 20})
		check(t, err)
		receivers = append(receivers, receiver)
	}
	for _, receiver := range receivers {
		for sequence := range int64(20) {
			message, err := receiver.Receive(bounded(t), nil)
			check(t, err)
			equal(t, "sequence", message.Annotations["x-opt-sequence-number"], any(sequence))
		}
	}
	// An idle hub has a tenth of a second in hand. A slow machine only takes longer.
	if took := time.Since(start); took < 300*time.Millisecond {
		t.Errorf("400 KB came in %v", took)
	}
}

func TestABacklogBehindTheBandwidthHoldsUpNoOtherLinkAndNoReply(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{Bandwidth: 100_000})
	// This takes 500 s, which is far beyond the test's patience.
	check(t, e.Append("0", slices.Repeat([][]byte{make([]byte, 10_000)}, 5000)...))
	check(t, e.Append("1", []byte("late")))
	session := newSession(t, dial(t, e))
	backlog, err := session.NewReceiver(bounded(t), readAddress("$Default", "0"), &amqp.ReceiverOptions{Credit: 5000})
	check(t, err)
	nextBody(t, backlog)
	equal(t, "the other link's event", nextBody(t, attach(t, session, "1")), "late")
	equal(t, "put-token", openNode(t, session, "$cbs").putToken(hubURI, "token"), 202)
	equal(t, "properties", openNode(t, session, "$management").readHub("token"), 200)
}
