// Package blobversion makes a container client ask for an old version of the
// Blob service's API. The SDK asks for the newest, which reaches Azure's regions
// over months; one that lacks it answers every request with status 400.
package blobversion

import (
	"net/http"
	"reflect"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// Pinned has all that Baton uses, and every region serves it.
const Pinned = "2021-12-02"

// Pin returns a client that asks for [Pinned], and then sends each request through
// client's own policies, credential and transport. A policy of client's that sets
// the version has the last word.
func Pin(client *container.Client) *container.Client {
	core := coreOf(client)
	if core == nil {
		return client
	}
	var options container.ClientOptions
	options.Telemetry.Disabled = true // client adds its own
	options.PerCallPolicies = []policy.Policy{relay{core}}
	pinned, err := container.NewClientWithNoCredential(client.URL(), &options)
	if err != nil {
		return client
	}
	return pinned
}

type relay struct{ to *azcore.Client }

func (r relay) Do(request *policy.Request) (*http.Response, error) {
	request = request.Clone(request.Raw().Context())
	// The SDK spells the key in lower case, so Set would add a second header.
	request.Raw().Header["x-ms-version"] = []string{Pinned}
	return r.to.Pipeline().Do(request)
}

// coreOf reads an unexported field, because the SDK offers no way to change a
// built client's version: a header given in the context is set after the request
// is signed. It returns nil if a later SDK keeps the field elsewhere, which leaves
// a client that works wherever the newest version does.
func coreOf(client *container.Client) *azcore.Client {
	value := reflect.ValueOf(client)
	for _, field := range []string{"inner", "internal"} {
		if value = reflect.Indirect(value); value.Kind() != reflect.Struct {
			return nil
		}
		value = value.FieldByName(field)
	}
	if !value.IsValid() || value.Type() != reflect.TypeFor[*azcore.Client]() {
		return nil
	}
	return (*azcore.Client)(value.UnsafePointer())
}
