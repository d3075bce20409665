package emulator_test

import (
	"bytes"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

var usualOpen = wire.Open{MaxFrameSize: wire.MaxFrameSize}

func TestDeliveryStopsAtTheCreditAndADrainSpendsTheRest(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", numbered(5)...))
	p := openPeer(t, e, usualOpen)
	p.attach(100, true, readAddress("$Default", "0"))
	flow := wire.Flow{IncomingWindow: 100, HasHandle: true, Credit: 3}
	p.send(flow.Encode())
	for range 3 {
		p.expect(wire.TypeTransfer)
	}

	// A grant counts from the peer's delivery count, so this stale one adds nothing.
	flow.Credit, flow.Echo = 2, true
	p.send(flow.Encode())
	echo := p.expectFlow()
	equal(t, "delivery count and credit", []uint32{echo.DeliveryCount, echo.Credit}, []uint32{3, 0})

	flow.DeliveryCount, flow.Credit, flow.Echo, flow.Drain = 3, 10, false, true
	p.send(flow.Encode())
	p.expect(wire.TypeTransfer)
	p.expect(wire.TypeTransfer)
	drained := p.expectFlow()
	equal(t, "delivery count and credit", []uint32{drained.DeliveryCount, drained.Credit}, []uint32{13, 0})
	equal(t, "drain", drained.Drain, true)
}

func TestASmallWindowHoldsAMessageBackFrameByFrame(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	body := bytes.Repeat([]byte("0123456789"), 300)
	check(t, e.Append("0", body))
	p := openPeer(t, e, wire.Open{MaxFrameSize: wire.MinFrameSize})
	p.attach(0, true, readAddress("$Default", "0"))
	p.send(wire.Flow{HasHandle: true, Credit: 1}.Encode())

	var payload []byte
	for frames, more := uint32(0), true; more; frames++ {
		p.send(wire.Flow{NextIncomingID: frames, Echo: true}.Encode())
		equal(t, "frames sent", p.expectFlow().NextOutgoingID, frames)
		p.send(wire.Flow{NextIncomingID: frames, IncomingWindow: 1}.Encode())
		frame := p.expect(wire.TypeTransfer)
		if size := wire.FrameHeaderSize + len(frame.Raw) + len(frame.Payload); size > wire.MinFrameSize {
			t.Fatalf("a frame has %d bytes", size)
		}
		transfer, err := frame.Transfer()
		check(t, err)
		payload, more = append(payload, frame.Payload...), transfer.More
	}
	var message amqp.Message
	check(t, message.UnmarshalBinary(payload))
	equal(t, "body", message.GetData(), body)
}

func TestSingleSendsOutlastTheCreditAndTheWindow(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	sender, err := newSession(t, dial(t, e)).NewSender(bounded(t), "events/Partitions/0", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()})
	check(t, err)
	ctx := bounded(t)
	for _, body := range numbered(6000) {
		check(t, sender.Send(ctx, amqp.NewMessage(body), nil))
	}
	eventually(t, "all are stored", func() bool { return e.LastSequence("0") == 5999 })
}

func TestAReceiverThatSettlesSecondIsAnswered(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	check(t, e.Append("0", numbered(2)...))
	receiver, err := newSession(t, dial(t, e)).NewReceiver(bounded(t), readAddress("$Default", "0"), &amqp.ReceiverOptions{
		RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr(),
		SettlementMode:            amqp.ReceiverSettleModeSecond.Ptr(),
	})
	check(t, err)
	message, err := receiver.Receive(bounded(t), nil)
	check(t, err)
	check(t, receiver.AcceptMessage(bounded(t), message))
	equal(t, "next body", nextBody(t, receiver), "1")
}

func TestAnIdleConnectionGetsHeartbeats(t *testing.T) {
	p := connectPeer(t, emulator.StartForTest(t, nil))
	p.open("MSSBCBS", "", wire.Open{MaxFrameSize: wire.MaxFrameSize, IdleMillis: 30})
	for range 3 {
		frame, err := p.frames.Frame()
		check(t, err)
		equal(t, "size of the body", len(frame.Body), 0)
	}
}

func TestAPeerThatStopsReadingHoldsUpNoOther(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	stalled := openPeer(t, e, usualOpen)
	stalled.attach(1<<20, true, readAddress("$Default", "0"))
	stalled.send(wire.Flow{IncomingWindow: 1 << 20, HasHandle: true, Credit: 1 << 20}.Encode())
	body := make([]byte, 1<<19)
	for range 64 { // more than the sockets' buffers hold
		check(t, e.Append("0", body))
	}
	thief, err := attachWithEpoch(t, dial(t, e), "$Default", new(int64(1)))
	check(t, err)
	equal(t, "size of the body", len(nextBody(t, thief)), len(body))
}
