package broker

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestAnEventIsNotHeldBackToFillACount(t *testing.T) {
	t.Parallel()
	for name, following := range map[string]int64{"none is known to follow": 0, "those counted on never come": 50} {
		t.Run(name, func(t *testing.T) {
			e, b := emulated(t)
			s := follow(t.Context(), b, fromStart("0", 1), following)
			for sequence := range int64(3) {
				send(t, e, "0", 1)
				s.want(t, sequence)
			}
		})
	}
}

func TestAKnownBacklogComesInBulkAndInOrder(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	if largest := readBacklog(t, e, b, fromStart("0", 1)); largest < 2 || largest > bulkSize {
		t.Errorf("at most %d events came at a time", largest)
	}
}

// readBacklog fails unless a new backlog comes whole and in order, and returns the largest batch.
func readBacklog(t *testing.T, e *emulator.Emulator, b *SDK, link Link) (largest int) {
	t.Helper()
	const backlog = 1000
	send(t, e, "0", backlog)
	var next int64
	err := b.Stream(t.Context(), link, func(events []*Event) (int64, bool) {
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
	second := follow(t.Context(), b, fromStart("0", 1), 0).want(t, 0, 1)
	testrig.Until(t, "the clock has moved on", func() bool { return time.Since(*second.EnqueuedTime) > 2*time.Millisecond })
	send(t, e, "0", 1)
	third := follow(t.Context(), b, fromStart("0", 2), 0).want(t, 0, 1, 2)

	for i, link := range []Link{{Offset: second.Offset, Sequence: 0}, {Sequence: 1}, {Sequence: -1, Time: *third.EnqueuedTime}} {
		link.Partition, link.Prefetch, link.OwnerLevel = "0", 10, int64(3+i)
		follow(t.Context(), b, link, 0).want(t, 2)
	}
}

func TestContextsThatEndDuringAnAttachSpareTheSharedConnection(t *testing.T) {
	t.Parallel()
	e, b := emulated(t)
	bystander := follow(t.Context(), b, fromStart("0", 1), 0)
	send(t, e, "0", 1)
	bystander.want(t, 0)
	connection := e.Links()[0].Connection

	for i := range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
		if err := follow(ctx, b, fromStart("1", int64(i)), 0).end(t); !errors.Is(err, context.DeadlineExceeded) {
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

// The SDK can panic when a partition client is closed during a receive. The race
// detector sees the same fault far more often than it panics.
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
				err := b.Stream(ctx, fromStart(partition, level), func([]*Event) (int64, bool) {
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
	loser := follow(t.Context(), b, fromStart("0", 1), 0)
	loser.want(t, 0)
	winner := follow(t.Context(), open(t, targetOf(e)), fromStart("0", 2), 0)
	if err := loser.end(t); !errors.Is(err, ErrStolen) {
		t.Errorf("got %v; want ErrStolen", err)
	}
	send(t, e, "0", 1)
	winner.want(t, 0, 1)
	if links := e.Links(); len(links) != 1 || *links[0].Epoch != 2 || len(loser.events) > 0 {
		t.Errorf("the links are %+v, and the loser got %d more events", links, len(loser.events))
	}
}

func TestRefusalsThatTheSDKCallsALostConnectionAreToldApart(t *testing.T) {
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
		{"wrong key", func(_ *emulator.Emulator, t *Target, _ *Link) { t.ConnectionString += ";SharedAccessKey=wrong" }, ErrUnauthorized},
	} {
		t.Run(c.name, func(t *testing.T) {
			e, b := emulated(t)
			send(t, e, "0", 1)
			follow(t.Context(), b, fromStart("0", 5), 0).want(t, 0)
			target, link := targetOf(e), fromStart("0", 6)
			c.arrange(e, &target, &link)
			if err := follow(t.Context(), open(t, target), link, 0).end(t); !errors.Is(err, c.want) {
				t.Errorf("got %v; want %v", err, c.want)
			}
		})
	}
}
