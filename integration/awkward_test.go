package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func quickProbes(c *setup) { c.Timings.Probe = time.Second }

func (w *worker) wantNoWarnings() {
	w.t.Helper()
	for _, entry := range w.warnings() {
		w.t.Errorf("a false warning: %s %v", entry.Message, entry.ContextMap())
	}
}

func TestEveryPartitionOfADistantHubIsReadAgainAfterADroppedConnection(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 32, BrokerRoundTrip: 150 * time.Millisecond})
	s.startTraffic()
	w := s.startWorker("a")
	s.catchUp()
	w.wantNoWarnings()
	s.emulator.DropConnections()
	s.catchUp()
	s.emulator.DetachLinks("")
	s.finish(nil).wantEachOnce(t)
	if log := w.logText(); strings.Contains(log, "outside reader") || strings.Contains(log, "mute") {
		t.Error("the log blames an outside reader or a mute link")
	}
}

func TestALinkThatIsSlowerThanTheFirstPatienceDelivers(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	s.emulator.DelayFirstDelivery("", 3*time.Second)
	s.send(5)
	s.startWorker("a", quickProbes)
	s.finish(nil).wantEachOnce(t)
}

func TestCommitMarkersAreNeitherLagNorTrouble(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	transaction := func() {
		s.send(3)
		testrig.Check(t, s.emulator.AppendMarker("0"))
	}
	transaction()
	transaction()
	w := s.startWorker("a", func(c *setup) { c.Timings.Probe = 3 * time.Second })
	for range 2 {
		last := s.log.LastSequence("0") - 1
		w.awaitPartition("0", "saved", func(p processor.PartitionStatus) bool { return p.Checkpoint.SequenceNumber == last })
		testrig.Until(t, "the link has been checked", func() bool {
			links := s.emulator.Links()
			return len(links) == 1 && strings.Contains(links[0].Filter, ">=")
		})
		w.awaitPartition("0", "caught up", func(p processor.PartitionStatus) bool { return p.Healthy && p.Lag == 0 })
		transaction()
	}
	s.catchUp()
	if got := len(s.ledger.delivered("0")); got != 13 {
		t.Errorf("%d events were delivered; want 13", got)
	}
	w.wantNoWarnings()
}

func TestAGarbledOffsetFallsBackToTheSequenceNumber(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	s.send(10)
	s.put(s.lowerPath()+"/checkpoint/0", map[string]string{"offset": "12ab", "sequencenumber": "4"})
	w := s.startRun("a")
	receive(t, w.next(), 5)
	w.wantWarning("by sequence number")
}

func TestAForcedFailoverDropsNoNewEventAndTheHubMayStopReplicating(t *testing.T) {
	t.Parallel()
	for name, fresh := range map[string]int64{"the log stays shorter": 5, "the log grows past the position": 50} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{Partitions: 1, BrokerRoundTrip: 10 * time.Millisecond})
			s.emulator.SetGeoReplicated(true)
			s.send(100)
			w := s.startRun("a")
			read := func(client *partitionclient.Client, from, before int64) {
				for sequence := from; sequence < before; sequence++ {
					client.MarkProcessed(receive(t, client, sequence))
				}
			}
			client := w.next()
			read(client, 0, 100)

			testrig.Check(t, s.emulator.ForceFailover(map[string]int64{"0": 60}))
			s.send(int(fresh))
			_ = wantEnded(t, client, partitionclient.ErrClosed)
			client = w.next()
			read(client, 60, 60+fresh)
			w.wantWarning("geo failover")
			s.awaitCheckpoints(s.ends())

			s.emulator.SetGeoReplicated(false)
			s.send(1)
			read(client, 60+fresh, 61+fresh)
			testrig.Check(t, w.Close(t.Context()))
			s.send(1)
			receive(t, s.startRun("b").next(), 61+fresh)
		})
	}
}

// No event beyond the old end shows the cut.
func TestAFailoverThatRefillsTheLogToItsOldEndIsNoticed(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1, BrokerRoundTrip: 40 * time.Millisecond})
	s.emulator.SetGeoReplicated(true)
	s.send(2)
	w := s.startRun("a", quickProbes)
	client := w.next()
	receive(t, client, 0)
	client.MarkProcessed(receive(t, client, 1))
	testrig.Check(t, s.emulator.ForceFailover(map[string]int64{"0": 1}))
	s.send(1)
	_ = wantEnded(t, client, partitionclient.ErrClosed)
	receive(t, w.next(), 1)
}
