package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/checkpointstore/storetest"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
)

func connect(t *testing.T, address string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(context.Background(), address)
	testrig.Check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func open(t *testing.T, pool *pgxpool.Pool, options *postgres.Options) *postgres.Store {
	t.Helper()
	store, err := postgres.New(t.Context(), pool, options)
	testrig.Check(t, err)
	t.Cleanup(store.Close)
	return store
}

func run(t *testing.T, pool *pgxpool.Pool, statement string, args ...any) {
	t.Helper()
	_, err := pool.Exec(t.Context(), statement, args...)
	testrig.Check(t, err)
}

// newRole returns the name and the URL of a role that may only log in and see the schema.
func newRole(t *testing.T, admin *pgxpool.Pool) (role, address string) {
	t.Helper()
	role = "role_" + strings.ToLower(rand.Text())
	run(t, admin, fmt.Sprintf("create role %s login password 'sesame'; grant usage on schema %s to %[1]s; alter role %[1]s set search_path = %[2]s", role, admin.Config().ConnConfig.User))
	return role, testrig.EditURL(t, admin.Config().ConnString(), func(u *url.URL) { u.User = url.UserPassword(role, "sesame") })
}

func wantRefusal(t *testing.T, address string, options *postgres.Options, kind error, text string) {
	t.Helper()
	_, err := postgres.New(t.Context(), connect(t, address), options)
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("New returned %v; want %q, matching %v", err, text, kind)
	}
	testrig.EditURL(t, address, func(u *url.URL) {
		if password, _ := u.User.Password(); strings.Contains(err.Error(), password) {
			t.Errorf("the error has the password: %v", err)
		}
	})
}

func TestTheStoreKeepsTheContract(t *testing.T) {
	t.Parallel()
	for name, reach := range map[string]func(t *testing.T, address string) string{
		"directly": func(_ *testing.T, address string) string { return address },
		"when serializable": func(_ *testing.T, address string) string {
			return address + "&default_transaction_isolation=serializable"
		},
		"through PgBouncer": func(t *testing.T, address string) string { return testrig.PgBouncer(t, address) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool := connect(t, reach(t, testrig.Database(t)))
			store := open(t, pool, nil)
			storetest.Run(t, func(t *testing.T) checkpointstore.Store {
				run(t, pool, "delete from baton_records")
				return store
			})
		})
	}
}

func TestManyCreateTheTableAtOnce(t *testing.T) {
	t.Parallel()
	pool := connect(t, testrig.Database(t))
	for range 3 {
		var starts errgroup.Group
		for range 8 {
			starts.Go(func() error {
				store, err := postgres.New(t.Context(), pool, nil)
				if err == nil {
					store.Close()
				}
				return err
			})
		}
		testrig.Check(t, starts.Wait())
		run(t, pool, "drop table baton_records")
	}
}

func TestARoleNeedsOnlyRightsOnTheTableOnceItExists(t *testing.T) {
	t.Parallel()
	admin, readOnly := connect(t, testrig.Database(t)), &postgres.Options{ReadOnly: true}
	role, address := newRole(t, admin)
	wantRefusal(t, address, nil, checkpointstore.ErrAccessDenied, "a role that may create tables")
	open(t, admin, nil)
	wantRefusal(t, address, readOnly, checkpointstore.ErrAccessDenied, "GRANT SELECT ON "+admin.Config().ConnConfig.User+".baton_records")

	run(t, admin, "grant select on baton_records to "+role)
	_, err := open(t, connect(t, address), readOnly).List(t.Context(), "")
	testrig.Check(t, err)
	wantRefusal(t, address, nil, checkpointstore.ErrAccessDenied, "GRANT INSERT, UPDATE, DELETE ON")

	run(t, admin, "grant insert, update, delete on baton_records to "+role)
	if _, written, err := open(t, connect(t, address), nil).Put(t.Context(), "a", nil, ""); !written {
		t.Errorf("the role could not write: %v", err)
	}
	if _, _, err := open(t, admin, readOnly).Put(t.Context(), "b", nil, ""); !errors.Is(err, checkpointstore.ErrAccessDenied) {
		t.Errorf("a write to a read-only store returned %v", err)
	}
}

func TestWrongSettingsAreRefusedClearlyAndCreateNothing(t *testing.T) {
	t.Parallel()
	address := testrig.Database(t)
	edited := func(edit func(*url.URL)) string { return testrig.EditURL(t, address, edit) }
	wantRefusal(t, edited(func(u *url.URL) { u.User = url.UserPassword("postgres", "guessed") }), nil, checkpointstore.ErrAccessDenied, "password authentication failed")
	wantRefusal(t, edited(func(u *url.URL) { u.Path = "absent" }), nil, checkpointstore.ErrNoContainer, `database "absent" does not exist`)
	wantRefusal(t, address+"&search_path=absent", nil, checkpointstore.ErrNoContainer, "no schema")
	for range 2 {
		wantRefusal(t, address, &postgres.Options{ReadOnly: true}, checkpointstore.ErrNoContainer, "there is no table baton_records")
	}
}

func TestPgBouncersRefusalsAreToldApart(t *testing.T) {
	t.Parallel()
	address := testrig.PgBouncer(t, testrig.Database(t))
	edited := func(edit func(*url.URL)) string { return testrig.EditURL(t, address, edit) }
	wantRefusal(t, edited(func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "guessed") }), nil, checkpointstore.ErrAccessDenied, "authentication failed")
	wantRefusal(t, edited(func(u *url.URL) { u.User = url.UserPassword("nobody", "guessed") }), nil, checkpointstore.ErrAccessDenied, "authentication failed")
	wantRefusal(t, edited(func(u *url.URL) { u.Path = "absent" }), nil, checkpointstore.ErrNoContainer, `"absent"`)
}

func TestANewerFormatAndAStrangersTableAreRefused(t *testing.T) {
	t.Parallel()
	address := testrig.Database(t)
	pool := connect(t, address)
	open(t, pool, nil)
	run(t, pool, "comment on table baton_records is 'baton format 2'")
	wantRefusal(t, address, nil, nil, "has format 2")
	run(t, pool, "comment on table baton_records is null")
	open(t, pool, nil)
	run(t, pool, "drop table baton_records; create table baton_records (name text)")
	wantRefusal(t, address, nil, nil, "is not Baton's")
}
