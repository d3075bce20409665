package integration

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"go.uber.org/goleak"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
)

// throughProxies reaches both the hub and the store by way of a proxy. Its HTTP
// connections end with their requests, so none lingers as a goroutine.
func (s *site) throughProxies() (option, []*testrig.Proxy) {
	s.t.Helper()
	endpoint, err := url.Parse(s.emulator.StorageEndpoint())
	testrig.Check(s.t, err)
	toHub, toStore := testrig.StartProxy(s.t, s.emulator.Namespace()), testrig.StartProxy(s.t, endpoint.Host)
	client, err := container.NewClientFromConnectionString(testrig.StorageConnectionString(toStore.Address()), s.containerName, &container.ClientOptions{
		ClientOptions: azcore.ClientOptions{Transport: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}},
	})
	testrig.Check(s.t, err)
	return func(c *setup) {
		through(toHub)(c)
		c.store = blobStore(s.t, client)
	}, []*testrig.Proxy{toHub, toStore}
}

// closeAndWantNoGoroutine returns Shutdown's error.
func closeAndWantNoGoroutine(t *testing.T, w *worker, earlier testrig.Goroutines) error {
	t.Helper()
	returned := make(chan error)
	go func() {
		returned <- w.Shutdown(context.Background())
		returned <- w.Close(context.Background())
	}()
	err := testrig.Receive(t, "Shutdown to return", returned)
	_ = testrig.Receive(t, "Close to return", returned)
	testrig.Check(t, testrig.Receive(t, "Run to return", w.ran))
	earlier.AwaitNoOther(t, "github.com/Azure/", "baton/processor.", "baton/partitionclient.", "baton/ownership.", "baton/internal/broker.")
	return err
}

// It is not parallel, so that every new goroutine is its own.
func TestCloseReturnsAndLeavesNoGoroutineWhateverTheNetworkDoes(t *testing.T) {
	before, earlier := goleak.IgnoreCurrent(), testrig.CurrentGoroutines()
	for _, c := range []struct {
		name  string
		fault func(*testrig.Proxy)
		saves bool
	}{
		{"it works", (*testrig.Proxy).Restore, true},
		{"it refuses", (*testrig.Proxy).Refuse, false},
		{"it is silent", (*testrig.Proxy).Silence, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, emulator.Options{})
			viaProxies, proxies := s.throughProxies()
			s.send(10)
			w := s.startRun("a", viaProxies, shortLease)
			clients := w.clients(3) // the fourth stays queued
			var marks []func()
			for _, client := range clients {
				event := receive(t, client, 0)
				marks = append(marks, func() { client.MarkProcessed(event) })
			}
			for _, proxy := range proxies {
				c.fault(proxy)
			}
			for _, mark := range marks {
				mark()
			}

			if err := closeAndWantNoGoroutine(t, w, earlier); (err == nil) != c.saves {
				t.Errorf("Shutdown returned %v; want an error exactly if the final checkpoints were not saved", err)
			}
			for _, client := range clients {
				_ = wantEnded(t, client, partitionclient.ErrShutdown)
			}
		})
	}
	t.Run("it is silent from the start", func(t *testing.T) {
		s := newSite(t, emulator.Options{})
		viaProxies, proxies := s.throughProxies()
		for _, proxy := range proxies {
			proxy.Silence()
		}
		w := s.startRun("a", viaProxies)
		testrig.Until(t, "both calls are in flight", func() bool { return proxies[0].Dropped() > 0 && proxies[1].Dropped() > 0 })
		testrig.Check(t, closeAndWantNoGoroutine(t, w, earlier))
	})
	testrig.Await(t, func() error { return goleak.Find(before) })
}
