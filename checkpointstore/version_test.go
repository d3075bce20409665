package checkpointstore_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) Do(request *http.Request) (*http.Response, error) { return f(request) }

func TestARefusedAPIVersionIsADenialThatNamesTheRemedy(t *testing.T) {
	t.Parallel()
	client, err := container.NewClientFromConnectionString(testrig.StorageConnectionString(testrig.Azurite(t)), testrig.ContainerName(), nil)
	testrig.Check(t, err)
	for call, err := range everyCall(t.Context(), newBlob(t, client)) {
		if !errors.Is(err, checkpointstore.ErrAccessDenied) || !strings.Contains(err.Error(), "API version: build the client with checkpointstore.BlobClientOptions()") {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

func TestTheSDKsOwnOptionCannotSetTheAPIVersion(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, nil)
	options := container.ClientOptions{ClientOptions: policy.ClientOptions{APIVersion: "2021-12-02"}}
	client, err := container.NewClientFromConnectionString(e.StorageConnectionString(), e.ContainerName(), &options)
	testrig.Check(t, err)
	if _, err := client.GetProperties(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "overriding its API version") {
		t.Errorf("got %v; if the option works, BlobClientOptions needs no policy", err)
	}
}

func TestAClientWithBlobClientOptionsWorksInARegionThatLagsTheSDK(t *testing.T) {
	t.Parallel()
	var agents []string
	options := checkpointstore.BlobClientOptions()
	options.Telemetry.ApplicationID = "shop"
	options.Transport = transport(func(request *http.Request) (*http.Response, error) {
		agents = append(agents, request.UserAgent())
		return http.DefaultClient.Do(request)
	})
	client, err := container.NewClientFromConnectionString(testrig.StorageConnectionString(testrig.Azurite(t)), testrig.ContainerName(), options)
	testrig.Check(t, err)
	store := newBlob(t, testrig.CreateContainer(t, client))

	agents = nil
	errs := everyCall(t.Context(), store)
	for call, err := range errs {
		if err != nil {
			t.Errorf("%s: %v", call, err)
		}
	}
	if len(agents) != len(errs) || slices.ContainsFunc(agents, func(agent string) bool { return !strings.HasPrefix(agent, "shop ") }) {
		t.Errorf("%d calls reached the user's transport as %q", len(errs), agents)
	}
}
