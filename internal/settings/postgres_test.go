package settings

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

type scopeAsToken struct{}

func (scopeAsToken) GetToken(_ context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: options.Scopes[0]}, nil
}

const postgresScope = "https://ossrdbms-aad.database.windows.net/.default"

func TestATokenIsThePasswordOnlyForTheServersOfOneAzureCloud(t *testing.T) {
	t.Setenv("PGPASSWORD", "")
	for address, want := range map[string]string{
		"postgres://me%40example.test@a.postgres.database.azure.com/db?sslmode=require":       postgresScope,
		"POSTGRESQL://me:typed@a.postgres.database.azure.com/db?sslmode=require":              "typed",
		"postgres://me@a.postgres.database.azure.com/db?sslmode=prefer":                       postgresScope,
		"postgres://me@a.postgres.database.usgovcloudapi.net/db?sslmode=require":              "https://ossrdbms-aad.database.usgovcloudapi.net/.default",
		"postgres://me@a.postgres.database.chinacloudapi.cn/db?sslmode=require":               "https://ossrdbms-aad.database.chinacloudapi.cn/.default",
		"postgres://me@a.postgres.database.azure.com,a.postgres.database.chinacloudapi.cn/db": "",
		"postgres://me@a.postgres.database.azure.com,example.test/db?sslmode=require":         "",
		"postgres://me@example.test/db?sslmode=require":                                       "",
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

const azureHost = "a.postgres.database.azure.com"

// selfSigned returns a certificate for a host, and a file that makes it a trusted root.
func selfSigned(t *testing.T, host string) (certificate *tls.Certificate, root string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testrig.Check(t, err)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testrig.Check(t, err)
	root = filepath.Join(t.TempDir(), "root.pem")
	testrig.Check(t, os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, root
}

// asksForPassword plays a server as far as the login, and reports whether it got a password.
// With no certificate it declines TLS.
func asksForPassword(conn net.Conn, certificate *tls.Certificate) bool {
	client := pgproto3.NewBackend(conn, conn)
	hello, err := client.ReceiveStartupMessage()
	if _, wantsTLS := hello.(*pgproto3.SSLRequest); wantsTLS {
		if certificate == nil {
			_, _ = io.WriteString(conn, "N")
			return asksForPassword(conn, nil)
		}
		_, _ = io.WriteString(conn, "S")
		return asksForPassword(tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{*certificate}}), nil)
	}
	if client.Send(&pgproto3.AuthenticationCleartextPassword{}); err != nil || client.Flush() != nil {
		return false
	}
	reply, _ := client.Receive()
	password, ok := reply.(*pgproto3.PasswordMessage)
	return ok && password.Password == postgresScope
}

func TestATokenGoesOnlyToAVerifiedHost(t *testing.T) {
	t.Setenv("PGPASSWORD", "")
	genuine, genuineRoot := selfSigned(t, azureHost)
	other, otherRoot := selfSigned(t, "example.test")
	for _, c := range []struct {
		query  string
		server *tls.Certificate
		want   bool
	}{
		{"sslmode=require&sslrootcert=" + genuineRoot, genuine, true},
		{"sslmode=allow&sslsni=0&sslrootcert=" + genuineRoot, genuine, true},
		{"sslmode=require", genuine, false}, // nobody vouches for it
		{"sslmode=verify-ca&sslrootcert=" + otherRoot, other, false},
		{"sslmode=prefer", nil, false},
		{"sslmode=allow", nil, false},
	} {
		config, err := Database("postgres://me@"+azureHost+"/db?"+c.query, Storage{}, Access{Credential: scopeAsToken{}})
		testrig.Check(t, err)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testrig.Check(t, err)
		var got atomic.Bool
		var server sync.WaitGroup
		server.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				got.CompareAndSwap(false, asksForPassword(conn, c.server))
				_ = conn.Close()
			}
		})
		config.ConnConfig.LookupFunc = func(context.Context, string) ([]string, error) { return []string{listener.Addr().String()}, nil }
		pool, err := pgxpool.NewWithConfig(t.Context(), config)
		testrig.Check(t, err)
		err = pool.Ping(t.Context())
		pool.Close()
		testrig.Check(t, listener.Close())
		if server.Wait(); got.Load() != c.want {
			t.Errorf("%s: the server got the token: %t; want %t (%v)", c.query, got.Load(), c.want, err)
		}
	}
	if _, err := Database("postgres://me@"+azureHost+"/db?sslmode=disable", Storage{}, Access{}); err == nil || !strings.Contains(err.Error(), "verify-full") {
		t.Errorf("without TLS, Database returned %v", err)
	}
}

func TestAnEncodedColonDoesNotPutThePasswordInTheUser(t *testing.T) {
	if _, err := Database("postgres://u%3As3cret@127.0.0.1/db", Storage{}, Access{}); err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("Database returned %v", err)
	}
}
