package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

func TestAHubAndAStoreThatAreASecondAwayAreRead(t *testing.T) {
	t.Parallel()
	batonBinary(t)
	t.Run("by a worker", func(t *testing.T) {
		t.Parallel()
		s := emulatedSite(t, emulator.Options{BrokerRoundTrip: time.Second, StoreRoundTrip: time.Second})
		s.send(20)
		w := s.startWorker("a", func(c *setup) { c.Timings = processor.Timings{} })
		s.ledger.count(nil, s.catchUp()).wantEachOnce(t)
		w.wantNoWarnings()
	})
	t.Run("by consume", func(t *testing.T) {
		t.Parallel()
		s := emulatedSite(t, emulator.Options{BrokerRoundTrip: time.Second, StoreRoundTrip: time.Second})
		s.send(1)
		if output, err := s.baton("consume", "--max-events", "4", "--log-level", "warn"); err != nil || strings.Count(output, "\n") != 4 {
			t.Errorf("got %v and %s", err, output)
		}
	})
}

func TestLinksThatTakeTurnsBehindALimitAreNotTakenForMute(t *testing.T) {
	t.Parallel()
	// A round of the partitions takes 6 s, and a link is otherwise suspect after 2 s.
	s := newSite(t, emulator.Options{Partitions: 12, Bandwidth: 200_000})
	for _, partition := range s.partitions() {
		testrig.Check(t, s.emulator.Append(partition, make([]byte, 100_000), make([]byte, 100_000), make([]byte, 100_000)))
	}
	w := s.startWorker("a", func(c *setup) { c.Timings.Probe = 4 * time.Second })
	s.ledger.count(nil, s.catchUp()).wantEachOnce(t)
	w.wantNoWarnings()
	for _, link := range s.awaitLinks() {
		if !strings.HasSuffix(link.Filter, "> '-1'") {
			t.Errorf("partition %s was attached again, at %s", link.Partition, link.Filter)
		}
	}
}

func TestReadingGoesOnAfterConnectionsFallSilentOrASessionIsLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.emulator.RefuseLinks("", "amqp:not-found", "The session channel '2' cannot be found.")
	s.startTraffic()
	w := s.startWorker("a", func(c *setup) { c.DisplaceReaders = true })
	began := s.emulator.TokenCalls()
	testrig.Until(t, "each link has been refused more often than a missing hub is", func() bool { return s.emulator.TokenCalls() > began+40 || len(w.ran) > 0 })
	s.emulator.RefuseLinks("", "", "")
	s.catchUp()
	s.emulator.MuteConnections()
	s.catchUp()
	s.finish(nil).wantEachOnce(t)
}

func TestARenewalThatFailsDrawsAWarningAndStopsNothing(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{TLS: true})
	s := newSite(t, emulator.Options{})
	s.log, s.hub = e, processor.Hub{
		Namespace: e.Namespace(), Name: e.HubName(), Credential: testrig.NewCredential(goodToken, 20*time.Second),
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig()},
	}
	s.startTraffic()
	w := s.startWorker("a")
	s.catchUp()
	e.FailTokens(http.StatusInternalServerError)
	w.wantWarning("cannot renew a token")
	e.FailTokens(0)
	s.finish(nil).wantEachOnce(t)
}
