package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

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

const checkDeferred = "set constraints all immediate"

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
		beginning, cancel := context.WithTimeout(ctx, beginTimeout)
		tx, err := conn.BeginTx(beginning, options)
		cancel()
		if err == nil {
			return &transaction{s, conn, conn.Conn().PgConn(), tx}, nil
		}
		_ = conn.Conn().Close(ctx) // it is broken, or to a standby
		if conn.Release(); failed >= s.handlers.Stat().MaxConns() {
			return nil, err
		}
	}
}

// lend calls the handler, and returns nil if its work can be committed. Misuse stops the
// processor, since each retry could repeat a write, and a dead letter would hide the bug.
func (t *transaction) lend(handle func(pgx.Tx) error) (err error) {
	lent, label := &loan{Tx: t.tx}, t.session.ParameterStatus("application_name")
	defer func() {
		lent.recall(t.store.spent)
		found := t.inspect(lent, label)
		if !errors.Is(found, processor.ErrStop) {
			err = cmp.Or(err, found)
		} else if value := recover(); value != nil {
			err = fmt.Errorf("%w; it also panicked: %v", found, value)
		} else {
			err = found
		}
	}()
	return handle(lent)
}

// inspect returns what is wrong with the state that the handler left.
func (t *transaction) inspect(lent *loan, label string) error {
	switch status := t.session.TxStatus(); {
	case lent.misused.Load():
		return fmt.Errorf("%w: %w", processor.ErrStop, errEndedByHandler)
	case status == outsideTransaction:
		return fmt.Errorf("%w: %w; what it committed will be repeated", processor.ErrStop, errEndedByHandler)
	case t.session.IsClosed():
		return errDisconnected
	case t.session.IsBusy():
		return errUnread
	case status == failedTransaction:
		return errIgnoredFailure
	case t.session.ParameterStatus("application_name") != label:
		return fmt.Errorf("%w: %w", processor.ErrStop, errRelabelled)
	}
	return nil
}

// severed reports whether a call failed on a connection that the server or the network
// ended. pgx also closes one when a context ends, be it one of the handler's own.
func (t *transaction) severed(ctx context.Context, err error) bool {
	return err != nil && t.session.IsClosed() && ctx.Err() == nil &&
		!errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, context.Canceled) && !errors.Is(err, processor.ErrStop)
}

// commit is a tenure.Write. The update travels with the COMMIT and follows the deferred
// checks, so the checkpoint's row is never held for a frozen client or another's lock.
// It must therefore fail, by a cast, where it finds no row.
func (t *transaction) commit(ctx context.Context, move records.Move) (string, error) {
	etag, batch := newETag(), &pgx.Batch{}
	batch.Queue(checkDeferred)
	// A scan of the table would make serializable transactions of all partitions conflict.
	batch.Queue(`select set_config('role', $1, true), set_config('enable_seqscan', 'off', true)`, t.store.role)
	batch.Queue(`with moved as (update `+t.store.table+` set metadata = $2::jsonb, etag = $3, modified = clock_timestamp()
		where name = $1 and metadata @> $4::jsonb and metadata @> $5::jsonb returning 1)
		select (case count(*) when 1 then '1' else 'the checkpoint has moved' end)::int from moved`,
		move.Name, encode(move.Metadata), etag, encode(move.Epoch), encode(move.Position))
	batch.Queue("commit")
	results := t.tx.SendBatch(ctx, batch)
	_, checkErr := results.Exec()
	_, _ = results.Exec() // the next result has the error too
	_, updateErr := results.Exec()
	err := results.Close()
	_, unprepared := errors.AsType[pgx.ErrPreprocessingBatch](err)
	switch {
	case err == nil:
		return etag, nil
	case !definite(err):
		return "", fmt.Errorf("%w: %w", tenure.ErrInDoubt, err)
	case conflicts(err), updateErr == nil, checkErr != nil && !unprepared:
		return "", refusedCommit(err)
	case codeOf(err) == invalidText:
		return "", tenure.ErrMoved
	}
	return "", fmt.Errorf("%w: %w", tenure.ErrRefused, err)
}

// refusedCommit blames the events, unless another transaction was in the way.
func refusedCommit(err error) error {
	if conflicts(err) {
		return fmt.Errorf("%w: %w", tenure.ErrConflict, err)
	}
	return fmt.Errorf("committing: %w", err)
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
