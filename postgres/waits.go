package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The types in this file tell a transaction's watch when pgx waits for the server, and when
// it is the handler that takes its time.

// await makes a call that waits for the server. It keeps the first failure that concerns the
// connection, since the handler may hide it, or call it permanent.
func (t *transaction) await(call func() error) error {
	t.watch.step()
	defer t.watch.step()
	err := call()
	if err != nil && !errors.Is(err, pgx.ErrTxClosed) && (staleSession(err) || t.session.IsClosed()) {
		t.noted.CompareAndSwap(nil, new(err))
	}
	return err
}

// awaitResult is await for a call that returns something.
func awaitResult[T any](t *transaction, call func() (T, error)) (result T, err error) {
	err = t.await(func() error {
		result, err = call()
		return err
	})
	return result, err
}

func (t *transaction) awaitRows(query func() (pgx.Rows, error)) (pgx.Rows, error) {
	rows, err := awaitResult(t, query)
	return watchedRows{rows, t}, err
}

func (t *transaction) awaitRow(query func() pgx.Row) pgx.Row {
	t.watch.step()
	defer t.watch.step()
	return watchedRow{query(), t}
}

// sendBatch sends a copy, whose callbacks interrupt the wait in which pgx calls them.
func (t *transaction) sendBatch(ctx context.Context, tx pgx.Tx, batch *pgx.Batch) pgx.BatchResults {
	watched := *batch
	watched.QueuedQueries = make([]*pgx.QueuedQuery, batch.Len())
	for i, query := range batch.QueuedQueries {
		if watched.QueuedQueries[i] = query; query.Fn != nil {
			watched.QueuedQueries[i] = &pgx.QueuedQuery{SQL: query.SQL, Arguments: query.Arguments, Fn: func(results pgx.BatchResults) error {
				t.watch.step()
				defer t.watch.step()
				return query.Fn(watchedBatch{results, t})
			}}
		}
	}
	t.watch.step()
	defer t.watch.step()
	return watchedBatch{tx.SendBatch(ctx, &watched), t}
}

type watchedRows struct {
	pgx.Rows
	t *transaction
}

func (r watchedRows) Next() bool {
	more, _ := awaitResult(r.t, func() (bool, error) { return r.Rows.Next(), r.Err() }) // Err has it
	return more
}

func (r watchedRows) Close() {
	_ = r.t.await(func() error { // Err has it
		r.Rows.Close()
		return r.Err()
	})
}

type watchedRow struct {
	row pgx.Row
	t   *transaction
}

func (r watchedRow) Scan(into ...any) error {
	return r.t.await(func() error { return r.row.Scan(into...) })
}

type watchedBatch struct {
	pgx.BatchResults
	t *transaction
}

func (b watchedBatch) Exec() (pgconn.CommandTag, error) { return awaitResult(b.t, b.BatchResults.Exec) }
func (b watchedBatch) Query() (pgx.Rows, error)         { return b.t.awaitRows(b.BatchResults.Query) }
func (b watchedBatch) QueryRow() pgx.Row                { return b.t.awaitRow(b.BatchResults.QueryRow) }
func (b watchedBatch) Close() error                     { return b.t.await(b.BatchResults.Close) }

// watchedSource interrupts the wait of a COPY while the handler makes a row.
type watchedSource struct {
	pgx.CopyFromSource
	t *transaction
}

func (s watchedSource) Next() bool {
	s.t.watch.step()
	defer s.t.watch.step()
	return s.CopyFromSource.Next()
}

func (s watchedSource) Values() ([]any, error) {
	s.t.watch.step()
	defer s.t.watch.step()
	return s.CopyFromSource.Values()
}
