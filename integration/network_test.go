package integration

import (
	"net/http"
	"slices"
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
	testrig.Baton(t)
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
	// A link is otherwise suspect after 2 s, or after 8 s if it has brought nothing.
	for name, c := range map[string]struct {
		partitions, events int
		inTheNetwork       bool
	}{
		"backlogs at the hub":          {partitions: 12, events: 3},
		"single events at the hub":     {partitions: 28, events: 1},
		"single events in the network": {partitions: 28, events: 1, inTheNetwork: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const limit, size = 200_000, 100_000
			options := emulator.Options{Partitions: c.partitions, Bandwidth: limit}
			if c.inTheNetwork {
				options.Bandwidth = 0
			}
			s := newSite(t, options)
			if c.inTheNetwork {
				proxy := testrig.StartProxy(t, s.emulator.Namespace())
				proxy.Limit(limit)
				s.hub.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: proxy.Address()}
			}
			for _, partition := range s.partitions() {
				testrig.Check(t, s.emulator.Append(partition, slices.Repeat([][]byte{make([]byte, size)}, c.events)...))
			}
			s.startWorker("a", func(c *setup) { c.Timings.Probe, c.DisplaceReaders = 4*time.Second, true })
			s.ledger.count(nil, s.catchUp()).wantEachOnce(t)
			for _, link := range s.awaitLinks() {
				if !strings.HasSuffix(link.Filter, "> '-1'") {
					t.Errorf("partition %s was attached again, at %s", link.Partition, link.Filter)
				}
			}
			if calls := s.emulator.TokenCalls(); calls > int64(c.partitions)+1 {
				t.Errorf("%d links were authorised", calls)
			}
		})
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

func TestAnIdleLinkThatTheHubDetachesIsReplacedWithNoWarning(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	w := s.startWorker("a")
	s.catchUp()
	time.Sleep(2 * time.Second) // a link that is detached at once is in trouble, whatever the reason
	s.emulator.DetachLinksWith("", "amqp:link:detach-forced", "Idle link tracker, the link has been idle for 1800000ms.")
	s.send(1)
	s.finish(nil).wantEachOnce(t)
	w.wantNoWarnings()
}
