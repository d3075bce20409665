package testrig

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%s
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
`

// PgBouncer puts a pooler in transaction mode before a database, and returns the URL that
// leads through it. It skips the test as [OwnPostgres] does.
func PgBouncer(t testing.TB, database string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil && os.Getenv(requirePostgres) == "" {
		skip(t, "PgBouncer, such as Debian's package pgbouncer", err)
	}
	Check(t, err)
	// The directories of t.TempDir are closed to the server's user.
	dir, err := os.MkdirTemp("", "baton-pgbouncer-")
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	address, err := FreeAddress()
	Check(t, err)
	pooled := EditURL(t, database, func(u *url.URL) {
		host, port, _ := net.SplitHostPort(address)
		password, _ := u.User.Password()
		Check(t, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil, pgBouncerConfig, u.Hostname(), u.Port(), host, port), 0o644))
		Check(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", u.User.Username(), password), 0o644))
		u.Host = address
	})
	stop, err := serve(dir, []string{program, "config"}, "KILL", pooled)
	Check(t, err)
	t.Cleanup(stop)
	return pooled
}
