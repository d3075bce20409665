package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/postgres"
)

// database is a PostgreSQL store that opens at its first call, as a container's client
// does. Until a command writes, it creates nothing and needs only the right to read.
type database struct {
	given          *pgxpool.Config
	pool           *pgxpool.Pool // only carries the settings, until OpenForHandlers
	reader, writer atomic.Pointer[postgres.Store]
}

func newDatabase(given *pgxpool.Config) (*database, error) {
	config := given.Copy()
	// The reader's connections are of no use once there is a writer.
	config.MaxConnIdleTime = min(config.MaxConnIdleTime, time.Minute)
	config.MinConns, config.MinIdleConns = 0, 0
	config.ConnConfig.DialFunc = listen(config.ConnConfig.DialFunc)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	return &database{given: given, pool: pool}, err
}

// OpenForHandlers opens a PostgreSQL store anew, on a pool with all of the URL's settings, for
// handlers' transactions. Nothing may use the store meanwhile. [Endpoints.Close] closes both.
func (e Endpoints) OpenForHandlers(ctx context.Context) (*postgres.Store, *pgxpool.Pool, error) {
	d := e.database
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), d.given)
	if err != nil {
		return nil, nil, err
	}
	d.close()
	*d = database{given: d.given, pool: pool}
	store, err := d.open(ctx, true)
	return store, pool, err
}

func (d *database) address() string {
	c := d.pool.Config().ConnConfig
	return fmt.Sprintf("baton_records at %s:%d/%s", c.Host, c.Port, cmp.Or(c.Database, c.User))
}

func (d *database) open(ctx context.Context, write bool) (*postgres.Store, error) {
	slot := &d.reader
	if write || d.writer.Load() != nil {
		slot = &d.writer
	}
	if slot.Load() == nil {
		store, err := postgres.New(ctx, d.pool, &postgres.Options{ReadOnly: slot == &d.reader})
		if err != nil {
			return nil, d.explain(err)
		}
		if !slot.CompareAndSwap(nil, store) {
			store.Close()
		}
	}
	return slot.Load(), nil
}

// explain adds the cause of a refused login that the server's own words hide.
func (d *database) explain(err error) error {
	_, atLogin := errors.AsType[*pgconn.ConnectError](err)
	if c := d.pool.Config(); atLogin && errors.Is(err, checkpointstore.ErrAccessDenied) && c.ConnConfig.Password == "" && c.BeforeConnect == nil {
		return fmt.Errorf("%w; the URL has no password, and an Azure identity is used only for hosts named as Azure's PostgreSQL servers are", err)
	}
	return err
}

func (d *database) close() {
	for _, store := range []*postgres.Store{d.reader.Load(), d.writer.Load()} {
		if store != nil {
			store.Close()
		}
	}
	d.pool.Close()
}

func (d *database) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	store, err := d.open(ctx, false)
	if err != nil {
		return checkpointstore.Listing{}, err
	}
	return store.List(ctx, prefix)
}

func (d *database) Folders(ctx context.Context, prefix string) ([]string, error) {
	store, err := d.open(ctx, false)
	if err != nil {
		return nil, err
	}
	return store.Folders(ctx, prefix)
}

func (d *database) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	store, err := d.open(ctx, false)
	if err != nil {
		return checkpointstore.Record{}, false, err
	}
	return store.Get(ctx, name)
}

func (d *database) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	store, err := d.open(ctx, true)
	if err != nil {
		return checkpointstore.Record{}, false, err
	}
	return store.Put(ctx, name, metadata, etag)
}

func (d *database) Delete(ctx context.Context, name, etag string) (bool, error) {
	store, err := d.open(ctx, true)
	if err != nil {
		return false, err
	}
	return store.Delete(ctx, name, etag)
}
