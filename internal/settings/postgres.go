package settings

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// tokenTimeout bounds the request for a token, which pgx makes with no deadline.
const tokenTimeout = 30 * time.Second

// azureDomains are those of Azure's public, US Government and China clouds. Each has its own
// servers and its own scope for their tokens.
var azureDomains = []struct{ servers, scope string }{
	{".postgres.database.azure.com", "https://ossrdbms-aad.database.windows.net/.default"},
	{".postgres.database.usgovcloudapi.net", "https://ossrdbms-aad.database.usgovcloudapi.net/.default"},
	{".postgres.database.chinacloudapi.cn", "https://ossrdbms-aad.database.chinacloudapi.cn/.default"},
}

var errBadPostgresURL = errors.New("CHECKPOINTSTORE_POSTGRES_URL must be a URL of the form USER:PASSWORD@HOST:5432/DATABASE?sslmode=require " +
	"after postgres://, with any of @ / ? # % in the user or the password percent-encoded")

// Database checks the settings of a PostgreSQL store, and returns nil if there are none.
// It makes no request.
func Database(address string, s Storage, access Access) (*pgxpool.Config, error) {
	if address == "" {
		return nil, nil
	}
	if s != (Storage{}) {
		return nil, errors.New("both PostgreSQL and Blob Storage are given as the checkpoint store: unset CHECKPOINTSTORE_POSTGRES_URL, " +
			"or else CHECKPOINTSTORE_STORAGE_CONNECTION_STRING, CHECKPOINTSTORE_STORAGE_ENDPOINT and CHECKPOINTSTORE_STORAGE_CONTAINER_NAME")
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
		return nil, errors.New("the user in CHECKPOINTSTORE_POSTGRES_URL has a colon: do not percent-encode the one before the password")
	}
	if scope := azureScope(config.ConnConfig); scope != "" && config.ConnConfig.Password == "" {
		if err := verifyHosts(config.ConnConfig); err != nil {
			return nil, err
		}
		config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) error {
			ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
			defer cancel()
			token, err := access.Credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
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

// routes returns each way to connect that pgx tries: a host, with TLS or without.
func routes(c *pgx.ConnConfig) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks...)
}

// azureScope returns the scope of a token for the hosts, or nothing unless all are in one of Azure's clouds.
func azureScope(c *pgx.ConnConfig) string {
	for _, domain := range azureDomains {
		if !slices.ContainsFunc(routes(c), func(r *pgconn.FallbackConfig) bool {
			return !strings.HasSuffix(strings.ToLower(r.Host), domain.servers)
		}) {
			return domain.scope
		}
	}
	return ""
}

// verifyHosts raises any mode with TLS to verify-full. Below that, whoever answers in the
// server's place would get a token that opens all of the identity's databases.
func verifyHosts(c *pgx.ConnConfig) error {
	secure := slices.DeleteFunc(routes(c), func(r *pgconn.FallbackConfig) bool { return r.TLSConfig == nil })
	if len(secure) == 0 {
		return errors.New("CHECKPOINTSTORE_POSTGRES_URL has no password, and an Azure identity's token is not sent with sslmode=disable: use sslmode=verify-full")
	}
	for _, r := range secure {
		r.TLSConfig.InsecureSkipVerify, r.TLSConfig.ServerName = false, r.Host
	}
	c.Host, c.Port, c.TLSConfig, c.Fallbacks = secure[0].Host, secure[0].Port, secure[0].TLSConfig, secure[1:]
	return nil
}
