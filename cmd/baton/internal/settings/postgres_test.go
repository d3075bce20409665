package settings

import (
	"context"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

type scopeAsToken struct{}

func (scopeAsToken) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: options.Scopes[0]}, nil
}

func TestATokenIsThePasswordOnlyForAzuresServersUnderTLS(t *testing.T) {
	t.Setenv("PGPASSWORD", "")
	for address, want := range map[string]string{
		"'postgres://me%40example.test@a.postgres.database.azure.com/db?sslmode=require'": postgresScope,
		"POSTGRESQL://me:typed@a.postgres.database.azure.com/db?sslmode=require":          "typed",
		"postgres://me@a.postgres.database.azure.com/db?sslmode=prefer":                   "",
		"postgres://me@a.postgres.database.azure.com,example.test/db?sslmode=require":     "",
		"postgres://me@example.test/db?sslmode=require":                                   "",
	} {
		config, err := Database(address, Storage{}, Access{Credential: scopeAsToken{}})
		if err == nil && config.BeforeConnect != nil {
			err = config.BeforeConnect(t.Context(), config.ConnConfig)
		}
		if err != nil {
			t.Fatalf("%s: %v", address, err)
		}
		if got := config.ConnConfig.Password; got != want {
			t.Errorf("%s has the password %q; want %q", address, got, want)
		}
	}
}

func TestAnEncodedColonDoesNotPutThePasswordInTheUser(t *testing.T) {
	if _, err := Database("postgres://u%3As3cret@127.0.0.1/db", Storage{}, Access{}); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("Database returned %v", err)
	}
}
