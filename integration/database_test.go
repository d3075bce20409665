//go:build unix

package integration

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
)

// stores gives a new site each kind of store.
var stores = map[string]func(*site){
	"blob":     func(*site) {},
	"postgres": func(s *site) { s.usePostgres() },
}

// usePostgres makes an empty schema the site's store. The table is left for a process to
// create, so that it is that release's own. The test can only list it.
func (s *site) usePostgres() *pgxpool.Pool {
	s.t.Helper()
	s.database = testrig.Database(s.t)
	db, err := pgxpool.New(s.t.Context(), s.database)
	testrig.Check(s.t, err)
	s.t.Cleanup(db.Close)
	s.store = &awaitedTable{site: s, db: db}
	return db
}

// awaitedTable lists nothing until its table exists.
type awaitedTable struct {
	checkpointstore.Store // nil until then
	site                  *site
	db                    *pgxpool.Pool
}

func (a *awaitedTable) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	if a.Store == nil {
		store, err := postgres.New(ctx, a.db, &postgres.Options{ReadOnly: true})
		if errors.Is(err, checkpointstore.ErrNoContainer) {
			return checkpointstore.Listing{}, nil
		} else if err != nil {
			return checkpointstore.Listing{}, err
		}
		a.site.t.Cleanup(store.Close)
		a.Store = store
	}
	return a.Store.List(ctx, prefix)
}
