// Package postgres keeps a consumer group's state in a PostgreSQL table, and applies
// events to the same database exactly once.
//
// [Store.Handler] covers only what the handler writes in its transaction. Whatever else
// it does, such as a call to another service, can happen again, and so can DeadLetter.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/processor"
)

const (
	// ownConnections is the most that a store opens for itself.
	ownConnections = 3
	// connectTimeout applies where the pool sets none. Without one, attempts on a dead
	// network would use up the store's connections for minutes.
	connectTimeout = 5 * time.Second
	// beginTimeout bounds a BEGIN on a dead connection, and leaves time for PgBouncer's queue.
	beginTimeout = 30 * time.Second
	// quickChecks is how long deferred checks may take and still be sent with the commit.
	quickChecks = 500 * time.Millisecond
	// serializationRounds bounds the repeats of a statement that a strict default
	// isolation level refuses.
	serializationRounds = 10
)

// Options configures [New].
type Options struct {
	// ReadOnly gives a store that needs only the right to SELECT. It creates no table,
	// and its writes fail. The default is to create the table if it is missing.
	ReadOnly bool
}

// Store is a [checkpointstore.Store] in the table baton_records.
type Store struct {
	// handlers is the application's pool. All but their transactions go through own,
	// so that a heartbeat never waits for the application.
	handlers, own *pgxpool.Pool
	table         string // qualified and quoted, since a handler may change the search path
	role          string // as a new connection has it, since a handler may change that too
	readOnly      bool
	// spent is a transaction that is over, and so refuses every call.
	spent pgx.Tx
}

// New opens the table baton_records on the pool's search path, and creates it if there
// is none. Many instances may do that at once. Nil options mean the defaults.
//
// Handlers take their transactions from pool. For all else the store opens up to three
// connections of its own, with the pool's settings and hooks, until [Store.Close].
//
// A refused login or a missing right matches [checkpointstore.ErrAccessDenied]. A
// missing database, schema or table matches [checkpointstore.ErrNoContainer].
func New(ctx context.Context, pool *pgxpool.Pool, options *Options) (*Store, error) {
	if pool == nil {
		return nil, errors.New("the PostgreSQL pool is nil: use pgxpool.New")
	}
	config := pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = ownConnections, 0, 0
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.PingTimeout = cmp.Or(config.PingTimeout, config.ConnConfig.ConnectTimeout)
	// This mode prepares nothing on the session, which PgBouncer would not keep.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	own, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	s := &Store{handlers: pool, own: own, readOnly: options != nil && options.ReadOnly}
	if err := s.open(ctx); err != nil {
		own.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", explain(err))
	}
	return s, nil
}

// Close closes the store's own connections, and not the pool that [New] was given.
// Call it once the processor has stopped.
func (s *Store) Close() { s.own.Close() }

// Timings returns a 1 s heartbeat and a 5 s lease. A call to a database is quick and has
// no price, so a dead instance can be noticed sooner than the defaults allow.
func Timings() processor.Timings {
	return processor.Timings{Heartbeat: time.Second, Lease: 5 * time.Second}
}

// under selects the names that start with $1. The comparison lets an index help on servers
// that have no plan for starts_with.
const under = `name >= $1 and starts_with(name, $1)`

// List implements [checkpointstore.Store].
func (s *Store) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	var listing checkpointstore.Listing
	// The outer join gives the time even with no record.
	query := `select statement_timestamp(), name, metadata, etag, modified from (select) clock
		left join ` + s.table + ` on ` + under + ` order by name`
	err := s.call("listing", prefix, func() error {
		listing.Records = nil
		var name, etag *string
		var metadata map[string]string
		var modified *time.Time
		rows, _ := s.own.Query(ctx, query, prefix) // rows has the error too
		_, err := pgx.ForEachRow(rows, []any{&listing.Time, &name, &metadata, &etag, &modified}, func() error {
			if name != nil {
				listing.Records = append(listing.Records, checkpointstore.Record{Name: *name, Metadata: metadata, ETag: *etag, Modified: modified.UTC()})
			}
			metadata = nil
			return nil
		})
		return err
	})
	if err != nil {
		return checkpointstore.Listing{}, err
	}
	listing.Time = listing.Time.UTC()
	return listing, nil
}

// Folders implements [checkpointstore.Store].
func (s *Store) Folders(ctx context.Context, prefix string) (folders []string, err error) {
	query := `select distinct split_part(rest, '/', 1) collate "C" from
		(select substr(name, length($1) + 1) rest from ` + s.table + ` where ` + under + `) names
		where strpos(rest, '/') > 0 order by 1`
	err = s.call("listing", prefix, func() (err error) {
		rows, _ := s.own.Query(ctx, query, prefix) // rows has the error too
		folders, err = pgx.CollectRows(rows, pgx.RowTo[string])
		return err
	})
	return folders, err
}

// Get implements [checkpointstore.Store].
func (s *Store) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	return s.record(ctx, "reading", name, `select metadata, etag, modified from `+s.table+` where name = $1`, name)
}

// Put implements [checkpointstore.Store].
func (s *Store) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	const returning = ` returning metadata, etag, modified`
	switch {
	case s.readOnly:
		return checkpointstore.Record{}, false, errReadOnly
	case etag == "":
		return s.record(ctx, "creating", name, `insert into `+s.table+` (name, metadata, etag, modified)
			values ($1, $2::jsonb, $3, clock_timestamp()) on conflict (name) do nothing`+returning, name, encode(metadata), newETag())
	}
	return s.record(ctx, "updating", name, `update `+s.table+` set metadata = $2::jsonb, etag = $3, modified = clock_timestamp()
		where name = $1 and etag = $4`+returning, name, encode(metadata), newETag(), etag)
}

// Delete implements [checkpointstore.Store].
func (s *Store) Delete(ctx context.Context, name, etag string) (bool, error) {
	switch {
	case s.readOnly:
		return false, errReadOnly
	case etag == "":
		return false, errors.New("deleting a record needs its ETag")
	}
	_, deleted, err := s.record(ctx, "deleting", name, `delete from `+s.table+` where name = $1 and etag = $2 returning metadata, etag, modified`, name, etag)
	return deleted, err
}

// record runs a statement that returns a record or nothing.
func (s *Store) record(ctx context.Context, verb, name, query string, args ...any) (checkpointstore.Record, bool, error) {
	r := checkpointstore.Record{Name: name}
	err := s.call(verb, name, func() error { return s.own.QueryRow(ctx, query, args...).Scan(&r.Metadata, &r.ETag, &r.Modified) })
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return checkpointstore.Record{}, false, nil
	case err != nil:
		return checkpointstore.Record{}, false, err
	}
	r.Modified = r.Modified.UTC()
	return r, true, nil
}

func (s *Store) call(verb, name string, do func() error) error {
	err := do()
	for round := 1; round < serializationRounds && codeOf(err) == serializationFailure; round++ {
		err = do()
	}
	if codeOf(err) == readOnlyTransaction {
		s.own.Reset() // after a failover, a new connection may find the primary
	}
	if err != nil {
		return fmt.Errorf("%s %q in PostgreSQL: %w", verb, name, explain(err))
	}
	return nil
}

// newETag is random, since a counter would repeat in a database that has lost commits.
func newETag() string { return rand.Text() }

func encode(metadata map[string]string) string {
	lowered := make(map[string]string, len(metadata))
	for key, value := range metadata {
		lowered[strings.ToLower(key)] = value
	}
	text, _ := json.Marshal(lowered) // strings cannot fail
	return string(text)
}
