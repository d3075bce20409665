package postgres_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

// after runs a statement, and then applies the events.
func after(statement string) handle {
	return func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		if _, err := tx.Exec(ctx, statement); err != nil {
			return err
		}
		return apply(ctx, tx, from, events)
	}
}

func noDeadLetters(t *testing.T) func(*setup) {
	return func(c *setup) {
		c.MaxAttempts, c.DeadLetterIf = 1, anyError
		c.DeadLetter = func(_ context.Context, _ processor.Partition, e *event, cause error) error {
			t.Errorf("event %d was dead-lettered: %v", e.SequenceNumber, cause)
			return nil
		}
	}
}

func TestTheWaitForAConnectionIsNotUnderTheHandlerTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	const timeout = 50 * time.Millisecond
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		if _, limited := ctx.Deadline(); !limited {
			t.Error("the handler has no deadline")
		}
		return apply(context.WithoutCancel(ctx), tx, from, events)
	}, noDeadLetters(t), func(c *setup) {
		c.HandlerTimeout = timeout
		c.pool.PrepareConn = func(ctx context.Context, _ *pgx.Conn) (bool, error) {
			if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) <= timeout {
				<-ctx.Done()
			}
			return true, ctx.Err()
		}
	})
	s.awaitExactlyOnce()
	s.wantTenures(1)
}

func TestAConnectionThatIsLostInTheHandlerIsNoAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	var once sync.Once
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		once.Do(func() { _, _ = tx.Exec(ctx, `select pg_terminate_backend(pg_backend_pid())`) })
		return apply(ctx, tx, from, events)
	}, noDeadLetters(t))
	s.awaitExactlyOnce()
}

func TestAHandlersOwnDeadlineIsAnAttemptAlthoughItClosesTheConnection(t *testing.T) {
	t.Parallel()
	s, dead := newSite(t, emulator.Options{}), make(chan int64, 1)
	s.send(1)
	s.start(func(ctx context.Context, tx pgx.Tx, _ processor.Partition, _ []*event) error {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_, err := tx.Exec(ctx, `select pg_sleep(5)`)
		return err
	}, oneAttempt(dead))
	testrig.Receive(t, "a dead letter", dead)
}

func TestAFormerOwnersLocksDoNotBlockOnStart(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	proceed := make(chan struct{})
	defer close(proceed)
	first := startInTransaction(t, s, proceed)
	s.start(apply, func(c *setup) {
		c.OnStart = func(ctx context.Context, p processor.Partition) error {
			_, err := s.db.Exec(ctx, `update totals set events = 0 where partition = $1`, p.ID)
			return err
		}
	})
	testrig.Check(t, first.stop())
	s.awaitExactlyOnce()
}

func TestADeferredCheckWaitsWithoutTheCheckpointsRow(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	run(t, s.db, `create table customers (id int primary key); insert into customers values (1);
		create table orders (customer int references customers deferrable initially deferred)`)
	testrig.Check(t, pgx.BeginFunc(t.Context(), s.db, func(other pgx.Tx) error {
		_, err := other.Exec(t.Context(), `select from customers for update`)
		testrig.Check(t, err)
		s.send(1)
		s.start(after(`insert into orders values (1)`))
		s.holds(`exists (select from pg_stat_activity where usename = current_user and application_name like 'baton %' and wait_event_type = 'Lock')`)
		_, err = other.Exec(t.Context(), `select from baton_records where name like '%/checkpoint/0' for update nowait`)
		return err
	}))
	s.awaitExactlyOnce()
}

func TestAConflictAtTheCommitIsNoAttempt(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	run(t, s.db, `create sequence tries;
		create function conflict() returns trigger language plpgsql as $$ begin
			case nextval('tries') when 1 then raise serialization_failure; when 2 then raise deadlock_detected; else return null; end case;
		end $$;
		create constraint trigger conflict after insert on effects deferrable initially deferred for each row execute function conflict()`)
	s.send(1)
	s.start(apply, noDeadLetters(t))
	s.awaitExactlyOnce()
}

func TestTheCheckpointDoesNotMakeSerializablePartitionsConflict(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 4})
	var calls atomic.Int64
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		calls.Add(1)
		_, err := tx.Exec(ctx, `insert into effects values ($1, $2, $3)`, from.ID, events[0].SequenceNumber, from.Epoch)
		return err
	}, noDeadLetters(t), func(c *setup) {
		c.MaxBatchSize, c.pool.ConnConfig.RuntimeParams["default_transaction_isolation"] = 1, "serializable"
	})
	s.holds(`(select count(*) from baton_records where name like '%/checkpoint/%' and metadata ? 'epoch') = 4`)
	run(t, s.db, `analyze baton_records`)
	s.send(50)
	// An update that has to leave its page can still conflict on the index.
	if s.awaitExactlyOnce(); calls.Load() > 210 {
		t.Errorf("200 events took %d calls", calls.Load())
	}
}

func TestAHandlerMaySetALocalRole(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	role, _ := newRole(t, s.db)
	run(t, s.db, "grant all on effects, totals to "+role)
	s.send(1)
	s.start(after("set local search_path = " + s.db.Config().ConnConfig.User + "; set local role " + role))
	s.awaitExactlyOnce()
}

func TestARawCommitStopsTheProcessorAlthoughAPanicOrATimeoutFollows(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	for _, fail := range []func(context.Context, pgx.Tx) error{
		func(context.Context, pgx.Tx) error { panic("after the commit") },
		func(ctx context.Context, tx pgx.Tx) error {
			ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			_, err := tx.Exec(ctx, `select pg_sleep(5)`)
			return err
		},
	} {
		w := s.start(func(ctx context.Context, tx pgx.Tx, _ processor.Partition, _ []*event) error {
			_, _ = tx.Exec(ctx, "commit")
			return fail(ctx, tx)
		})
		if err := testrig.Receive(t, "the end of Process", w.ran); err == nil || !strings.Contains(err.Error(), "the handler must not") {
			t.Errorf("Process returned %v", err)
		}
	}
}

func TestASavepointThatIsKeptRefusesEveryCall(t *testing.T) {
	t.Parallel()
	s, kept := newSite(t, emulator.Options{}), make(chan pgx.Tx, 2)
	s.send(1)
	w := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) (err error) {
		for range cap(kept) {
			if tx, err = tx.Begin(ctx); err != nil {
				return err
			}
			kept <- tx
		}
		return apply(ctx, tx, from, events)
	})
	s.awaitExactlyOnce()
	testrig.Check(t, w.stop())
	for range cap(kept) {
		if _, err := (<-kept).Exec(t.Context(), "select"); !errors.Is(err, pgx.ErrTxClosed) {
			t.Errorf("a savepoint that was kept returned %v", err)
		}
	}
}

func TestADeadLettersMarkIsSavedBeforeTheNextTransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(2)
	s.absent["0"] = []int64{0}
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		if events[0].SequenceNumber == 0 {
			return errors.New("poison")
		}
		var at string
		if err := tx.QueryRow(ctx, `select metadata->>'sequencenumber' from baton_records where name like '%/checkpoint/0'`).Scan(&at); at != "0" {
			t.Errorf("the transaction sees the checkpoint at %q (%v); want 0", at, err)
		}
		return apply(ctx, tx, from, events)
	}, oneAttempt(make(chan int64, 2)), func(c *setup) { c.MaxBatchSize = 1 })
	s.awaitExactlyOnce()
}

func TestADeadLettersMarkIsSavedAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	// No later batch, no timer and no shutdown saves it.
	s.start(after("select 1/0"), oneAttempt(make(chan int64, 1)))
	s.awaitCheckpoint(0)
}

func TestARoleThatSetsAnotherRoleEndsItsPredecessorsTransaction(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	open(t, s.db, nil)
	owner, _ := newRole(t, s.db)
	var login string
	login, s.address = newRole(t, s.db)
	run(t, s.db, "grant all on baton_records, effects, totals to "+owner+"; grant "+owner+" to "+login+"; alter role "+login+" set role = "+owner)
	s.send(1)
	proceed := make(chan struct{})
	defer close(proceed)
	first := startInTransaction(t, s, proceed)
	s.start(apply)
	testrig.Check(t, first.stop())
	s.awaitExactlyOnce()
}

// startInTransaction starts a worker whose handler applies its first batch, and then keeps the
// transaction open until proceed is closed. A handoff does not wait for it.
func startInTransaction(t *testing.T, s *site, proceed <-chan struct{}) *worker {
	t.Helper()
	entered := make(chan error)
	first := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		entered <- apply(ctx, tx, from, events)
		<-proceed
		return nil
	}, func(c *setup) { c.Timings.DrainTimeout = time.Millisecond })
	testrig.Check(t, testrig.Receive(t, "the first call", entered))
	return first
}
