//go:build live

package integration

import (
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

func liveTargets(*testing.T) map[string]liveTarget {
	return map[string]liveTarget{"Azure": {
		getenv: os.Getenv,
		signIn: func() (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) },
	}}
}
