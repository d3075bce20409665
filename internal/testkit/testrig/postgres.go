package testrig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// requirePostgres names the variable that turns a skip for want of a server into a failure.
const requirePostgres = "BATON_REQUIRE_POSTGRES"

// ErrNoPostgres says that the server's programs are not installed.
var ErrNoPostgres = errors.New("initdb and postgres are neither on the PATH nor where Debian puts them")

// supervise runs a server until its own input closes, as it does even if the test is
// killed, and then sends it the signal $0.
const supervise = `exec 3<&0; "$@" & server=$!; (read _ <&3; kill -"$0" $server) >/dev/null 2>&1 & wait $server`

// Postgres is a PostgreSQL server on loopback, with data of its own.
type Postgres struct {
	programs, dir     string
	address, password string
	settings          []string
	stop              func()
}

// postgresPrograms returns the directory of initdb and postgres.
func postgresPrograms() (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	path, err := exec.LookPath("initdb")
	switch {
	case err == nil:
		path, err = filepath.EvalSymlinks(path)
		return filepath.Dir(path), err
	case len(debian) > 0:
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	return "", ErrNoPostgres
}

// StartPostgres starts a server with settings such as "fsync=off". The caller closes it.
func StartPostgres(settings ...string) (_ *Postgres, err error) {
	p := &Postgres{password: rand.Text(), settings: settings, stop: func() {}}
	if p.programs, err = postgresPrograms(); err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "baton-postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if err := os.WriteFile(filepath.Join(p.dir, "password"), []byte(p.password), 0o644); err != nil { // only its owner can enter the directory
		return nil, err
	}
	// SCRAM would cost the client much time at each login, under the race detector.
	initdb := exec.Command(filepath.Join(p.programs, "initdb"), "-D", "data", "-U", "postgres", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync")
	if err := runUnprivileged(initdb, p.dir); err != nil {
		return nil, err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	// Another process may take the port first.
	for range 3 {
		if p.address, err = FreeAddress(); err != nil {
			return nil, err
		}
		if err = p.Start(); err == nil {
			return p, nil
		}
	}
	return nil, err
}

// FreeAddress returns a loopback address on which nothing listened a moment ago.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Start starts a server that has crashed, and waits until it has recovered.
func (p *Postgres) Start() (err error) {
	host, port, _ := net.SplitHostPort(p.address)
	args := []string{filepath.Join(p.programs, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "max_connections=600",
		"-c", "dynamic_shared_memory_type=mmap"} // so that a crash leaves nothing outside the directory
	for _, setting := range p.settings {
		args = append(args, "-c", setting)
	}
	// SIGQUIT stops every backend at once with nothing flushed, like a crash.
	p.stop, err = serve(p.dir, args, "QUIT", p.url("postgres"))
	return err
}

// serve starts a server in dir, and waits until it takes a connection to address.
func serve(dir string, args []string, signal, address string) (stop func(), err error) {
	stop = func() {}
	cmd := exec.Command("sh", append([]string{"-c", supervise, signal}, args...)...)
	if err := runUnprivileged(cmd, dir); err != nil {
		return stop, err
	}
	var said strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &said
	var input io.Closer
	if input, err = cmd.StdinPipe(); err != nil {
		return stop, err
	}
	if err := cmd.Start(); err != nil {
		return stop, err
	}
	running, exited := context.WithCancel(context.Background())
	go func() {
		defer exited()
		_ = cmd.Wait() // its output says why
	}()
	stop = func() {
		_ = input.Close() // Wait may have closed it
		<-running.Done()
	}
	ctx, cancel := context.WithTimeout(running, Patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if err = execute(ctx, address, "select"); err == nil {
			return stop, nil
		}
	}
	stop()
	return stop, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(args[0]), errors.Join(ctx.Err(), err), &said)
}

func execute(ctx context.Context, address, statement string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// Crash stops the server at once. It loses the commits that were not yet flushed.
func (p *Postgres) Crash() { p.stop() }

// Close stops the server and deletes its data.
func (p *Postgres) Close() {
	p.stop()
	_ = os.RemoveAll(p.dir) // it is temporary
}

func (p *Postgres) url(role string) string {
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(role, p.password), Host: p.address, Path: "postgres", RawQuery: "sslmode=disable&connect_timeout=90"}).String()
}

// NewSchema returns the URL of a new superuser with an empty schema of the same name,
// which is first on its search path. A database each would cost hundreds of files.
func (p *Postgres) NewSchema(ctx context.Context) (string, error) {
	name := "test_" + strings.ToLower(rand.Text())
	return p.url(name), execute(ctx, p.url("postgres"), fmt.Sprintf("create role %s superuser login password '%s'; create schema %[1]s", name, p.password))
}

func checkPostgres(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNoPostgres) && os.Getenv(requirePostgres) == "" {
		skip(t, "a PostgreSQL server, such as Debian's or conda-forge's package postgresql", err)
	}
	Check(t, err)
}

// OwnPostgres returns a server that is the test's alone, and skips the test if none is installed.
func OwnPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	p, err := StartPostgres(append([]string{"fsync=off"}, settings...)...)
	checkPostgres(t, err)
	t.Cleanup(p.Close)
	return p
}

var sharedPostgres struct {
	once   sync.Once
	server *Postgres
	err    error
}

// Database returns the URL of an empty schema on a server that the package's tests
// share. It skips the test as [OwnPostgres] does. The package must use [Main].
func Database(t testing.TB) string {
	t.Helper()
	shared := &sharedPostgres
	shared.once.Do(func() { shared.server, shared.err = StartPostgres("fsync=off") })
	checkPostgres(t, shared.err)
	address, err := shared.server.NewSchema(t.Context())
	Check(t, err)
	return address
}

func stopPostgres() {
	if sharedPostgres.server != nil {
		sharedPostgres.server.Close()
	}
}

// EditURL returns a changed copy of a URL.
func EditURL(t testing.TB, address string, edit func(*url.URL)) string {
	t.Helper()
	parsed, err := url.Parse(address)
	Check(t, err)
	edit(parsed)
	return parsed.String()
}
