package integration

import (
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azeventhubs/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

const (
	wrongKey  = "d3Jvbmcga2V5"
	goodToken = "good-token"
	badToken  = "bad-token"
)

func wantRunToFail(t *testing.T, w *worker, cause string) {
	t.Helper()
	err := testrig.Receive(t, "Run to fail", w.ran)
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("Run returned %v; want an error with %q", err, cause)
	}
	for _, secret := range []string{wrongKey, badToken, goodToken} {
		if strings.Contains(err.Error()+w.logText(), secret) {
			t.Errorf("the error or the log holds %q: %v", secret, err)
		}
	}
	if client, nextErr := w.NextPartitionClient(patient(t)); client != nil || !errors.Is(nextErr, err) {
		t.Errorf("NextPartitionClient returned %v, %v; want Run's error", client, nextErr)
	}
}

func TestRunFailsOnASettingThatCannotHealAndHoldsNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		spoil func(*site, *setup)
		cause string
	}{
		{"hub", func(_ *site, c *setup) { c.hub.Name = "absent" }, "does not exist"},
		{"consumer group", func(_ *site, c *setup) { c.hub.ConsumerGroup = "absent" }, "does not exist"},
		{"hub key", func(_ *site, c *setup) {
			c.hub.ConnectionString = strings.Replace(c.hub.ConnectionString, "SharedAccessKey=", "SharedAccessKey="+wrongKey, 1)
		}, "refused the credentials"},
		{"container", func(s *site, c *setup) {
			c.store = blobStore(s.t, testrig.ContainerClient(s.t, s.storage, "absent"))
		}, checkpointstore.ErrNoContainer.Error()},
		{"container, with a group path", func(s *site, c *setup) {
			c.store, c.GroupPath = blobStore(s.t, testrig.ContainerClient(s.t, s.storage, "absent")), s.pathAsTyped()
		}, checkpointstore.ErrNoContainer.Error()},
		{"storage key", func(s *site, c *setup) {
			storage := strings.Replace(s.storage, "AccountKey=", "AccountKey="+wrongKey, 1)
			c.store = blobStore(s.t, testrig.ContainerClient(s.t, storage, s.containerName))
		}, checkpointstore.ErrAccessDenied.Error()},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, emulator.Options{})
			wantRunToFail(t, s.startRun("a", func(setup *setup) { c.spoil(s, setup) }), c.cause)
			if now := s.stored(); len(now.members) > 0 || len(now.tenures().ownedBy("a")) > 0 {
				t.Errorf("the store is left with %+v", now)
			}
		})
	}
}

func TestRunWaitsForABrokerAndAStoreThatAreDownAtStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(3)
	s.emulator.RefuseConnections(true)
	s.emulator.InterceptStore(func(emulator.StoreCall) emulator.StoreFault {
		return emulator.StoreFault{Status: http.StatusServiceUnavailable}
	})
	w := s.startWorker("a")
	w.wantWarning("cannot reach the event hub")
	w.wantWarning("cannot reach the checkpoint store")

	s.emulator.RefuseConnections(false)
	s.emulator.InterceptStore(nil)
	s.finish(nil).wantEachOnce(t)
}

// trusting returns Blob options for the emulator's certificate, or the defaults for none.
func trusting(t *testing.T, config *tls.Config) *container.ClientOptions {
	options := checkpointstore.BlobClientOptions()
	if config != nil {
		transport := &http.Transport{TLSClientConfig: config.Clone()}
		t.Cleanup(transport.CloseIdleConnections)
		options.Transport = &http.Client{Transport: transport}
	}
	return options
}

func newTokenSite(t *testing.T, forHub, forStore *testrig.Credential) *site {
	t.Helper()
	s := newSite(t, emulator.Options{TLS: true, Tokens: []string{goodToken}})
	e := s.emulator
	s.hub = processor.Hub{
		Namespace: e.Namespace(), Credential: forHub, Name: e.HubName(),
		ClientOptions: &azeventhubs.ConsumerClientOptions{TLSConfig: e.TLSConfig()},
	}
	client, err := container.NewClient(e.StorageEndpoint()+"/"+e.ContainerName(), forStore, trusting(t, e.TLSConfig()))
	testrig.Check(t, err)
	s.use(client)
	return s
}

func TestOneTokenCredentialServesTheHubAndTheStoreOverTLS(t *testing.T) {
	t.Parallel()
	credential := testrig.NewCredential(goodToken, time.Hour)
	s := newTokenSite(t, credential, credential)
	w := s.startWorker("a")
	s.awaitCheckpoints(s.catchUp())
	s.emulator.DropConnections()
	s.finish(nil).wantEachOnce(t)

	scopes := strings.Join(slices.Compact(slices.Sorted(slices.Values(credential.Scopes()))), " ")
	if !strings.Contains(scopes, "eventhubs.azure.net") || !strings.Contains(scopes, "storage.azure.com") {
		t.Errorf("tokens were asked for %s", scopes)
	}
	if strings.Contains(w.logText(), goodToken) {
		t.Error("the log holds the token")
	}
}

func TestRunFailsOnATokenThatIsRefusedOrMissing(t *testing.T) {
	t.Parallel()
	good, bad, none := testrig.NewCredential(goodToken, time.Hour), testrig.NewCredential(badToken, time.Hour), testrig.NewCredential("", 0)
	none.Fail(errors.New("nobody is signed in"))
	for _, c := range []struct {
		name             string
		forHub, forStore *testrig.Credential
		cause            string
	}{
		{"the hub refuses it", bad, good, "refused the credentials"},
		{"the store refuses it", good, bad, checkpointstore.ErrAccessDenied.Error()},
		{"none for the hub", none, good, "nobody is signed in"},
		{"none for the store", good, none, "nobody is signed in"},
	} {
		t.Run(c.name, func(t *testing.T) { wantRunToFail(t, newTokenSite(t, c.forHub, c.forStore).startRun("a"), c.cause) })
	}
}
