package broker

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestEachEventComesAsSoonAsItIsSent(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	s := follow(t.Context(), b, fromStart("0", 1))
	for sequence := range int64(3) {
		send(t, e, "0", 1)
		s.want(t, sequence)
	}
}

func TestALinkKeepsToItsCreditAndBringsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	for _, allowed := range []int{1, 40, 10_000} {
		e, b := emulated(t)
		link, mostLeft := fromStart("0", 1), 0
		link.Credit = func(left int) int {
			mostLeft = max(mostLeft, left)
			return allowed
		}
		if most := max(readBacklog(t, e, b, link), mostLeft); most < min(2, allowed) || most > allowed {
			t.Errorf("the link had a credit of up to %d, where %d was allowed", most, allowed)
		}
	}
}

// readBacklog fails unless a new backlog comes whole and in order, and returns the largest batch.
func readBacklog(t *testing.T, e *emulator.Emulator, b *Client, link Link) (largest int) {
	t.Helper()
	const backlog = 1000
	send(t, e, "0", backlog)
	var next int64
	err := b.Stream(t.Context(), link, func(events []Message) (int64, bool) {
		for _, event := range events {
			if event.SequenceNumber == next {
				next++
			}
		}
		largest = max(largest, len(events))
		return backlog - next, events[len(events)-1].SequenceNumber < backlog-1
	})
	if next != backlog {
		t.Errorf("%d events came in order, and then %v", next, err)
	}
	return largest
}

func TestALinkStartsAfterItsOffsetSequenceOrTime(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	send(t, e, "0", 2)
	second := follow(t.Context(), b, fromStart("0", 1)).want(t, 0, 1)
	testrig.Until(t, "the clock has moved on", func() bool { return time.Since(*second.EnqueuedTime) > 2*time.Millisecond })
	send(t, e, "0", 1)
	third := follow(t.Context(), b, fromStart("0", 2)).want(t, 0, 1, 2)

	for i, link := range []Link{{Offset: second.Offset, Sequence: 0}, {Sequence: 1}, {Sequence: -1, Time: *third.EnqueuedTime}} {
		link.Partition, link.OwnerLevel = "0", int64(3+2*i)
		follow(t.Context(), b, link).want(t, 2)
		if link.Replay, link.OwnerLevel = true, link.OwnerLevel+1; link.Time.IsZero() {
			follow(t.Context(), b, link).want(t, 1, 2)
		}
	}
}

func TestContextsThatEndDuringAnAttachSpareTheSharedConnection(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	bystander := follow(t.Context(), b, fromStart("0", 1))
	send(t, e, "0", 1)
	bystander.want(t, 0)
	connection := e.Links()[0].Connection

	for i := range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
		if err := follow(ctx, b, fromStart("1", int64(i))).end(t); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v; want the context's error", err)
		}
		_, _ = b.Hub(ctx)
		cancel()
	}
	testrig.Until(t, "the abandoned links are gone", func() bool {
		if len(bystander.ended) > 0 {
			t.Fatalf("the other link ended: %v", bystander.end(t))
		}
		return len(e.Links()) == 1
	})
	send(t, e, "0", 1)
	bystander.want(t, 1)
	if now := e.Links()[0].Connection; now != connection {
		t.Errorf("connection %d was replaced by %d", connection, now)
	}
}

func TestStoppingLinksInMidReceiveNeverRacesWithTheirClose(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	var partitions sync.WaitGroup
	for p := range 4 {
		partition := strconv.Itoa(p)
		send(t, e, partition, 50)
		partitions.Go(func() {
			for level := range int64(50) {
				ctx, cancel := context.WithCancel(t.Context())
				err := b.Stream(ctx, fromStart(partition, level), func([]Message) (int64, bool) {
					go cancel()
					return 100, true
				})
				if cancel(); !errors.Is(err, context.Canceled) {
					t.Errorf("got %v; want the context's error", err)
				}
			}
		})
	}
	partitions.Wait()
	testrig.Until(t, "every link is detached", func() bool { return len(e.Links()) == 0 })
}

func TestAStolenLinkEndsAndDoesNotTakeThePartitionBack(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	send(t, e, "0", 1)
	loser := follow(t.Context(), b, fromStart("0", 1))
	loser.want(t, 0)
	winner := follow(t.Context(), open(t, targetOf(e)), fromStart("0", 2))
	if err := loser.end(t); !errors.Is(err, ErrStolen) {
		t.Errorf("got %v; want ErrStolen", err)
	}
	send(t, e, "0", 1)
	winner.want(t, 0, 1)
	if links := e.Links(); len(links) != 1 || *links[0].Epoch != 2 || len(loser.events) > 0 {
		t.Errorf("the links are %+v, and the loser got %d more events", links, len(loser.events))
	}
}

func TestRefusalsAreToldApart(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		arrange func(*emulator.Emulator, *Target, *Link)
		want    error
	}{
		{"lower epoch", func(_ *emulator.Emulator, _ *Target, l *Link) { l.OwnerLevel = 4 }, ErrStolen},
		{"sequence number beyond the end", func(_ *emulator.Emulator, _ *Target, l *Link) { l.Sequence = 99 }, ErrPosition},
		{"offset beyond the end", func(_ *emulator.Emulator, _ *Target, l *Link) { l.Offset = "999999" }, ErrPosition},
		{"numeric offset", func(e *emulator.Emulator, _ *Target, l *Link) { e.SetGeoReplicated(true); l.Offset = "0" }, ErrOffsetRetired},
		{"missing hub", func(_ *emulator.Emulator, t *Target, _ *Link) { t.Name = "absent" }, ErrNotFound},
		{"missing group", func(_ *emulator.Emulator, t *Target, _ *Link) { t.ConsumerGroup = "absent" }, ErrNotFound},
		{"a key that may only send", func(e *emulator.Emulator, t *Target, _ *Link) { t.ConnectionString = e.SendConnectionString() }, ErrUnauthorized},
		{"wrong key", func(_ *emulator.Emulator, t *Target, _ *Link) { t.ConnectionString += ";SharedAccessKey=wrong" }, ErrUnauthorized},
	} {
		t.Run(c.name, func(t *testing.T) {
			e, b := emulated(t)
			send(t, e, "0", 1)
			follow(t.Context(), b, fromStart("0", 5)).want(t, 0)
			target, link := targetOf(e), fromStart("0", 6)
			c.arrange(e, &target, &link)
			if err := follow(t.Context(), open(t, target), link).end(t); !errors.Is(err, c.want) {
				t.Errorf("got %v; want %v", err, c.want)
			}
		})
	}
}

func TestAnEventOfManyFramesComesWhole(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	large := bytes.Repeat([]byte("0123456789"), 90_000)
	testrig.Check(t, e.Append("0", large, []byte("small"), large))
	s := follow(t.Context(), b, fromStart("0", 1))
	for sequence, want := range [][]byte{large, []byte("small"), large} {
		if got := s.want(t, int64(sequence)).Body; !bytes.Equal(got, want) {
			t.Errorf("event %d has %d bytes; want %d", sequence, len(got), len(want))
		}
	}
}

func TestASessionThatTheHubHasLostIsNoMissingHub(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	e.RefuseLinks("", "amqp:not-found", "The session channel '3' cannot be found. TrackingId:1404ab")
	if err := follow(t.Context(), b, fromStart("0", 1)).end(t); err == nil || IsSetup(err) {
		t.Errorf("got %v; want an error that blames no setting", err)
	}
}

func TestLinksShareOneConnectionUntilItHasNoChannelLeft(t *testing.T) {
	t.Parallel()
	for channelMax, want := range map[uint16]int{0: 1, 12: 4} {
		e := emulator.StartForTest(t, &emulator.Options{Partitions: 32, ChannelMax: channelMax})
		proxy := testrig.StartProxy(t, e.Namespace())
		target := targetOf(e)
		target.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: proxy.Address()}
		b := open(t, target)
		ctx, stop := context.WithCancel(t.Context())
		var streams []stream
		for p := range 32 {
			send(t, e, strconv.Itoa(p), 1)
			streams = append(streams, follow(ctx, b, fromStart(strconv.Itoa(p), 1)))
		}
		_, err := b.Hub(ctx)
		testrig.Check(t, err)
		for _, s := range streams {
			s.want(t, 0)
		}
		if proxy.Accepted() != int64(want) {
			t.Errorf("with a channel-max of %d: %d connections; want %d", channelMax, proxy.Accepted(), want)
		}
		stop()
		testrig.Until(t, "the further connections are closed", func() bool { return proxy.Open() == 1 })
	}
}
