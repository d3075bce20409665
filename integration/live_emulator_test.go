//go:build !live

package integration

import (
	"errors"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// liveTargets gives the suite its settings through the same variables as on
// Azure, in both ways of signing in. The hubs have been used before.
func liveTargets(t *testing.T) map[string]liveTarget {
	used := func(options *emulator.Options) *emulator.Emulator {
		e := emulator.StartForTest(t, options)
		old := []byte("from an earlier run")
		testrig.Check(t, errors.Join(e.Append("0", old, old, old), e.Append("1", old, old), e.ExpireEvents("1", 2)))
		return e
	}
	from := func(variables map[string]string) func(string) string {
		return func(name string) string { return variables[name] }
	}
	keys := used(nil)
	tokens := used(&emulator.Options{TLS: true, Tokens: []string{goodToken}, ConsumerGroups: []string{"Live"}, Partitions: 3})
	return map[string]liveTarget{
		"emulator with keys": {getenv: from(map[string]string{
			liveHubString: keys.ConnectionString(), liveHubName: keys.HubName(), liveStorageString: keys.StorageConnectionString(),
		})},
		"emulator with a token": {
			getenv: from(map[string]string{
				liveNamespace: tokens.Namespace(), liveHubName: tokens.HubName(), liveGroup: "Live", liveStorageEndpoint: tokens.StorageEndpoint(),
			}),
			signIn: func() (azcore.TokenCredential, error) { return testrig.NewCredential(goodToken, time.Hour), nil },
			tls:    tokens.TLSConfig(),
		},
	}
}
