package emulator_test

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/emulator/internal/wire"
)

func anonymousSession(t testing.TB, e *emulator.Emulator) *amqp.Session {
	t.Helper()
	return newSession(t, dialWith(t, e, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
}

func TestFailedTokensAreCountedAndGrantNothing(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	session := anonymousSession(t, e)
	cbs := openNode(t, session, "$cbs")
	e.FailTokens(500)
	for range 2 {
		equal(t, "status", cbs.putToken(hubURI, "token"), 500)
	}
	_, err := session.NewSender(bounded(t), "events", nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	e.FailTokens(0)
	equal(t, "status", cbs.putToken(hubURI, "token"), 202)
	equal(t, "calls", e.TokenCalls(), 3)
}

func TestReceiversAreDetachedAndRefusedWithAChosenError(t *testing.T) {
	const text = "The session channel '7' cannot be found (100%)."
	e := emulator.StartForTest(t, nil)
	session := newSession(t, dial(t, e))
	receiver := attach(t, session, "0")
	e.RefuseLinks("0", "amqp:not-found", text)
	_, err := session.NewReceiver(bounded(t), readAddress("$Default", "0"), nil)
	wantError(t, err, "amqp:not-found", text)
	attach(t, session, "1")

	equal(t, "detached", e.DetachLinksWith("0", "amqp:internal-error", text), 1)
	_, err = receiver.Receive(bounded(t), nil)
	wantError(t, err, "amqp:internal-error", text)
	e.RefuseLinks("", "", "")
	attach(t, session, "0")
}

func TestAMutedConnectionSaysNothingWhileANewOneWorks(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	p := openPeer(t, e, usualOpen)
	p.attach(100, true, readAddress("$Default", "0"))
	p.send(wire.Flow{IncomingWindow: 100, HasHandle: true, Credit: 9, Echo: true}.Encode())
	p.expectFlow()
	equal(t, "muted", e.MuteConnections(), 1)

	check(t, e.Append("0", []byte("event")))
	equal(t, "the new connection's event", nextBody(t, attach(t, newSession(t, dial(t, e)), "0")), "event")
	equal(t, "links", len(e.Links()), 2)
	p.send(attachBody(1, true, readAddress("$Default", "1")))
	p.send(wire.Close(nil))
	check(t, p.socket.CloseWrite())
	wantHangUp(t, p)
	equal(t, "links", len(e.Links()), 1)
}

func TestAMutedConnectionSendsNoHeartbeats(t *testing.T) {
	e := emulator.StartForTest(t, nil)
	conn := dialWith(t, e, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), IdleTimeout: time.Second})
	e.MuteConnections()
	select {
	case <-conn.Done():
		wantError(t, conn.Err(), "timeout")
	case <-bounded(t).Done():
		t.Fatal("the connection stays alive")
	}
}

func TestTheChannelMaxIsOfferedAndEnforced(t *testing.T) {
	e := emulator.StartForTest(t, &emulator.Options{ChannelMax: 1})
	conn := dial(t, e)
	newSession(t, conn)
	newSession(t, conn)
	_, err := conn.NewSession(bounded(t), nil)
	wantError(t, err, "reached connection channel max (1)")

	p := openPeer(t, e, usualOpen)
	p.write(wire.AppendFrame(nil, wire.FrameAMQP, 1, beginBody(1)))
	p.expect(wire.TypeBegin)
	p.write(wire.AppendFrame(nil, wire.FrameAMQP, 2, beginBody(1)))
	wantNamed(t, p.expect(wire.TypeClose), wire.FramingError)
	wantHangUp(t, p)
}
