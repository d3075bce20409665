package main

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/preflight"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/settings"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
)

// onPostgres returns the same hub with a PostgreSQL store.
func (w *world) onPostgres(address string) *world {
	return &world{w.Emulator, w.t, map[string]string{
		"EVENTHUB_CONNECTION_STRING": w.ConnectionString(), "EVENTHUB_NAME": w.HubName(), "CHECKPOINTSTORE_POSTGRES_URL": address,
	}}
}

func TestEveryCommandWorksOnPostgreSQLAndAGroupMovesThereAndBack(t *testing.T) {
	t.Parallel()
	address, err := testrig.OwnPostgres(t).NewSchema(t.Context())
	testrig.Check(t, err)
	blob := newWorld(t, emulator.Options{Partitions: 1})
	pg := blob.onPostgres(address)
	for _, body := range strings.Fields("zero one two three four") {
		testrig.Check(t, blob.Append("0", []byte(body)))
	}
	next := func(w *world, want string) {
		t.Helper()
		contains(t, w.run("consume", "--max-events", "1").succeeds().out.String(), `"`+want+`"`)
	}
	next(blob, "zero")
	export := blob.run("checkpoints", "export").succeeds().out.String()

	contains(t, pg.pipe(export, "checkpoints", "import").succeeds().log.String(), "table baton_records at 127.0.0.1", "--execute creates it")
	for _, command := range []string{"status", "checkpoints export", "peek --partition 0", "suspend"} {
		pg.run(strings.Fields(command)...).fails("there is no table baton_records")
	}
	pg.pipe(export, "checkpoints", "import", "--execute").succeeds()
	next(pg, "one")
	contains(t, pg.run("peek", "--partition", "0").succeeds().out.String(), `"two"`)
	pg.run("suspend").succeeds()
	contains(t, pg.run("status").succeeds().out.String(), "suspended")
	pg.run("resume").succeeds()
	pg.run("reset", "--to", "sequence:3", "--execute").succeeds()
	pg.run("skip", "--partition", "0", "--sequence", "3", "--execute").succeeds()

	blob.pipe(pg.run("checkpoints", "export").succeeds().out.String(), "checkpoints", "import", "--execute").succeeds()
	next(blob, "four")
}

func TestConsumeCreatesTheTableAndSaysWhatIsWrongWithoutThePassword(t *testing.T) {
	t.Parallel()
	address, err := testrig.OwnPostgres(t).NewSchema(t.Context())
	testrig.Check(t, err)
	w := newWorld(t, emulator.Options{Partitions: 1})
	closed, err := testrig.FreeAddress()
	testrig.Check(t, err)
	const secret = "sesame"
	edited := func(edit func(*url.URL)) string { return testrig.EditURL(t, address, edit) }
	for address, want := range map[string]string{
		edited(func(u *url.URL) { u.User = url.UserPassword("postgres", secret) }): "password authentication failed",
		edited(func(u *url.URL) { u.User = url.User("postgres") }):                 "the URL has no password",
		edited(func(u *url.URL) { u.Path = "absent" }):                             `database "absent" does not exist`,
		"postgres://user:sesame@" + closed + "/db":                                 "connection refused",
		"postgres://127.0.0.1:1/sesame@" + closed + "/db":                          "percent-encoded",
		"postgres://user:sesame@" + closed + "/db?sslmode=maybe":                   "must be a URL",
		"Host=127.0.0.1;Password=sesame":                                           "must be a URL",
	} {
		for _, command := range []string{"consume", "status"} {
			if log := w.onPostgres(address).run(command).fails(want).log.String(); strings.Contains(log, secret) {
				t.Errorf("the password shows in %s", log)
			}
		}
	}
	if log := w.run("status", "postgres://user:sesame@"+closed).fails().log.String(); strings.Contains(log, secret) {
		t.Errorf("the password shows in %s", log)
	}
	w.run("status", "--postgres-url", address).fails("both PostgreSQL and Blob Storage")

	pg := w.onPostgres(address)
	consume := pg.run("consume")
	until(t, "it consumes", func() bool { return strings.Contains(consume.log.String(), "claimed the partition") })
	e, err := preflight.New(neverSignIn, nil, func(string) string { return "" }).WithGroup(settings.Group{Hub: settings.Hub{ConnectionString: w.ConnectionString(), Name: w.HubName()}, PostgresURL: address})
	testrig.Check(t, err)
	defer e.Close()
	group, err := records.NewGroup(e.Store, strings.ToLower(e.Target.Path()), patience).List(context.Background())
	if leases := slices.Collect(maps.Values(group.Members)); len(leases) != 1 || leases[0].Lease != postgres.Timings().Lease {
		t.Errorf("the members are %+v (%v); want one with PostgreSQL's lease", leases, err)
	}
}

func TestAPostgreSQLThatIsFarAwayIsNotTakenForSilent(t *testing.T) {
	t.Parallel()
	address, err := testrig.OwnPostgres(t).NewSchema(t.Context())
	testrig.Check(t, err)
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	w.onPostgres(address).consume(1)
	w.onPostgres(testrig.EditURL(t, address, func(u *url.URL) {
		proxy, err := testrig.NewProxy(u.Host, 500*time.Millisecond)
		testrig.Check(t, err)
		t.Cleanup(proxy.Close)
		u.Host = proxy.Address()
	})).run("status").succeeds()
}
