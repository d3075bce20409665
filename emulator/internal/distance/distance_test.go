package distance

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// The tests run in virtual time, where only the line's delays move the clock.
const roundTrip = 100 * time.Millisecond

// oneSocket is a listener with one connection waiting.
type oneSocket struct {
	net.Listener
	socket net.Conn
}

func (l oneSocket) Accept() (net.Conn, error) { return l.socket, nil }
func (l oneSocket) Close() error              { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) (client, server net.Conn, l net.Listener) {
	t.Helper()
	client, socket := net.Pipe()
	l = Listen(oneSocket{socket: socket}, roundTrip)
	t.Cleanup(func() { check(t, l.Close()) })
	server, err := l.Accept()
	check(t, err)
	return client, server, l
}

// pass sends the packets one by one, checks what arrives, and returns how long that took.
func pass(t *testing.T, from, to net.Conn, packets ...[]byte) time.Duration {
	t.Helper()
	start := time.Now()
	for _, p := range packets {
		_, err := from.Write(p)
		check(t, err)
	}
	want := bytes.Join(packets, nil)
	got := make([]byte, len(want))
	_, err := io.ReadFull(to, got)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatal("the bytes changed on the way")
	}
	return time.Since(start)
}

func TestEachWayTakesHalfAfterTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server, _ := connect(t)
		hello := []byte("hello")
		got := [3]time.Duration{pass(t, client, server, hello), pass(t, server, client, hello), pass(t, client, server, hello)}
		if want := [3]time.Duration{roundTrip * 3 / 2, roundTrip / 2, roundTrip / 2}; got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestManyPacketsTravelTogetherAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server, _ := connect(t)
		pass(t, client, server, []byte("hello"))
		packets := [][]byte{make([]byte, 8<<20)}
		for i := range uint32(20_000) {
			packets = append(packets, binary.BigEndian.AppendUint32(nil, i))
		}
		if took := pass(t, server, client, packets...); took != roundTrip/2 {
			t.Fatalf("took %v, want %v", took, roundTrip/2)
		}
	})
}

func TestAHangUpFollowsTheLastBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server, _ := connect(t)
		_, err := server.Write([]byte("goodbye"))
		check(t, errors.Join(err, server.Close()))
		got, err := io.ReadAll(client)
		if err != nil || string(got) != "goodbye" {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestASenderWaitsForAReceiverThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, server, l := connect(t)
		check(t, server.SetDeadline(time.Now().Add(time.Minute)))
		if n, err := server.Write(make([]byte, maxInFlight+1<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("wrote %d bytes, with error %v", n, err)
		}
		check(t, l.Close())
		if _, err := server.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("after the listener closed, a read gave %v", err)
		}
	})
}
