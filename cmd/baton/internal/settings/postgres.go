package settings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/internal/clean"
)

const (
	azurePostgres = ".postgres.database.azure.com"
	postgresScope = "https://ossrdbms-aad.database.windows.net/.default"
)

var errBadPostgresURL = errors.New("CHECKPOINTSTORE_POSTGRES_URL (--postgres-url) must be a URL of the form USER:PASSWORD@HOST:5432/DATABASE?sslmode=require " +
	"after postgres://, with any of @ / ? # % in the user or the password percent-encoded")

// Database checks the settings of a PostgreSQL store, and returns nil if there are none.
// It makes no request.
func Database(address string, s Storage, access Access) (*pgxpool.Config, error) {
	address = clean.Value(address)
	if address == "" {
		return nil, nil
	}
	if clean.Value(s.ConnectionString) != "" || clean.Value(s.Endpoint) != "" || clean.Value(s.Container) != "" {
		return nil, errors.New("both PostgreSQL and Blob Storage are given as the checkpoint store: unset CHECKPOINTSTORE_POSTGRES_URL (--postgres-url), " +
			"or every CHECKPOINTSTORE_STORAGE_ variable and its flag")
	}
	scheme, rest, _ := strings.Cut(address, "://")
	if scheme = strings.ToLower(scheme); scheme != "postgres" && scheme != "postgresql" || rest == "" || splitsPassword(rest) {
		return nil, errBadPostgresURL
	}
	config, err := pgxpool.ParseConfig(scheme + "://" + rest)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file for the PostgreSQL connection cannot be read: %w", file)
	}
	if err != nil {
		return nil, errBadPostgresURL // pgx's own error quotes the URL
	}
	if strings.Contains(config.ConnConfig.User, ":") { // errors name the user
		return nil, errors.New("the user in CHECKPOINTSTORE_POSTGRES_URL (--postgres-url) has a colon: do not percent-encode the one before the password")
	}
	if c := config.ConnConfig; c.Password == "" && onlyAzure(c) {
		config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) error {
			token, err := access.Credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{postgresScope}})
			c.Password = token.Token
			return err
		}
	}
	return config, nil
}

// splitsPassword reports whether a part of the password could be taken for the host or the
// database, which errors name.
func splitsPassword(rest string) bool {
	at := strings.LastIndex(rest, "@")
	return at >= 0 && strings.ContainsAny(rest[:at], "@/?#")
}

// onlyAzure reports whether a token would go nowhere but to Azure's servers, under TLS.
func onlyAzure(c *pgx.ConnConfig) bool {
	azure := func(host string) bool { return strings.HasSuffix(strings.ToLower(host), azurePostgres) }
	for _, fallback := range c.Fallbacks {
		if !azure(fallback.Host) || fallback.TLSConfig == nil {
			return false
		}
	}
	return azure(c.Host) && c.TLSConfig != nil
}
