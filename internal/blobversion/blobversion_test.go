package blobversion

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

func TestTheSDKKeepsItsPipelineWherePinLooksForIt(t *testing.T) {
	versions := make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		versions <- r.Header.Values("X-Ms-Version")
	}))
	defer server.Close()
	client, err := container.NewClientWithNoCredential(server.URL+"/account/container", nil)
	if err != nil {
		t.Fatal(err)
	}
	if coreOf(client) == nil {
		t.Fatal("azblob has changed: coreOf must learn where a container.Client keeps its *azcore.Client")
	}
	if _, err := Pin(client).GetProperties(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if got := <-versions; len(got) != 1 || got[0] != Pinned {
		t.Errorf("azblob has changed how it sets the version: the request asks for %q; want %q", got, Pinned)
	}
}

func TestAClientOfAnUnknownShapeIsUsedAsItIs(t *testing.T) {
	if client := new(container.Client); Pin(client) != client {
		t.Error("the client was replaced")
	}
}
