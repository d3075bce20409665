package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/postgres"
	"github.com/ehbaton/baton/processor"
)

// proxied returns a proxy to a database, and the URL that leads through it.
func proxied(t *testing.T, address string, roundTrip time.Duration) (proxy *testrig.Proxy, through string) {
	t.Helper()
	through = testrig.EditURL(t, address, func(u *url.URL) {
		var err error
		proxy, err = testrig.NewProxy(u.Host, roundTrip)
		testrig.Check(t, err)
		u.Host = proxy.Address()
	})
	t.Cleanup(proxy.Close)
	return proxy, through
}

// startBehindProxy starts a worker at PostgreSQL's timings, for which any attempt that fails is an error.
func (s *site) startBehindProxy(handle func(*testrig.Proxy) handle, options ...func(*setup)) (*worker, *testrig.Proxy) {
	var proxy *testrig.Proxy
	proxy, s.address = proxied(s.t, s.address, 0)
	timings := func(c *setup) { c.Timings = postgres.Timings() }
	w := s.start(handle(proxy), append([]func(*setup){timings, noDeadLetters(s.t)}, options...)...)
	s.t.Cleanup(proxy.Close) // or closing the pools would wait for their silent connections
	return w, proxy
}

// together runs subtests that mostly wait all at once, however few may run in parallel.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, *site, T)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, siteOn(t, testrig.Database(t), emulator.Options{}), c) })
		})
	}
	running.Wait()
}

func TestWorkGoesOnAfterIdleConnectionsFallSilent(t *testing.T) {
	t.Parallel()
	together(t, map[string]bool{"at the pool's ping": true, "at BEGIN": false}, func(t *testing.T, s *site, ping bool) {
		w, proxy := s.startBehindProxy(func(*testrig.Proxy) handle { return apply }, func(c *setup) {
			c.pool.MinConns, c.pool.MaxConns = 12, 12
			c.pool.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return ping }
		})
		s.send(1)
		s.awaitExactlyOnce()
		testrig.Until(t, "the pool is full and idle", func() bool { return w.pool.Stat().IdleConns() == 12 })
		proxy.SilencePresent()
		s.send(1)
		s.awaitExactlyOnce()
	})
}

func TestAConnectionThatFallsSilentInATransactionIsNoticedAndIsNoAttempt(t *testing.T) {
	t.Parallel()
	exec := func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "select")
		return err
	}
	together(t, map[string]func(context.Context, pgx.Tx) error{
		"in Exec":     exec,
		"in QueryRow": func(ctx context.Context, tx pgx.Tx) error { return tx.QueryRow(ctx, "select").Scan() },
		"in a batch": func(ctx context.Context, tx pgx.Tx) error {
			return tx.SendBatch(ctx, &pgx.Batch{QueuedQueries: []*pgx.QueuedQuery{{SQL: "select"}}}).Close()
		},
		"in COPY": func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"epoch"}, pgx.CopyFromRows(nil))
			return err
		},
		"in the commit": func(context.Context, pgx.Tx) error { return nil },
		"under a deadline": func(ctx context.Context, tx pgx.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			return exec(ctx, tx)
		},
		"with a panic": func(ctx context.Context, tx pgx.Tx) error { panic(exec(ctx, tx)) },
	}, func(t *testing.T, s *site, unheard func(context.Context, pgx.Tx) error) {
		var silenced atomic.Bool
		s.send(1)
		w, _ := s.startBehindProxy(func(proxy *testrig.Proxy) handle {
			return func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
				if err := apply(ctx, tx, from, events); err != nil || silenced.Swap(true) {
					return err
				}
				proxy.SilencePresent()
				return unheard(ctx, tx)
			}
		})
		s.awaitExactlyOnce()
		w.wantWarning(t, "fell silent")
	})
}

func (w *worker) wantWarning(t *testing.T, text string) {
	t.Helper()
	testrig.Until(t, "a warning has "+text, func() bool { return strings.Contains(strings.Join(w.warnings(), "\n"), text) })
}

func TestASlowHandlerIsNotTakenForASilentConnection(t *testing.T) {
	t.Parallel()
	const slow = 9 * time.Second // silence is noticed within 8 s
	together(t, map[string]func(context.Context, pgx.Tx) error{
		"in a statement": func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "select pg_sleep($1)", slow.Seconds())
			return err
		},
		"with the bare connection": func(_ context.Context, tx pgx.Tx) error {
			tx.Conn()
			time.Sleep(slow)
			return nil
		},
		"over the rows of a batch": func(ctx context.Context, tx pgx.Tx) error {
			var batch pgx.Batch
			batch.Queue("select").Query(func(rows pgx.Rows) error {
				for rows.Next() {
					time.Sleep(slow)
				}
				return nil
			})
			return tx.SendBatch(ctx, &batch).Close()
		},
		"over a row for COPY": func(ctx context.Context, tx pgx.Tx) error {
			_, err := tx.CopyFrom(ctx, pgx.Identifier{"effects"}, []string{"epoch"}, pgx.CopyFromFunc(func() ([]any, error) {
				time.Sleep(slow)
				return nil, nil
			}))
			return err
		},
	}, func(t *testing.T, s *site, dawdle func(context.Context, pgx.Tx) error) {
		var calls atomic.Int64
		s.send(1)
		s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
			calls.Add(1)
			return errors.Join(dawdle(ctx, tx), apply(ctx, tx, from, events))
		})
		if s.awaitExactlyOnce(); calls.Load() != 1 {
			t.Errorf("the handler was called %d times", calls.Load())
		}
	})
}

func TestHeartbeatsAndListingsDoNotWaitBehindOtherCalls(t *testing.T) {
	t.Parallel()
	ctx, address := t.Context(), testrig.Database(t)
	db, group := connect(t, address), records.NewGroup(open(t, connect(t, address), nil), "namespace/hub/group", 2*testrig.Patience)
	checkpoint, _, err := group.PutCheckpoint(ctx, records.Checkpoint{Partition: "0"})
	testrig.Check(t, err)
	peer, _, err := group.PutMember(ctx, records.Member{ID: "peer"})
	testrig.Check(t, err)
	own, _, err := group.PutMember(ctx, records.Member{ID: "own"})
	testrig.Check(t, err)

	var calls sync.WaitGroup
	defer calls.Wait()
	locks, err := db.Begin(ctx)
	testrig.Check(t, err)
	defer func() { _ = locks.Rollback(ctx) }()
	_, err = locks.Exec(ctx, `select from baton_records where name not like '%/own' for update`)
	testrig.Check(t, err)
	blocked := func(count int) {
		(&site{t: t, db: db}).holds(`count(*) >= $1 from pg_stat_activity where usename = current_user and wait_event_type = 'Lock'`, count)
	}
	soon, cancel := context.WithTimeout(ctx, testrig.Patience)
	defer cancel()
	for i := range 8 {
		calls.Go(func() { _, _, _ = group.PutCheckpoint(ctx, checkpoint) })
		blocked(min(i+1, 2))
	}
	_, err = group.List(soon)
	testrig.Check(t, err)
	calls.Go(func() { _, _ = group.DeleteMember(ctx, peer) })
	blocked(3)
	_, _, err = group.PutMember(soon, own)
	testrig.Check(t, err)
	_, err = group.Member(soon, own.ID)
	testrig.Check(t, err)
}

func TestManyPartitionsCallsShareRoundTripsAndFailAlone(t *testing.T) {
	t.Parallel()
	for name, reach := range map[string]func(testing.TB, string) string{
		"directly": func(_ testing.TB, address string) string { return address }, "through PgBouncer": testrig.PgBouncer,
	} {
		t.Run(name, func(t *testing.T) {
			const partitions, refused = 256, 100
			address := testrig.Database(t)
			_, distant := proxied(t, reach(t, address), 30*time.Millisecond)
			var writes atomic.Int64
			group := records.NewGroup(open(t, countingWrites(t, distant, &writes), nil), "namespace/hub/group", testrig.Patience)
			run(t, connect(t, address), fmt.Sprintf(`alter table baton_records add check (name not like '%%/%d')`, refused))
			var calls errgroup.Group
			for i := range partitions {
				calls.Go(func() error {
					if _, written, err := group.PutCheckpoint(t.Context(), records.Checkpoint{Partition: strconv.Itoa(i)}); written == (i == refused) {
						return errors.Join(fmt.Errorf("partition %d: written is %t", i, written), err)
					}
					return nil
				})
			}
			if testrig.Check(t, calls.Wait()); writes.Load() > partitions/2 {
				t.Errorf("%d calls took %d writes to the network", partitions, writes.Load())
			}
		})
	}
}

func TestPreparedStatementsThatPgBouncerLosesAreNoAttemptAndTheSettingIsNamed(t *testing.T) {
	t.Parallel()
	// Each does what a pooler does when it hands the client another server's session.
	together(t, map[string]string{
		"in the handler": "deallocate all; execute lost",
		"twice prepared": "prepare twice as select; prepare twice as select",
		"in the commit":  "deallocate all",
	}, func(t *testing.T, s *site, statement string) {
		var once sync.Once
		s.send(2)
		w := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
			err := apply(ctx, tx, from, events)
			if events[0].SequenceNumber == 1 {
				once.Do(func() { _, err = tx.Exec(ctx, statement) })
			}
			if err != nil {
				return processor.Permanent(errors.New("the order is bad"))
			}
			return nil
		}, noDeadLetters(t), func(c *setup) { c.MaxBatchSize, c.pool.MaxConns = 1, 1 })
		s.awaitExactlyOnce()
		w.wantWarning(t, "default_query_exec_mode=exec")
	})
}

func TestPgBouncerWithoutPreparedStatementsDeadLettersNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 4})
	s.address = testrig.PgBouncer(t, s.address)
	s.send(20)
	s.start(apply, noDeadLetters(t), func(c *setup) { c.MaxBatchSize = 1 }).wantWarning(t, "max_prepared_statements")
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(message []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(message)
}

func countingWrites(t *testing.T, address string, writes *atomic.Int64) *pgxpool.Pool {
	t.Helper()
	config, err := pgxpool.ParseConfig(address)
	testrig.Check(t, err)
	config.ConnConfig.DialFunc = func(ctx context.Context, kind, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, kind, address)
		return countedConn{conn, writes}, err
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	testrig.Check(t, err)
	t.Cleanup(pool.Close)
	return pool
}
