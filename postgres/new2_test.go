package postgres_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestAPoolFromNew2GivesTheStoreItsSettingsAndHooks(t *testing.T) {
	t.Parallel()
	var logins atomic.Int64
	pool, err := pgxpool.New2(t.Context(), testrig.PgBouncer(t, testrig.Database(t))+"&pool_max_conns=1", pgxpool.Options{
		AfterConnect: func(context.Context, *pgx.Conn) error {
			logins.Add(1)
			return nil
		},
	})
	testrig.Check(t, err)
	t.Cleanup(pool.Close)
	for _, name := range []string{"a", "b"} {
		if _, written, err := open(t, pool, nil).Put(t.Context(), name, nil, ""); !written {
			t.Errorf("the store could not write: %v", err)
		}
	}
	if used := pool.Stat().NewConnsCount(); logins.Load() == 0 || used > 0 {
		t.Errorf("the hook saw %d logins, and %d were the application's pool's", logins.Load(), used)
	}
}
