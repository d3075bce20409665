package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/tenure"
	"github.com/ehbaton/baton/processor"
)

// The states of a session, as the server reports them after each statement.
const (
	outsideTransaction = 'I'
	failedTransaction  = 'E'
)

var (
	errEndedByHandler = errors.New("the handler must not commit or roll back tx: return nil to commit, or an error to roll back")
	errRelabelled     = errors.New("the handler must not end its transaction or set application_name")
	errIgnoredFailure = errors.New("a statement failed, but the handler returned nil: return its error, or run it in a savepoint with tx.Begin")
	errUnread         = errors.New("the handler returned with rows or batch results still open: close them")
	errDisconnected   = errors.New("the transaction's connection was lost")
)

// label is the application_name of a partition's transactions, by which a successor
// finds them. The epoch has a fixed width, so that labels sort by it.
func (s *Store) label(record string, epoch int64) string {
	partition := sha256.Sum256([]byte(s.table + "/" + record))
	return fmt.Sprintf("baton %x %019d", partition[:12], epoch)
}

// evict ends the partition's transactions up to an epoch. A timeout on the server would
// miss a client that froze in mid-statement, as in COPY, and would hit a slow one.
func (s *Store) evict(ctx context.Context, record string, epoch int64) error {
	return s.call("ending open transactions for", record, func() error {
		_, err := s.own.Exec(ctx, `select pg_terminate_backend(pid) from pg_stat_activity
			where datname = current_database() and application_name collate "C" between $1 and $2`, s.label(record, 0), s.label(record, epoch))
		return err
	})
}

// transaction is one call of a handler. It costs no round trip beyond BEGIN and COMMIT,
// and leaves nothing on the session.
type transaction struct {
	store   *Store
	conn    *pgxpool.Conn
	session *pgconn.PgConn
	tx      pgx.Tx
}

func (s *Store) begin(ctx context.Context, record string, epoch int64) (*transaction, error) {
	options := pgx.TxOptions{BeginQuery: "begin read write; set local application_name = '" + s.label(record, epoch) + "'"}
	// After a restart of the server, each connection in the pool may fail once.
	for failed := int32(0); ; failed++ {
		conn, err := s.handlers.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		tx, err := conn.BeginTx(ctx, options)
		if err == nil {
			return &transaction{s, conn, conn.Conn().PgConn(), tx}, nil
		}
		_ = conn.Conn().Close(ctx) // it is broken, or to a standby
		if conn.Release(); failed >= s.handlers.Stat().MaxConns() {
			return nil, err
		}
	}
}

// loan is the transaction as a handler has it.
type loan struct {
	pgx.Tx
	misused atomic.Bool
}

func (l *loan) Rollback(ctx context.Context) error { return l.Commit(ctx) }

func (l *loan) Commit(context.Context) error {
	l.misused.Store(true)
	return errEndedByHandler
}

// lend calls the handler, and returns nil if its work can be committed. Misuse stops the
// processor, since each retry could repeat a write, and a dead letter would hide the bug.
func (t *transaction) lend(handle func(pgx.Tx) error) error {
	lent, label := &loan{Tx: t.tx}, t.session.ParameterStatus("application_name")
	defer func() { lent.Tx = t.store.spent }() // the connection goes on to other work
	err := handle(lent)
	var found error
	switch status := t.session.TxStatus(); {
	case lent.misused.Load():
		return fmt.Errorf("%w: %w", processor.ErrStop, errEndedByHandler)
	case t.session.IsClosed():
		found = errDisconnected
	case t.session.IsBusy():
		found = errUnread
	case status == outsideTransaction:
		return fmt.Errorf("%w: %w; what it committed will be repeated", processor.ErrStop, errEndedByHandler)
	case status == failedTransaction:
		found = errIgnoredFailure
	case t.session.ParameterStatus("application_name") != label:
		return fmt.Errorf("%w: %w", processor.ErrStop, errRelabelled)
	}
	if err != nil {
		return err
	}
	return found
}

// commit is a tenure.Write. The update travels with the COMMIT, so a frozen client never
// holds the checkpoint's row. It must therefore fail, by a cast, where it finds no row.
func (t *transaction) commit(ctx context.Context, move records.Move) (string, error) {
	etag, batch := newETag(), &pgx.Batch{}
	batch.Queue(`with moved as (update `+t.store.table+` set metadata = $2::jsonb, etag = $3, modified = clock_timestamp()
		where name = $1 and metadata @> $4::jsonb and metadata @> $5::jsonb returning 1)
		select (case count(*) when 1 then '1' else 'the checkpoint has moved' end)::int from moved`,
		move.Name, encode(move.Metadata), etag, encode(move.Epoch), encode(move.Position))
	batch.Queue("commit")
	results := t.tx.SendBatch(ctx, batch)
	_, updateErr := results.Exec()
	err := results.Close()
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return etag, nil
	case codeOf(updateErr) == invalidText:
		return "", tenure.ErrMoved
	case updateErr != nil && codeOf(updateErr) != serializationFailure:
		// The events are not to blame, and the statements may yet arrive.
	case refused && refusal.SeverityUnlocalized == "ERROR" && refusal.Code != completionUnknown && !strings.HasPrefix(refusal.Code, connectionClass):
		return "", fmt.Errorf("committing: %w", err)
	}
	return "", fmt.Errorf("%w: %w", tenure.ErrInDoubt, err)
}

// end rolls back what is not committed, and reports whether the server is known to be
// done with the transaction. The pool closes a connection that is left inside one.
func (t *transaction) end(ctx context.Context) bool {
	defer t.conn.Release()
	if t.session.IsClosed() || t.session.IsBusy() {
		return false
	}
	if t.session.TxStatus() == outsideTransaction {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectTimeout)
	defer cancel()
	return t.tx.Rollback(ctx) == nil
}
