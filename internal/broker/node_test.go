package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const detachFrame = 0x16

// meddler lets a test play a service that misbehaves. It returns what to pass on in a frame's place.
type meddler func(whole []byte, channel uint16, p performative) []byte

// meddled returns a client whose frames go through up, and whose hub's go through down. What is
// written to the returned function reaches the client.
func meddled(t *testing.T, e *emulator.Emulator, up, down meddler) (b *Client, inject func(frames string)) {
	t.Helper()
	relay := func(from, to net.Conn, meddle meddler) {
		defer func() { _ = to.Close() }()
		for header := make([]byte, frameHeader); ; {
			if _, err := io.ReadFull(from, header); err != nil {
				return
			}
			whole := append(bytes.Clone(header), make([]byte, frameSize(header)-frameHeader)...)
			_, _ = io.ReadFull(from, whole[frameHeader:]) // the next read fails too
			if p, ok := readPerformative(whole); ok && meddle != nil {
				whole = meddle(whole, binary.BigEndian.Uint16(whole[6:]), p)
			}
			_, _ = to.Write(whole)
		}
	}
	client, near := net.Pipe()
	hub, err := new(net.Dialer).DialContext(t.Context(), "tcp", e.Namespace())
	testrig.Check(t, err)
	go relay(near, hub, up)
	go relay(hub, near, down)
	target := targetOf(e)
	target.ClientOptions = &azeventhubs.ConsumerClientOptions{
		// There is no second connection, so a test fails if the client gives this one up.
		NewWebSocketConn: func(context.Context, azeventhubs.WebSocketConnParams) (net.Conn, error) { return client, nil },
	}
	return open(t, target), func(frames string) { _, _ = io.WriteString(near, frames) }
}

func detach(channel uint16, handle []byte, condition, text string) string {
	fields := "\xa3" + string(rune(len(condition))) + condition + "\xa1" + string(rune(len(text))) + text
	return frame(channel, detachFrame, "", string(handle), "\x41", "\x00\x53\x1d\xc0"+string(rune(len(fields)+1))+"\x02"+fields)
}

func TestAManagementNodeThatIsBusyCostsNoReaderItsLink(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	var inject func(string)
	b, inject := meddled(t, e, func(whole []byte, channel uint16, p performative) []byte {
		if p.code == attachFrame && bytes.Contains(whole, []byte("$management")) {
			otherRole := map[bool]string{true: "\x42", false: "\x41"}[isTrue(p.fields[2])]
			go inject(frame(channel, attachFrame, "", string(p.fields[0]), string(p.fields[1]), otherRole) +
				detach(channel, p.fields[1], "com.microsoft:server-busy", "Please wait."))
		} else if p.code != detachFrame {
			return whole
		}
		return nil
	}, nil)
	send(t, e, "0", 1)
	s := follow(t.Context(), b, fromStart("0", 1))
	s.want(t, 0)
	if _, err := b.Hub(t.Context()); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	send(t, e, "0", 1)
	s.want(t, 1)
}

func TestAReplyThatNeverComesFailsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	var lost atomic.Bool
	b, _ := meddled(t, e, nil, func(whole []byte, _ uint16, _ performative) []byte {
		if bytes.Contains(whole, []byte("partition_ids")) && !lost.Swap(true) {
			whole[bytes.Index(whole, []byte("\xa1\x24"))+2] = 'z' // it now names no request
		}
		return whole
	})
	if _, err := b.Hub(t.Context()); !errors.Is(err, ErrBusy) {
		t.Errorf("got %v", err)
	}
	c, err := b.connect(t.Context(), 0)
	testrig.Check(t, err)
	testrig.Until(t, "nothing is left that would time the connection out", func() bool { return c.awaited.Load() == 0 })
	_, err = b.Hub(t.Context())
	testrig.Check(t, err)
}

func TestALinkAttachesAfterTheHubHasDetachedTheIdleLinkForTokens(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	var idle atomic.Pointer[string]
	noticed := retry.NewSignal()
	b, inject := meddled(t, e, func(whole []byte, _ uint16, p performative) []byte {
		if p.code == detachFrame {
			noticed.Raise()
			return nil
		}
		return whole
	}, func(whole []byte, channel uint16, p performative) []byte {
		if p.code == attachFrame && bytes.Contains(whole, []byte("$cbs")) && isTrue(p.fields[2]) {
			idle.Store(new(detach(channel, p.fields[1], "amqp:link:detach-forced", "It was idle.")))
		}
		return whole
	})
	send(t, e, "0", 1)
	send(t, e, "1", 1)
	follow(t.Context(), b, fromStart("0", 1)).want(t, 0)
	inject(*idle.Load())
	testrig.Receive(t, "the client's answer", noticed)
	follow(t.Context(), b, fromStart("1", 1)).want(t, 0)
}

func TestAReplyThatQueuesBehindEventsIsWaitedFor(t *testing.T) {
	t.Parallel()
	e, proxy, b := proxied(t)
	_, err := b.Hub(t.Context())
	testrig.Check(t, err)
	const size = 900_000
	proxy.Limit(size / int64(requestTimeout.Seconds()+5))
	testrig.Check(t, e.Append("0", make([]byte, size)))
	s := follow(t.Context(), b, fromStart("0", 1))
	testrig.Until(t, "a part of the event has come, and shows that the network is busy", func() bool { return b.LongestWait() > 0 })
	_, err = b.Hub(t.Context())
	testrig.Check(t, err)
	s.want(t, 0)
}
