package postgres

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// loan is the transaction as a handler has it.
type loan struct {
	pgx.Tx
	misused    atomic.Bool
	savepoints []*savepoint
}

func (l *loan) Begin(ctx context.Context) (pgx.Tx, error) { return l.nest(ctx, l.Tx) }

func (l *loan) Rollback(ctx context.Context) error { return l.Commit(ctx) }

func (l *loan) Commit(context.Context) error {
	l.misused.Store(true)
	return errEndedByHandler
}

func (l *loan) nest(ctx context.Context, within pgx.Tx) (pgx.Tx, error) {
	tx, err := within.Begin(ctx)
	if err != nil {
		return nil, err
	}
	nested := &savepoint{tx, l}
	l.savepoints = append(l.savepoints, nested)
	return nested, nil
}

// recall makes all that was lent refuse every call, since the connection goes on to other work.
func (l *loan) recall(spent pgx.Tx) {
	l.Tx = spent
	for _, nested := range l.savepoints {
		nested.Tx = spent
	}
}

type savepoint struct {
	pgx.Tx
	loan *loan
}

func (s *savepoint) Begin(ctx context.Context) (pgx.Tx, error) { return s.loan.nest(ctx, s.Tx) }
