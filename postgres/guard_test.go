package postgres_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
	"github.com/ehbaton/baton/processor"
)

const (
	insert       = "insert into effects values ('0', 0, 0)"
	serializable = "set transaction isolation level serializable"
)

// statements sends each in turn, whatever became of the last.
func statements(texts ...string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) (all error) {
		for _, text := range texts {
			_, err := tx.Exec(ctx, text)
			all = errors.Join(all, err)
		}
		return all
	}
}

func batched(texts ...string) func(context.Context, pgx.Tx) error {
	return func(ctx context.Context, tx pgx.Tx) error {
		var batch pgx.Batch
		for _, text := range texts {
			batch.Queue(text)
		}
		return tx.SendBatch(ctx, &batch).Close()
	}
}

func TestACommitSentAsSQLCommitsNothing(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(context.Context, pgx.Tx) error{
		"alone":                       statements(insert, "commit", insert),
		"in a script":                 statements("begin; " + insert + "; end; begin"),
		"with a chain":                statements(insert, "commit and chain", insert, "commit"),
		"in a batch":                  batched(insert, "commit"),
		"after a rollback":            statements("rollback; begin", insert, "commit"),
		"after SET TRANSACTION":       statements(serializable, insert, "commit"),
		"with SET TRANSACTION":        statements(serializable + "; " + insert + "; commit"),
		"behind what looks like SET":  statements("--set a\n" + insert + "; commit"),
		"behind a quoted semicolon":   statements("set local a.b = ';'; " + insert + "; commit"),
		"in a script that rolls back": statements("rollback; begin; " + insert + "; commit"),
		"by itself after a rollback":  statements("/* start afresh */ ABORT; " + insert),
		"on the bare connection, again and again": func(ctx context.Context, tx pgx.Tx) (all error) {
			for range 3 {
				all = errors.Join(all, pgx.BeginFunc(ctx, tx.Conn(), func(tx pgx.Tx) error { return statements(insert)(ctx, tx) }))
			}
			return all
		},
		"on the bare connection": func(ctx context.Context, tx pgx.Tx) error {
			_ = statements(serializable)(ctx, tx)
			_, err := tx.Conn().Exec(ctx, insert+"; commit")
			return err
		},
	}, func(t *testing.T, s *site, commit func(context.Context, pgx.Tx) error) {
		s.send(1)
		w := s.start(func(ctx context.Context, tx pgx.Tx, _ processor.Partition, _ []*event) error { return commit(ctx, tx) })
		if err := testrig.Receive(t, "the end of Process", w.ran); err == nil || !strings.Contains(err.Error(), "the handler must not") {
			t.Errorf("Process returned %v", err)
		}
		var rows int
		if testrig.Check(t, s.db.QueryRow(t.Context(), `select count(*) from effects`).Scan(&rows)); rows > 0 {
			t.Errorf("the handler committed %d rows with no checkpoint", rows)
		}
	})
}

func TestSetTransactionWorksAsTheFirstStatement(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(context.Context, pgx.Tx) error{
		"alone":                   statements(serializable),
		"after a comment":         statements("-- name: Isolate :exec\n/* strictly */ SET TRANSACTION ISOLATION LEVEL SERIALIZABLE, NOT DEFERRABLE;\n"),
		"after a starred comment": statements("/** a/b * c */ " + serializable),
		"after RESET":             statements("reset lock_timeout", serializable),
		"after other SET":         statements("set local lock_timeout = '90s'", serializable),
		"in a script":             statements(serializable + "; select"),
		"in a batch":              batched(serializable, "select"),
	}, func(t *testing.T, s *site, isolate func(context.Context, pgx.Tx) error) {
		s.address += "&default_query_exec_mode=exec" // preparing a batch would take the snapshot
		s.send(3)
		s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
			var level string
			err := errors.Join(isolate(ctx, tx), apply(ctx, tx, from, events), tx.QueryRow(ctx, "show transaction_isolation").Scan(&level))
			if level != "serializable" {
				t.Errorf("the isolation level is %q (%v)", level, err)
			}
			return err
		}, noDeadLetters(t), func(c *setup) { c.MaxBatchSize = 1 })
		s.awaitExactlyOnce()
	})
}

func TestAFirstLockComesBeforeTheSnapshot(t *testing.T) {
	t.Parallel()
	s := newSite(t, emulator.Options{})
	s.address += "&default_transaction_isolation=serializable"
	testrig.Check(t, pgx.BeginFunc(t.Context(), s.db, func(other pgx.Tx) error {
		_, err := other.Exec(t.Context(), `update totals set events = 0`)
		s.send(1)
		s.start(after("lock table totals"), noDeadLetters(t))
		s.holds(`exists (select from pg_stat_activity where usename = current_user and wait_event_type = 'Lock')`)
		return err
	}))
	s.awaitExactlyOnce()
}

func TestAfterAFailedStatementOnlyASavepointLetsTheHandlerGoOn(t *testing.T) {
	t.Parallel()
	s := siteOn(t, testrig.Database(t), emulator.Options{})
	s.send(1)
	s.start(func(ctx context.Context, tx pgx.Tx, from processor.Partition, events []*event) error {
		_ = statements("savepoint a", "select 1/0", "commit; begin; "+insert+"; commit")(ctx, tx)
		return errors.Join(statements("ROLLBACK WORK TO a")(ctx, tx), apply(ctx, tx, from, events))
	})
	s.awaitExactlyOnce()
}
