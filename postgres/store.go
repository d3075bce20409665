package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/processor"
)

const (
	// callTimeout is the deadline of a call whose context has none that is sooner.
	callTimeout = time.Minute
	// serializationRounds bounds the repeats of a statement that a strict default
	// isolation level refuses.
	serializationRounds = 10
)

// laneWidths has the connections of each lane. With two, a partition whose row is locked
// leaves the others a way through.
var laneWidths = [records.Lanes]int{records.HeartbeatLane: 1, records.GroupLane: 1, records.PartitionLane: 2}

// Options configures [New]. A zero field means its default.
type Options struct {
	// ReadOnly gives a store that needs only the right to SELECT. It creates no table,
	// and its writes fail. The default is to create the table if it is missing.
	ReadOnly bool
}

// Store is a [checkpointstore.Store] in the table baton_records. It is safe for concurrent
// use. Each of its calls gives up after a minute, or sooner if its context ends.
type Store struct {
	// handlers is the application's pool. Only handlers' transactions use it. All else goes
	// through lanes, so that a heartbeat never waits for the application.
	handlers *pgxpool.Pool
	// turns lets partitions ask that pool in order, for half of its places at most. A ping or
	// a login that gets no answer keeps its place long after the caller has given up, so
	// without this limit one outage could fill the pool.
	turns    *semaphore.Weighted
	lanes    []*lane // by records.Lane
	table    string  // qualified and quoted, since a handler may change the search path
	role     string  // as a new connection has it, since a handler may change that too
	readOnly bool
	// spent is a transaction that is over, and so refuses every call.
	spent pgx.Tx
}

// New opens the table baton_records on the pool's search path, and creates it if there
// is none. Many instances may do that at once. Nil options mean the defaults.
//
// Handlers take their transactions from pool. For all else the store keeps up to four
// connections of its own, with the pool's settings and hooks, until [Store.Close].
//
// A refused login or a missing right matches [checkpointstore.ErrAccessDenied]. A
// missing database, schema or table matches [checkpointstore.ErrNoContainer].
func New(ctx context.Context, pool *pgxpool.Pool, options *Options) (*Store, error) {
	if pool == nil {
		return nil, errors.New("the PostgreSQL pool is nil: use pgxpool.New")
	}
	s := &Store{handlers: pool, turns: semaphore.NewWeighted(int64(max(1, pool.Stat().MaxConns()/2))), readOnly: options != nil && options.ReadOnly}
	for _, width := range laneWidths {
		own, err := newOwnPool(context.WithoutCancel(ctx), pool.Config())
		if err != nil {
			s.Close()
			return nil, err
		}
		s.lanes = append(s.lanes, &lane{pool: own, senders: make(chan struct{}, width), waiting: make(chan *request)})
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.open(ctx, s.lanes[records.GroupLane].pool); err != nil {
		s.Close()
		return nil, fmt.Errorf("opening the PostgreSQL store: %w", explain(err))
	}
	return s, nil
}

// Close closes the store's own connections, and not the pool that [New] was given.
// Call it once the processor has stopped.
func (s *Store) Close() {
	var closing sync.WaitGroup
	for _, lane := range s.lanes {
		closing.Go(lane.pool.Close)
	}
	closing.Wait()
}

// Timings returns a 1 s heartbeat and a 5 s lease, for the Timings option of a processor
// or an admin.Group on this store. A call to a database is quick and is not billed, so a
// dead instance can be noticed sooner than the processor's defaults allow. Package service
// and "baton consume" use these timings by default when the store is PostgreSQL.
func Timings() processor.Timings {
	return processor.Timings{Heartbeat: time.Second, Lease: 5 * time.Second}
}

// under selects the names that start with $1. The comparison lets an index help on servers
// that have no plan for starts_with.
const under = `name >= $1 and starts_with(name, $1)`

// recordColumns are what scanRecord reads.
const recordColumns = `name, metadata, etag, modified`

func scanRecord(row pgx.CollectableRow) (r checkpointstore.Record, err error) {
	err = row.Scan(&r.Name, &r.Metadata, &r.ETag, &r.Modified)
	r.Modified = r.Modified.UTC()
	return r, err
}

// List implements [checkpointstore.Store].
func (s *Store) List(ctx context.Context, prefix string) (checkpointstore.Listing, error) {
	// The first row is no record: it gives the time.
	rows, err := call(ctx, s, "listing", prefix, scanRecord, sql(`select '', null::jsonb, '', statement_timestamp()
		union all select `+recordColumns+` from `+s.table+` where `+under+` order by 1`, prefix))
	if err != nil {
		return checkpointstore.Listing{}, err
	}
	return checkpointstore.Listing{Time: rows[0].Modified, Records: rows[1:]}, nil
}

// Folders implements [checkpointstore.Store].
func (s *Store) Folders(ctx context.Context, prefix string) ([]string, error) {
	return call(ctx, s, "listing", prefix, pgx.RowTo[string], sql(`select distinct split_part(rest, '/', 1) collate "C" from
		(select substr(name, length($1) + 1) rest from `+s.table+` where `+under+`) names
		where strpos(rest, '/') > 0 order by 1`, prefix))
}

// Get implements [checkpointstore.Store].
func (s *Store) Get(ctx context.Context, name string) (checkpointstore.Record, bool, error) {
	return s.record(ctx, "reading", name, sql(`select `+recordColumns+` from `+s.table+` where name = $1`, name))
}

// Put implements [checkpointstore.Store].
func (s *Store) Put(ctx context.Context, name string, metadata map[string]string, etag string) (checkpointstore.Record, bool, error) {
	switch {
	case s.readOnly:
		return checkpointstore.Record{}, false, errReadOnly
	case etag == "":
		return s.record(ctx, "creating", name, sql(`insert into `+s.table+` (`+recordColumns+`)
			values ($1, $2::jsonb, $3, clock_timestamp()) on conflict (name) do nothing returning `+recordColumns, name, encode(metadata), newETag()))
	}
	return s.record(ctx, "updating", name, sql(`update `+s.table+` set metadata = $2::jsonb, etag = $3, modified = clock_timestamp()
		where name = $1 and etag = $4 returning `+recordColumns, name, encode(metadata), newETag(), etag))
}

// Delete implements [checkpointstore.Store].
func (s *Store) Delete(ctx context.Context, name, etag string) (bool, error) {
	switch {
	case s.readOnly:
		return false, errReadOnly
	case etag == "":
		return false, errors.New("deleting a record needs its ETag")
	}
	_, deleted, err := s.record(ctx, "deleting", name, sql(`delete from `+s.table+` where name = $1 and etag = $2 returning `+recordColumns, name, etag))
	return deleted, err
}

// record runs a statement that returns a record or nothing.
func (s *Store) record(ctx context.Context, verb, name string, query statement) (checkpointstore.Record, bool, error) {
	rows, err := call(ctx, s, verb, name, scanRecord, query)
	if len(rows) == 0 {
		return checkpointstore.Record{}, false, err
	}
	return rows[0], true, nil
}

// call runs statements as one transaction in the context's lane, and returns the rows of the last.
func call[T any](ctx context.Context, s *Store, verb, name string, scan pgx.RowToFunc[T], statements ...statement) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lane := s.lanes[records.LaneOf(ctx)]
	for round := 1; ; round++ {
		var found []T // the lane may still fill it after a failure
		err := lane.do(ctx, statements, func(rows pgx.Rows) (err error) {
			found, err = pgx.CollectRows(rows, scan)
			return err
		})
		if err == nil {
			return found, nil
		}
		if codeOf(err) == readOnlyTransaction {
			lane.pool.Reset() // after a failover, a new connection may find the primary
		}
		if codeOf(err) != serializationFailure || round == serializationRounds {
			return nil, fmt.Errorf("%s %q in PostgreSQL: %w", verb, name, explain(err))
		}
	}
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
