package postgres

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// ownPoolSize is far above what a lane uses. A connection that is opening or closing on
	// a dead network keeps its place in a pool, and must not keep out one that would work.
	ownPoolSize = 16
	// connectTimeout is for each address, where the pool sets none.
	connectTimeout = 5 * time.Second
	// firstPatience is how long a ping or a BEGIN may take. It doubles with each try up to
	// lastPatience, since a slow hook or PgBouncer's queue can be the cause too.
	firstPatience, lastPatience = 3 * time.Second, 30 * time.Second
)

// newOwnPool returns an empty pool with the settings and hooks of the application's.
func newOwnPool(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pingTimeout := cmp.Or(config.PingTimeout, connectTimeout)
	if options := config.New2Options; options != nil {
		options.MaxConns, options.MinConns, options.MinIdleConns = ownPoolSize, new(int32(0)), new(int32(0))
		options.ConnectTimeout = cmp.Or(options.ConnectTimeout, new(lastPatience)) // this one is for all addresses
		options.PingTimeout = &pingTimeout
		options.Connection.DefaultQueryExecMode = new(pgx.QueryExecModeExec)
		return pgxpool.New2(ctx, config.ConnString(), *options)
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = ownPoolSize, 0, 0
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.PingTimeout = pingTimeout
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	return pgxpool.NewWithConfig(ctx, config)
}

// closeIdle is for when one of a pool's connections has stopped answering. The others have
// probably stopped too, and each would cost another timeout.
func closeIdle(pool *pgxpool.Pool) {
	// With none idle, a reset would only discard a connection that is slow to open.
	if pool.Stat().IdleConns() > 0 {
		pool.Reset()
	}
}

// release frees a broken connection's place at once. pgx would wait for the server's goodbye.
func release(conn *pgxpool.Conn) {
	if session := conn.Conn().PgConn(); session.IsClosed() {
		_ = session.Conn().Close() // it may be closed already
	}
	conn.Release()
}

// acquire takes a connection from the application's pool, whose timeouts the store cannot set.
// It waits for as long as the connections are in use, but not for a ping that gets no answer.
// It asks again only once the server is reachable.
func (s *Store) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	if err := s.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turns.Release(1)
	for patience := firstPatience; ; patience = min(2*patience, lastPatience) {
		deadline := time.Now().Add(patience)
		asking, cancel := context.WithDeadline(ctx, deadline)
		conn, err := s.handlers.Acquire(asking)
		if cancel(); err == nil || time.Now().Before(deadline) {
			return conn, err
		}
		if closeIdle(s.handlers); !s.awaitServer(ctx) {
			return nil, ctx.Err()
		}
	}
}
