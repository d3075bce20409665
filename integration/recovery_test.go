package integration

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestAMuteLinkIsReportedAndReopenedAndAnIdleOneIsNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 2})
	w := s.startWorker("a", func(c *setup) { c.Timings.Probe = time.Second })
	s.catchUp("0")
	s.awaitLinks()

	s.emulator.MuteLinks("0")
	s.sendTo("0", 5)
	s.catchUp("0")
	w.wantWarning("mute")
	w.awaitError("0", "silent")
	for _, entry := range w.warnings() {
		if entry.ContextMap()["partition"] == "1" {
			t.Errorf("the empty partition was flagged: %s", entry.Message)
		}
	}
	s.finish(nil).wantEachOnce(t)
}

func TestPollingWithTinyDeadlinesOutlivesDroppedConnections(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 1})
	client := s.startRun("a").next()
	var next int64
	for range 10 {
		s.sendTo("0", 20)
		s.emulator.DropConnections()
		s.sendTo("0", 20)
		for waiting := patient(t); next <= s.log.LastSequence("0"); {
			ctx, cancel := context.WithTimeout(waiting, 500*time.Microsecond)
			events, err := client.ReceiveEvents(ctx, 7)
			cancel()
			if waiting.Err() != nil || err != nil && !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("waiting for event %d: %v", next, err)
			}
			for _, event := range events {
				if event.SequenceNumber != next {
					t.Fatalf("got event %d; want %d", event.SequenceNumber, next)
				}
				next++
			}
		}
	}
}

func TestAReconnectBeforeTheFirstEventDoesNotStartAtLatestAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 2})
	s.sendTo("0", 5) // partition 1 stays empty
	old := s.ends()
	s.startWorker("a", fromLatest)
	for _, link := range s.awaitLinks() {
		if strings.Contains(link.Filter, "@latest") {
			t.Errorf("partition %s attached at %q", link.Partition, link.Filter)
		}
	}

	s.emulator.RefuseConnections(true)
	s.send(3)
	s.emulator.RefuseConnections(false)
	s.finish(old).wantEachOnce(t)
	if first := s.ledger.delivered("0")[0]; first != 5 {
		t.Errorf("delivery began at event %d; want 5", first)
	}
}

func TestAnInstanceCutFromTheBrokerStepsAsideAndReturns(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*testrig.Proxy){"refused": (*testrig.Proxy).Refuse, "silent": (*testrig.Proxy).Silence} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{})
			proxy := testrig.StartProxy(t, s.emulator.Namespace())
			s.startTraffic()
			s.startWorker("a", shortLease)
			b := s.startWorker("b", shortLease, through(proxy))
			s.settle("a", "b")

			cut(proxy)
			s.settle("a")
			if status := b.Status(); !status.Impaired || status.LastError == nil {
				t.Errorf("the instance that is cut off says %+v", status)
			}
			proxy.Refuse() // ends a handshake that is waiting in silence
			proxy.Restore()
			s.settle("a", "b")
			s.finish(nil).wantEachOnce(t)
		})
	}
}

func TestNothingMovesWhileTheBrokerIsDownForAll(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.startTraffic()
	a, b := s.startWorker("a", shortLease), s.startWorker("b", shortLease)
	before, _ := s.settle("a", "b")

	s.emulator.RefuseConnections(true)
	testrig.Until(t, "both say that they are impaired", func() bool {
		members := s.stored().members
		return members[a.OwnerID()].Metadata["state"] == "impaired" && members[b.OwnerID()].Metadata["state"] == "impaired"
	})
	s.emulator.RefuseConnections(false)
	testrig.Until(t, "both have recovered", func() bool { return !a.Status().Impaired && !b.Status().Impaired })
	s.catchUp()
	s.wantNoMoveSince(before)
	s.finish(nil).wantEachOnce(t)
}
