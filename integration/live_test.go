package integration

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/checkpointstore/storetest"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
)

// TestLive runs on the emulator, or with the live tag on Azure. Every scenario
// starts at the hub's end, in a container of its own. They share a consumer
// group, so they run in turn.
func TestLive(t *testing.T) {
	t.Parallel()
	for name, target := range liveTargets(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target.requireSettings(t)
			emulatorSlots.Hold(t)
			for _, scenario := range []struct {
				name string
				run  func(*testing.T, *site)
			}{
				{"ASecondRunResumesAfterTheCheckpoint", liveResume},
				{"AHandoffRepeatsAndLosesNothing", liveHandoff},
				{"ALowerEpochIsRefusedAndAHigherOneTakesTheLink", liveEpochs},
				{"ARetainedClientStopsAtShutdownAndAPeerNeedNotWait", liveShutdown},
				{"TokensAreRenewedUnderRunningLinks", liveRenewal},
			} {
				t.Run(scenario.name, func(t *testing.T) { scenario.run(t, target.newSite(t)) })
			}
			t.Run("TheStoreKeepsItsContract", func(t *testing.T) {
				storetest.Run(t, func(t *testing.T) checkpointstore.Store { return blobStore(t, target.newContainer(t)) })
			})
		})
	}
}

func liveResume(t *testing.T, s *site) {
	old := s.ends()
	first := s.startRun("first", fromLatest)
	clients := first.clients(len(old))
	s.send(3)
	saved := marks{}
	for partition, client := range clients {
		receive(t, client, old[partition]+1)
		saved[partition] = old[partition] + 2
		testrig.Check(t, client.UpdateCheckpoint(patient(t), receive(t, client, saved[partition])))
	}
	s.awaitCheckpoints(saved)
	testrig.Check(t, first.Close(patient(t)))

	for partition, client := range s.startRun("second", fromLatest).clients(len(old)) {
		receive(t, client, saved[partition]+1)
	}
}

func liveHandoff(t *testing.T, s *site) {
	old := s.ends()
	a := s.startWorker("a", fromLatest)
	s.settle("a")
	s.startTraffic()
	s.startWorker("b", fromLatest)
	s.settle("a", "b")
	a.stop()
	s.settle("b")
	counted := s.finish(old)
	counted.wantEachOnce(t)
	counted.wantMoves(t, len(old))
}

func liveEpochs(t *testing.T, s *site) {
	old := s.ends()
	w := s.startWorker("a", fromLatest)
	before, ends := s.settle("a")
	epoch := w.Status().Partitions[0].Epoch

	if _, _, err := s.intrude("0", epoch-1, ends["0"]); err == nil || !strings.Contains(err.Error(), "amqp:link:stolen") {
		t.Fatalf("a reader with a lower epoch got %v; want a refusal", err)
	}
	ends = s.catchUp()

	_, leave, err := s.intrude("0", epoch+1, ends["0"])
	testrig.Check(t, err)
	w.awaitError("0", "other reader")
	s.catchUp(s.partitions()[1:]...)
	leave()
	s.catchUp()
	s.wantNoMoveSince(before)
	s.finish(old).wantEachOnce(t)
}

func liveShutdown(t *testing.T, s *site) {
	// A Shutdown or a peer that waited for either would outlast the test's patience.
	endless := func(c *setup) { c.Timings.Lease, c.Timings.DrainTimeout = time.Hour, time.Hour }
	old := s.ends()
	first := s.startRun("first", fromLatest, endless)
	retained := first.clients(len(old))
	s.send(20)
	for partition, client := range retained {
		client.MarkProcessed(receive(t, client, old[partition]+1))
	}

	waiting := patient(t)
	testrig.Check(t, errors.Join(first.Shutdown(waiting), waiting.Err()))
	testrig.Check(t, testrig.Receive(t, "Run to return", first.ran))
	for _, client := range retained {
		_ = wantEnded(t, client, partitionclient.ErrShutdown)
	}
	s.wantReleased()

	for partition, client := range s.startRun("second", fromLatest, endless).clients(len(old)) {
		receive(t, client, old[partition]+2)
	}
}

// hurried is a credential whose tokens claim to expire within seconds.
type hurried struct {
	azcore.TokenCredential
	calls atomic.Int32
}

func (h *hurried) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	h.calls.Add(1)
	token, err := h.TokenCredential.GetToken(ctx, options)
	token.ExpiresOn = time.Now().Add(10 * time.Second)
	return token, err
}

func liveRenewal(t *testing.T, s *site) {
	if s.hub.Credential == nil {
		t.Skip("a key's signature is renewed only after 15 minutes")
	}
	old, credential := s.ends(), &hurried{TokenCredential: s.hub.Credential}
	w := s.startWorker("a", fromLatest, func(c *setup) { c.hub.Credential = credential })
	s.settle("a")
	s.startTraffic()
	testrig.Until(t, "the first token has expired", func() bool { return credential.calls.Load() > 5 })
	s.finish(old).wantEachOnce(t)
	w.wantNoWarnings()
}
