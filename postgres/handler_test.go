package postgres_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/partitionclient"
	"github.com/ehbaton/baton/processor"
)

func busyTimer(c *setup) { c.Timings.Checkpoint = 2 * time.Millisecond }

func anyError(error) bool { return true }

func oneAttempt(dead chan<- int64) func(*setup) {
	return func(c *setup) {
		c.MaxAttempts, c.DeadLetterIf = 1, anyError
		c.DeadLetter = func(_ context.Context, _ processor.Partition, e *event, _ error) error {
			dead <- e.SequenceNumber
			return nil
		}
	}
}

func (s *site) wantTenures(count int) {
	s.t.Helper()
	var got int
	testrig.Check(s.t, s.db.QueryRow(s.t.Context(), `select count(distinct epoch) from effects`).Scan(&got))
	if got != count {
		s.t.Errorf("%d tenures wrote effects; want %d", got, count)
	}
}

func TestCommitsAndTheTimerShareTheCheckpointThroughDeadLettersAndGaps(t *testing.T) {
	t.Parallel()
	for name, timer := range map[string]func(*setup){"a busy timer": busyTimer, "no timer": func(*setup) {}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, poison, dead := newSite(t, emulator.Options{}), []int64{0, 17, 18, 60, 201}, make(chan int64, 10)
			s.send(100)
			testrig.Check(t, s.hub.AppendMarker("0"))
			s.send(100)
			s.absent["0"] = append(poison, 100)
			w := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
				slices.Reverse(events)
				if err := apply(ctx, tx, from, events); err != nil || !slices.ContainsFunc(events, func(e *event) bool { return slices.Contains(poison, e.SequenceNumber) }) {
					return err
				}
				return errors.New("poison")
			}, timer, oneAttempt(dead), func(c *setup) { c.MaxBatchSize = 8 })
			s.awaitExactlyOnce()
			s.send(1)
			for _, want := range poison {
				if got := testrig.Receive(t, "a dead letter", dead); got != want {
					t.Errorf("event %d was dead-lettered; want %d", got, want)
				}
			}
			testrig.Check(t, w.stop())
			s.awaitCheckpoint(201)
			s.wantTenures(1)
			if others := slices.DeleteFunc(w.warnings(), func(text string) bool { return strings.Contains(text, "dead-lettered") }); len(others) > 0 {
				t.Errorf("there were warnings: %q", others)
			}
		})
	}
}

func TestTheFirstCommitReplacesAnyKindOfStart(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(s *site) processor.StartPosition{
		"a time": func(*site) processor.StartPosition { return processor.AtTime(time.Now().Add(-time.Hour)) },
		"an offset alone": func(s *site) processor.StartPosition {
			w := s.start(apply)
			s.awaitExactlyOnce()
			testrig.Check(s.t, w.stop())
			run(s.t, s.db, `update baton_records set metadata = metadata - 'sequencenumber'`)
			return processor.Earliest()
		},
		"expired events": func(s *site) processor.StartPosition {
			testrig.Check(s.t, s.hub.ExpireEvents("0", 3))
			s.absent["0"] = []int64{0, 1, 2}
			return processor.Earliest()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, emulator.Options{})
			s.send(5)
			start := prepare(s)
			s.send(5)
			w := s.start(apply, busyTimer, func(c *setup) { c.Start = start })
			s.awaitExactlyOnce()
			s.holds(`not exists (select from baton_records where metadata ?| array['starttime', 'fromzero'])`)
			s.holds(`exists (select from baton_records where metadata->>'enqueued' like '9@%')`)
			if all := strings.Join(w.warnings(), "\n"); strings.Contains(all, "checkpoint") {
				t.Errorf("there were warnings: %s", all)
			}
		})
	}
}

func TestEventsThatUseSequenceNumbersAgainAfterAGeoFailoverAreApplied(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{GeoReplicated: true})
	s.send(10)
	s.start(apply, busyTimer)
	s.awaitExactlyOnce()
	run(t, s.db, `delete from effects where sequence >= 4`) // to tell the new events from the lost
	testrig.Check(t, s.hub.ForceFailover(map[string]int64{"0": 4}))
	s.send(3)
	s.awaitExactlyOnce()
	s.awaitCheckpoint(6)
}

func TestACommitUnderAFormerEpochHasNoEffect(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(3)
	var fence sync.Once
	var former atomic.Int64
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		fence.Do(func() {
			former.Store(from.Epoch)
			run(t, s.db, `update baton_records set etag = 'fenced', metadata = metadata || jsonb_build_object('epoch', ($1::bigint + 1)::text) where name like '%/checkpoint/0'`, from.Epoch)
		})
		return apply(ctx, tx, from, events)
	})
	s.awaitExactlyOnce()
	var stale int
	testrig.Check(t, s.db.QueryRow(t.Context(), `select count(*) from effects where epoch = $1`, former.Load()).Scan(&stale))
	if stale > 0 {
		t.Errorf("a former owner committed %d events", stale)
	}
}

// rewind applies ten events, and then has the database lose the last five as a restore
// would. Only the checkpoint shows it.
func (s *site) rewind(options ...func(*setup)) *worker {
	s.send(5)
	w := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		if events[0].SequenceNumber == 10 && slices.Contains(s.absent["0"], 10) {
			return errors.New("poison")
		}
		return apply(ctx, tx, from, events)
	}, options...)
	s.awaitExactlyOnce()
	run(s.t, s.db, `create table backup as select * from baton_records where name like '%/checkpoint/0'`)
	s.send(5)
	s.awaitExactlyOnce()
	run(s.t, s.db, `delete from effects where sequence >= 5;
		update baton_records r set metadata = b.metadata, etag = b.etag from backup b where r.name = b.name`)
	return w
}

func TestACommitDoesNotSkipWhatTheDatabaseHasLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.rewind()
	s.send(5)
	s.awaitExactlyOnce()
}

func TestAnIdlePartitionAppliesAgainWhatTheDatabaseHasLost(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.rewind(busyTimer)
	s.awaitExactlyOnce()
}

func TestTheFinalSaveDoesNotSkipWhatTheDatabaseHasLost(t *testing.T) {
	t.Parallel()
	s, dead := newSite(t, emulator.Options{}), make(chan int64, 1)
	s.absent["0"] = []int64{10}
	w := s.rewind(oneAttempt(dead))
	s.send(1)
	testrig.Receive(t, "a dead letter", dead)
	if err := w.stop(); err == nil {
		t.Error("the dead letter's mark was reported as saved")
	}
	s.awaitCheckpoint(4)
}

func TestACommitOfUnknownOutcomeIsNeitherRepeatedNorDeadLettered(t *testing.T) {
	t.Parallel()
	s, dead, n := newSite(t, emulator.Options{}), make(chan int64, 100), new(network)
	var late atomic.Pointer[func()]
	s.start(apply, oneAttempt(dead), func(c *setup) {
		c.pool.ConnConfig.DialFunc = n.dial
		c.OnStart = func(context.Context, processor.Partition) error {
			if arrive := late.Swap(nil); arrive != nil {
				(*arrive)()
			}
			return nil
		}
	})
	for _, m := range []mishap{
		loseReply,
		func(server net.Conn, _ []byte) { _ = server.Close() },
		// It arrives once the checkpoint has been read.
		func(server net.Conn, message []byte) { late.Store(new(func() { loseReply(server, message) })) },
		// The server never hears, and keeps the transaction's locks.
		func(server net.Conn, _ []byte) { t.Cleanup(func() { _ = server.Close() }) },
	} {
		n.plan(m)
		s.send(4)
		testrig.Until(t, "the mishap has happened", func() bool { return n.next.Load() == nil })
		s.send(1)
		s.awaitExactlyOnce()
	}
	if len(dead) > 0 {
		t.Errorf("event %d was dead-lettered", <-dead)
	}
}

func TestFailuresThatShowOnlyAtTheCommitAreTheEvents(t *testing.T) {
	t.Parallel()
	s, dead := newSite(t, emulator.Options{}), make(chan int64, 10)
	run(t, s.db, `create table late (n int unique deferrable initially deferred)`)
	s.send(5)
	s.absent["0"] = []int64{1, 2, 3}
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		err := apply(ctx, tx, from, events)
		switch events[0].SequenceNumber {
		case 0:
			_ = pgx.BeginFunc(ctx, tx, func(nested pgx.Tx) error {
				_, err := nested.Exec(ctx, `select 1/0`)
				return err
			})
		case 1:
			_, err = tx.Exec(ctx, `insert into late values (1), (1)`)
		case 2:
			_, _ = tx.Exec(ctx, `select 1/0`)
		case 3:
			_, err = tx.Query(ctx, `select 1`)
		}
		return err
	}, oneAttempt(dead), func(c *setup) { c.MaxBatchSize = 1 })
	s.awaitExactlyOnce()
	if s.wantTenures(1); len(dead) != 3 {
		t.Errorf("%d events were dead-lettered; want 3", len(dead))
	}
}

func TestAHandlerThatEndsItsTransactionStopsTheProcessor(t *testing.T) {
	t.Parallel()
	sql := func(statement string) func(pgx.Tx, context.Context) error {
		return func(tx pgx.Tx, ctx context.Context) error {
			_, err := tx.Exec(ctx, statement)
			return err
		}
	}
	s := newSite(t, emulator.Options{})
	s.send(1)
	for _, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Commit, pgx.Tx.Rollback, sql("rollback"), sql("rollback; begin")} {
		var kept pgx.Tx
		w := s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
			err := apply(ctx, tx, from, events)
			kept, _ = tx, end(tx, ctx)
			return err
		})
		if err := testrig.Receive(t, "the end of Process", w.ran); err == nil || !strings.Contains(err.Error(), "the handler must not") {
			t.Errorf("Process returned %v", err)
		}
		if _, err := kept.Exec(t.Context(), "select"); !errors.Is(err, pgx.ErrTxClosed) {
			t.Errorf("a transaction that was kept returned %v", err)
		}
	}
	s.start(apply)
	s.awaitExactlyOnce()
}

func TestProcessRefusesWhatCannotBeExactlyOnce(t *testing.T) {
	t.Parallel()
	store := open(t, connect(t, testrig.Database(t)), nil)
	hub := emulator.StartForTest(t, nil)
	p, err := processor.New(processor.Hub{ConnectionString: hub.ConnectionString(), Name: hub.HubName()}, checkpointstore.NewMemory(), &processor.Options{
		ResumeSource: func(_ context.Context, _ string, at partitionclient.Position) (partitionclient.Position, error) {
			return at, nil
		},
	})
	testrig.Check(t, err)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	err = errors.Join(p.Process(t.Context(), store.Handler(apply), &processor.ProcessOptions{Concurrency: 2}), p.Process(t.Context(), store.Handler(nil), nil),
		p.Process(t.Context(), struct{ processor.Handler }{store.Handler(apply)}, nil))
	for _, want := range []string{"the very store", "Concurrency of 2", "ResumeSource", "the handler is missing", "a type that embeds it"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Process returned %v; want %q", err, want)
		}
	}
}

func TestASlowHandlerThatUsesUpThePoolKeepsItsLeaseAndCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 3})
	s.send(1)
	entered, proceed := make(chan struct{}, 100), make(chan struct{})
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		entered <- struct{}{}
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return apply(ctx, tx, from, events)
	}, func(c *setup) { c.pool.MaxConns, c.Timings.Lease = 1, 3*time.Second })
	testrig.Receive(t, "the first call", entered)
	s.holds(`exists (select from baton_records, pg_stat_activity where name like '%/member/%' and usename = current_user
		and application_name like 'baton %' and modified > xact_start + interval '3.5 s')`)
	close(proceed)
	if s.awaitExactlyOnce(); len(entered) != 2 {
		t.Errorf("the handler had %d further calls; want 2", len(entered))
	}
}

func TestAHandoffThroughPgBouncerLeavesNothingOnTheSessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{Partitions: 4})
	s.address = testrig.PgBouncer(t, s.address) + "&default_query_exec_mode=exec"
	s.send(50)
	small := func(c *setup) { c.MaxBatchSize = 5 }
	first := s.start(apply, small)
	s.awaitExactlyOnce()
	second := s.start(apply, small)
	s.send(50)
	testrig.Check(t, first.stop())
	s.send(50)
	s.awaitExactlyOnce()
	s.holds(`not exists (select from pg_stat_activity where usename = current_user and application_name like 'baton %')`)
	if all := append(first.warnings(), second.warnings()...); len(all) > 0 {
		t.Errorf("there were warnings: %q", all)
	}
}

func TestAnOwnerThatMayNotEndItsPredecessorsTransactionSaysSoAndGoesOn(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.send(1)
	entered, proceed := make(chan struct{}), make(chan struct{})
	defer close(proceed)
	first := s.start(func(context.Context, pgx.Tx, processor.Partition, []*event) error {
		close(entered)
		<-proceed
		return nil
	}, func(c *setup) { c.Timings.DrainTimeout = time.Millisecond })
	testrig.Receive(t, "the first call", entered)
	var role string
	role, s.address = newRole(t, s.db)
	run(t, s.db, "grant all on baton_records, effects, totals to "+role)
	successor := s.start(apply)
	testrig.Check(t, first.stop())
	s.awaitExactlyOnce()
	if all := strings.Join(successor.warnings(), "\n"); !strings.Contains(all, "pg_signal_backend") {
		t.Errorf("the warnings are %q", all)
	}
}
