package integration

import (
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func TestAnEpochDecidesOneLinkOfASharedConnection(t *testing.T) {
	t.Parallel()
	const epoch = int64(1) << 40 // beyond 32 bits, like a real epoch
	for _, c := range []struct {
		name          string
		epoch         int64
		winner, loser string
	}{
		{"a higher epoch takes the link", epoch + 1, "newcomer", "incumbent"},
		{"an equal epoch takes the link", epoch, "newcomer", "incumbent"},
		{"a lower epoch is refused", epoch - 1, "incumbent", "newcomer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, emulator.Options{})
			target, err := broker.Target(s.hub).Resolve()
			testrig.Check(t, err)
			connection := broker.New(target)
			defer connection.Close()

			type end struct {
				reader string
				err    error
			}
			ended := make(chan end, 5)
			attach := func(reader, partition string, epoch, after int64) {
				link := broker.Link{Partition: partition, Sequence: after, OwnerLevel: epoch}
				ended <- end{reader, connection.Stream(t.Context(), link, func(events []broker.Message) (int64, bool) {
					for _, event := range events {
						s.ledger.record(reader, partition, event.SequenceNumber)
					}
					return 0, true
				})}
			}
			go attach("incumbent", "0", epoch, -1)
			for _, partition := range s.partitions()[1:] {
				go attach("bystander", partition, epoch, -1)
			}
			s.catchUp()
			before := s.awaitLinks()

			go attach("newcomer", "0", c.epoch, 0)
			if got := testrig.Receive(t, "a link to end", ended); got.reader != c.loser || !errors.Is(got.err, broker.ErrStolen) {
				t.Fatalf("the %s ended with %v; want the %s with ErrStolen", got.reader, got.err, c.loser)
			}
			ends := s.catchUp()
			s.ledger.count(nil, ends).wantEachOnce(t)
			if readers := s.ledger.readersOf("0", ends["0"]); readers[0] != c.winner || len(ended) > 0 {
				t.Errorf("%q read on, and %d more links ended", readers, len(ended))
			}
			for i, link := range s.awaitLinks() {
				if link.Partition != "0" && link.Connection != before[i].Connection {
					t.Errorf("partition %s moved from connection %d to %d", link.Partition, before[i].Connection, link.Connection)
				}
			}
		})
	}
}

func TestLinksAttachAtClaimWithAnEpochThatRisesEachTenure(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	w := s.startRun("a")
	links := s.awaitLinks() // before the application has asked for anything
	clients := w.clients(4)
	for _, link := range links {
		if want := clients[link.Partition].Epoch(); *link.Epoch != want {
			t.Errorf("got the link %+v at level %d; want level %d", link, *link.Epoch, want)
		}
	}

	testrig.Check(t, clients["0"].Close(t.Context()))
	second := w.next()
	s.sendTo("0", 1)
	receive(t, second, 0)
	if level := *s.awaitLinks()[0].Epoch; level != second.Epoch() || level <= clients["0"].Epoch() {
		t.Errorf("after epoch %d came epoch %d, at level %d", clients["0"].Epoch(), second.Epoch(), level)
	}
}

func TestPrefetchedEventsStayUndeliveredOnceATenureIsOver(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 2})
	s.send(250)
	w := s.startRun("a")
	clients := w.clients(2)
	for id, client := range clients {
		receive(t, client, 0)
		w.awaitPartition(id, "aware of its backlog", func(p processor.PartitionStatus) bool { return p.Lag == 250 })
	}

	testrig.Check(t, clients["0"].Close(t.Context()))
	_ = wantEnded(t, clients["0"], partitionclient.ErrClosed)

	// A successor claims partition 1 and takes its link.
	epoch := clients["1"].Epoch() + 1
	s.put(s.lowerPath()+"/ownership/1", map[string]string{"ownerid": "successor", "epoch": strconv.FormatInt(epoch, 10)})
	_, _, _ = s.intrude("1", epoch, 0) // refused if the worker has claimed it back by then
	testrig.Receive(t, "the tenure to end", clients["1"].Context().Done())
	_ = wantEnded(t, clients["1"], partitionclient.ErrOwnershipLost)
}

func TestAnOutsideReaderWithAHigherEpochStopsOnePartitionUntilItLeaves(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	w := s.startWorker("a")
	before, _ := s.settle("a")
	shared := s.awaitLinks()[1].Connection

	_, leave, err := s.intrude("0", math.MaxInt64, 0)
	testrig.Check(t, err)
	s.sendTo("0", 5)
	w.awaitError("0", "other reader")
	w.awaitPartition("0", "unhealthy", func(p processor.PartitionStatus) bool { return !p.Healthy })
	w.wantWarning("outside reader")
	s.catchUp("1", "2", "3")
	if got := s.ledger.delivered("0"); len(got) != 1 {
		t.Errorf("the held partition delivered %v", got)
	}

	leave()
	s.catchUp()
	w.awaitPartition("0", "healthy", func(p processor.PartitionStatus) bool { return p.Healthy })
	if now := s.awaitLinks()[1].Connection; now != shared {
		t.Errorf("the other links moved from connection %d to %d", shared, now)
	}
	s.wantNoMoveSince(before)
	s.finish(nil).wantEachOnce(t)
}

func TestOfTwoFleetsWithDifferentContainersOneBacksOffAndSaysWhy(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	first := s.startWorker("first")
	s.settle("first")
	// An epoch is at least the store's time, which has whole seconds.
	epoch := first.Status().Partitions[0].Epoch
	testrig.Until(t, "a later epoch is higher", func() bool { return time.Now().Truncate(time.Second).UnixMilli() > epoch })

	other := blobStore(t, testrig.CreateContainer(t, testrig.ContainerClient(t, s.storage, "other")))
	second := s.startRun("second", func(c *setup) { c.store, c.DisplaceReaders = other, true })
	client := second.next()
	receive(t, client, 0)
	first.awaitError("0", "another checkpoint container")

	// Each attempt of the loser reads the ownership once.
	began, reads := time.Now(), s.emulator.StoreStats().Calls[emulator.StoreGetProperties]
	attempts := func() int64 { return s.emulator.StoreStats().Calls[emulator.StoreGetProperties] - reads }
	testrig.Until(t, "the loser has tried again and again", func() bool { return attempts() >= 12 })
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("%d attempts in %s show no backoff", attempts(), took)
	}
	s.sendTo("0", 1)
	client.MarkProcessed(receive(t, client, 1))

	testrig.Check(t, second.Close(t.Context()))
	s.finish(nil).wantEachOnce(t)
}
