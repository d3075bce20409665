//go:build unix

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// The partitions of a group that Baton started, by the checkpoint that each is left with.
const (
	progressed = "0"
	neverUsed  = "1" // has had no event, so it has neither offset nor sequence number
	numberOnly = "2" // starts at event 3, which never reached Baton, so it has no offset
)

// stoppedGroup has the hub "Orders" and the group "$Default". Baton has started the group
// and stopped, and five more events have since come to each partition.
type stoppedGroup struct {
	*site
	// stoppedAt has the sequence numbers of Baton's last checkpoints.
	stoppedAt marks
}

func newStoppedGroup(t *testing.T, prepare ...func(*site)) stoppedGroup {
	t.Helper()
	s := emulatedSite(t, emulator.Options{Hub: "Orders", Partitions: 3})
	for _, change := range prepare {
		change(s)
	}
	s.sendTo(numberOnly, 5)
	s.emulator.DelayFirstDelivery(numberOnly, time.Hour)
	w := s.startWorker("baton", func(c *setup) {
		c.PartitionStarts = map[string]processor.StartPosition{numberOnly: processor.AtSequence(3)}
	})
	s.awaitCheckpoints(marks{neverUsed: -1, numberOnly: 2})
	s.catchUp(progressed)
	w.stop()
	testrig.Until(t, "Baton's links are gone", func() bool { return len(s.emulator.Links()) == 0 })
	for _, partition := range []string{neverUsed, numberOnly} {
		if offset := s.stored().checkpoints[partition].Metadata["offset"]; offset != "-1" {
			t.Fatalf("partition %s has the offset %q; want none", partition, offset)
		}
	}
	s.emulator.DelayFirstDelivery(numberOnly, 0)
	g := stoppedGroup{s, marks{progressed: 0, neverUsed: -1, numberOnly: 2}}
	s.send(5)
	return g
}

// inNamespaceWithCapitals renames the namespace. Connections still go to the emulator.
func inNamespaceWithCapitals(s *site) {
	s.hub.ConnectionString = strings.Replace(s.hub.ConnectionString, s.emulator.Namespace(), "Shop.test", 1)
	s.hub.ClientOptions = &azeventhubs.ConsumerClientOptions{CustomEndpoint: s.emulator.Namespace()}
}

// lowerCaseNames is the guide's change to the official processor's settings.
func (s *site) lowerCaseNames() {
	s.hub.ConnectionString = strings.Replace(s.hub.ConnectionString, "Shop.test", "shop.test", 1)
	s.hub.Name, s.hub.ConsumerGroup = strings.ToLower(s.hub.Name), "$default"
}

func TestHandingAGroupThatBatonStartedToTheOfficialGoProcessor(t *testing.T) {
	t.Parallel()
	baton := testrig.Baton(t)
	emulatorSlots.Hold(t)

	for name, keep := range map[string]func(hub *processor.Hub, typed processor.Hub){
		"namespace": func(hub *processor.Hub, typed processor.Hub) { hub.ConnectionString = typed.ConnectionString },
		"hub":       func(hub *processor.Hub, typed processor.Hub) { hub.Name = typed.Name },
		"group":     func(hub *processor.Hub, _ processor.Hub) { hub.ConsumerGroup = azeventhubs.DefaultConsumerGroup },
	} {
		t.Run("skips events if a capital is left in the "+name, func(t *testing.T) {
			t.Parallel()
			g := newStoppedGroup(t, inNamespaceWithCapitals)
			typed, sent := g.hub, g.ends()
			g.lowerCaseNames()
			keep(&g.hub, typed)
			g.startOfficialGo("official")
			g.awaitLinks()
			g.finish(nil)
			g.ledger.count(g.stoppedAt, sent).wantNoneDelivered(t)
		})
	}

	t.Run("skips nothing with names in lower case", func(t *testing.T) {
		t.Parallel()
		g := newStoppedGroup(t, inNamespaceWithCapitals)
		g.lowerCaseNames()
		g.startOfficialGo("official")
		g.finish(g.stoppedAt).wantEachOnce(t)
		g.ledger.count(nil, marks{progressed: g.stoppedAt[progressed]}).wantEachOnce(t)
		// With no offset it starts at the earliest event, so it delivers those before Baton's start.
		g.ledger.count(nil, marks{numberOnly: g.stoppedAt[numberOnly]}).wantEachOnce(t)
	})

	t.Run("can be rolling with names in lower case", func(t *testing.T) {
		t.Parallel()
		s := emulatedSite(t, emulator.Options{Hub: "Orders"})
		inNamespaceWithCapitals(s)
		w := s.startWorker("baton", besideOfficial)
		s.startTraffic()
		s.settle("baton")
		s.lowerCaseNames()
		s.startOfficialGo("official")
		s.settle("baton", "official")
		w.stop()
		s.settle("official")
		s.finish(nil).wantNoneLost(t)
	})

	t.Run("is exact after the guide's export and import", func(t *testing.T) {
		t.Parallel()
		g := newStoppedGroup(t)
		commands := blockUnder(t, migrationGuide, "Rollback", "sh")
		commands = strings.ReplaceAll(commands, "shop.servicebus.windows.net", g.emulator.Namespace())
		shell{t, t.TempDir(), g.environment()}.with("BATON="+baton).run("sh", "-ec", `baton() { "$BATON" "$@"; }`+"\n"+commands)

		g.startOfficialGo("official")
		g.finish(g.stoppedAt).wantEachOnce(t)
		g.ledger.count(nil, marks{progressed: g.stoppedAt[progressed]}).wantEachOnce(t)
		g.ledger.count(nil, marks{numberOnly: g.stoppedAt[numberOnly]}).wantNoneDelivered(t)

		if err := testrig.Receive(t, "Run to fail", g.startRun("again").ran); err == nil || !strings.Contains(err.Error(), "GroupPath") {
			t.Errorf("with state under both spellings Run returned %v; want an error that names GroupPath", err)
		}
	})
}
