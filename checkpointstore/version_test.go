package checkpointstore_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

type transport func(*http.Request) (*http.Response, error)

func (f transport) Do(request *http.Request) (*http.Response, error) { return f(request) }

func TestAUsersClientWorksInARegionThatLagsTheSDK(t *testing.T) {
	t.Parallel()
	var agents []string
	options := container.ClientOptions{ClientOptions: policy.ClientOptions{
		Telemetry: policy.TelemetryOptions{ApplicationID: "shop"},
		Transport: transport(func(request *http.Request) (*http.Response, error) {
			agents = append(agents, request.UserAgent())
			return http.DefaultClient.Do(request)
		}),
	}}
	client, err := container.NewClientFromConnectionString(testrig.StorageConnectionString(testrig.Azurite(t)), testrig.ContainerName(), &options)
	testrig.Check(t, err)
	testrig.CreateContainer(t, client)
	store := newBlob(t, client)
	if _, err := client.GetProperties(t.Context(), nil); !bloberror.HasCode(err, bloberror.InvalidHeaderValue) {
		t.Fatalf("the user's own call gave %v; want the SDK's version refused", err)
	}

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
