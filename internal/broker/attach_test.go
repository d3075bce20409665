package broker

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// opening returns a link that reports each change of whether it is open.
func opening(partition string) (Link, chan bool) {
	link, changes := fromStart(partition, 1), make(chan bool, 100)
	link.Open = func(open bool) { changes <- open }
	return link, changes
}

const sdkChanged = "; if azeventhubs or go-amqp has changed, watchedContext must learn its signs"

func TestTheEndOfAnAttachIsNoticedOnAnIdlePartition(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{BrokerRoundTrip: 10 * time.Millisecond})
	b := open(t, targetOf(e))
	b.silence = time.Hour
	link, changes := opening("0")
	follow(t.Context(), b, link, 0)
	for range 2 {
		if open := testrig.Receive(t, "the SDK to call Done from Receiver.Receive"+sdkChanged, changes); !open || len(e.Links()) != 1 {
			t.Fatalf("the link says open is %t, and the hub has links %+v", open, e.Links())
		}
		e.DetachLinks("0")
		if testrig.Receive(t, "the SDK to call Deadline as it attaches again"+sdkChanged, changes) {
			t.Fatal("the detach was not noticed")
		}
	}
}

func TestTheSDKGivesItsSignInEachAttachAndNeverWhileItOnlyReceives(t *testing.T) {
	t.Parallel()
	for _, following := range []int64{0, 3} {
		e, b := emulated(t)
		_, err := b.Hub(t.Context()) // so that no dial asks for the deadline
		testrig.Check(t, err)
		link, attaches := fromStart("0", 1), make(chan bool, 100)
		link.Attached = func(again bool) error {
			attaches <- again
			return nil
		}
		s := follow(t.Context(), b, link, following)
		send(t, e, "0", 4)
		s.want(t, 0, 1, 2, 3)
		if len(attaches) != 1 || <-attaches || b.signless.Load() {
			t.Fatal("the SDK did not call Deadline in its first attach, or did while it received" + sdkChanged)
		}
		e.DetachLinks("0")
		send(t, e, "0", 3)
		s.want(t, 4, 5, 6)
		if len(attaches) != 1 || !<-attaches {
			t.Fatal("the SDK did not call Deadline in just the call that attached again" + sdkChanged)
		}
	}
}

func TestACrowdOfLinksIsSpreadOverAFewConnectionsThatCloseWhenUnused(t *testing.T) {
	t.Parallel()
	const partitions = 3 * maxConnections
	e := emulator.StartForTest(t, &emulator.Options{Partitions: partitions, BrokerRoundTrip: 20 * time.Millisecond})
	b := open(t, targetOf(e))
	b.linger = time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	for partition := range partitions {
		follow(ctx, b, fromStart(strconv.Itoa(partition), 1), 0)
	}
	testrig.Until(t, "all are attached", func() bool { return len(e.Links()) == partitions })
	connections, names := map[int64]bool{}, map[string]bool{}
	for _, link := range e.Links() {
		connections[link.Connection], names[link.Name] = true, true
	}
	if len(connections) < 2 || len(connections) > maxConnections || len(names) != 1 {
		t.Errorf("the links use %d connections and %d names", len(connections), len(names))
	}
	cancel()
	testrig.Until(t, "only the main connection is open", func() bool { return len(b.arrivals()) == 1 })
}

func TestAnAttachOnADeadConnectionReplacesIt(t *testing.T) {
	t.Parallel()
	e, proxy, b := proxied(t)
	send(t, e, "0", 1)
	_, err := b.Hub(t.Context())
	testrig.Check(t, err)

	proxy.Silence()
	proxy.Restore()
	b.silence, b.timeout = 50*time.Millisecond, 50*time.Millisecond
	link, changes := opening("0")
	if err := follow(t.Context(), b, link, 0).end(t); !errors.Is(err, errClosed) || len(changes) > 0 {
		t.Fatalf("the link ended with %v, after opening %d times", err, len(changes))
	}
	b.silence, b.timeout = testrig.Patience, testrig.Patience
	follow(t.Context(), b, link, 0).want(t, 0)
}

func TestAReplayStartsAtThePosition(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	send(t, e, "0", 3)
	second := follow(t.Context(), b, fromStart("0", 1), 0).want(t, 0, 1)
	for i, link := range []Link{{Offset: second.Offset}, {Sequence: 1}} {
		link.Partition, link.Prefetch, link.OwnerLevel, link.Replay = "0", 10, int64(2+i), true
		follow(t.Context(), b, link, 0).want(t, 1, 2)
	}
}

func TestAnEventThatTheApplicationChangesIsNoSignOfAnAttach(t *testing.T) {
	attaches := 0
	r := &receiver{broker: &SDK{}, link: Link{Attached: func(bool) error { attaches++; return nil }}}
	r.signalled.Store(true)
	for range 3 {
		event := &Event{SystemProperties: map[string]any{segmentKey: int32(-1)}}
		if err := r.vet([]*Event{event}); err != nil {
			t.Fatal(err)
		}
		clear(event.SystemProperties)
	}
	if attaches != 1 {
		t.Errorf("got %d attaches, want the first alone", attaches)
	}
}
