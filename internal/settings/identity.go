package settings

import (
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// Identity returns the Azure identity that the machine offers. It asks for no token.
func (env Environment) Identity() (azcore.TokenCredential, error) {
	options := azcore.ClientOptions{Transport: HTTPClient(nil, env.Get)}
	return azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{ClientOptions: options})
}
