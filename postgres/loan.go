package postgres

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// loan is what a handler has been given during one call.
type loan struct {
	t        *transaction
	ctx      context.Context // the call's, for the methods that take none
	lent     []*lentTx
	misused  atomic.Bool
	recalled atomic.Bool
}

func (l *loan) lend(tx pgx.Tx) *lentTx {
	lent := &lentTx{Tx: tx, loan: l, savepoint: len(l.lent) > 0}
	l.lent = append(l.lent, lent)
	return lent
}

// recall makes all that was lent refuse every call, since the connection goes on to other work.
func (l *loan) recall() {
	l.recalled.Store(true)
	for _, lent := range l.lent {
		lent.Tx = l.t.store.spent
	}
}

// admit is asked before each statement. It refuses a ROLLBACK sent as SQL, and all that follows
// the transaction's end: such a statement would commit by itself, with no checkpoint.
func (l *loan) admit(ctx context.Context, texts ...string) error {
	switch {
	case l.recalled.Load():
		return pgx.ErrTxClosed
	case l.t.left():
		return errEndedByHandler
	case slices.ContainsFunc(texts, func(text string) bool { return rollback.MatchString(text) && !rollbackToSavepoint.MatchString(text) }):
		l.misused.Store(true)
		return errEndedByHandler
	case l.t.session.TxStatus() == failedTransaction && len(texts) > 0 && !rollbackToSavepoint.MatchString(texts[0]):
		return errAborted // a COMMIT would now roll back, and so end the guard
	}
	return l.t.guardBefore(ctx, texts...)
}

// admitted makes a call that waits for the server, if its SQL is allowed.
func admitted[T any](ctx context.Context, l *loan, text string, call func() (T, error)) (none T, _ error) {
	if err := l.admit(ctx, text); err != nil {
		return none, err
	}
	return awaitResult(l.t, call)
}

// lentTx is the transaction, or a savepoint in it, as a handler has it.
type lentTx struct {
	pgx.Tx
	*loan
	savepoint bool
}

func (l *lentTx) Begin(ctx context.Context) (pgx.Tx, error) {
	nested, err := admitted(ctx, l.loan, "", func() (pgx.Tx, error) { return l.Tx.Begin(ctx) })
	if err != nil {
		return nil, err
	}
	return l.lend(nested), nil
}

func (l *lentTx) Commit(ctx context.Context) error   { return l.end(ctx, l.Tx.Commit) }
func (l *lentTx) Rollback(ctx context.Context) error { return l.end(ctx, l.Tx.Rollback) }

func (l *lentTx) end(ctx context.Context, end func(context.Context) error) error {
	if !l.savepoint {
		l.misused.Store(true)
		return errEndedByHandler
	}
	return l.t.await(func() error { return end(ctx) })
}

func (l *lentTx) Exec(ctx context.Context, text string, args ...any) (pgconn.CommandTag, error) {
	return admitted(ctx, l.loan, text, func() (pgconn.CommandTag, error) { return l.Tx.Exec(ctx, text, args...) })
}

func (l *lentTx) Prepare(ctx context.Context, name, text string) (*pgconn.StatementDescription, error) {
	return admitted(ctx, l.loan, text, func() (*pgconn.StatementDescription, error) { return l.Tx.Prepare(ctx, name, text) })
}

func (l *lentTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	return admitted(ctx, l.loan, "", func() (int64, error) { return l.Tx.CopyFrom(ctx, table, columns, watchedSource{source, l.t}) })
}

func (l *lentTx) Query(ctx context.Context, text string, args ...any) (pgx.Rows, error) {
	if err := l.admit(ctx, text); err != nil {
		return pgx.FailedBatchResults(&pgx.Batch{}, err).Query()
	}
	return l.t.awaitRows(func() (pgx.Rows, error) { return l.Tx.Query(ctx, text, args...) })
}

func (l *lentTx) QueryRow(ctx context.Context, text string, args ...any) pgx.Row {
	if err := l.admit(ctx, text); err != nil {
		return pgx.FailedBatchResults(&pgx.Batch{}, err).QueryRow()
	}
	return l.t.awaitRow(func() pgx.Row { return l.Tx.QueryRow(ctx, text, args...) })
}

func (l *lentTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	texts := make([]string, batch.Len())
	for i, query := range batch.QueuedQueries {
		texts[i] = query.SQL
	}
	if err := l.admit(ctx, texts...); err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return l.t.sendBatch(ctx, l.Tx, batch)
}

func (l *lentTx) Conn() *pgx.Conn {
	l.expose()
	return l.Tx.Conn()
}

func (l *lentTx) LargeObjects() pgx.LargeObjects {
	l.expose()
	return l.Tx.LargeObjects()
}

// expose raises the guard before the handler gets the bare connection, since what it sends
// there does not pass through admit.
func (l *loan) expose() {
	// If the guard fails, so has the transaction.
	if err := l.admit(context.WithoutCancel(l.ctx)); errors.Is(err, errEndedByHandler) {
		l.misused.Store(true)
		l.t.discard(l.ctx) // there is no guard any more
	}
	l.t.watch.unseen.Store(true)
}
