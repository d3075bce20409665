package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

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
	errAborted        = &pgconn.PgError{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: abortedTransaction, Message: "an earlier statement of the transaction has failed"}
	errUnread         = errors.New("the handler returned with rows or batch results still open: close them")
	errDisconnected   = errors.New("the transaction's connection was lost")
	errSilent         = errors.New("the transaction's connection fell silent")
)

// transaction is one call of a handler. It leaves nothing on the session, and costs no round
// trip beyond BEGIN and COMMIT unless the handler has a preamble.
type transaction struct {
	store   *Store
	label   string
	conn    *pgxpool.Conn
	session *pgconn.PgConn
	tx      pgx.Tx
	// reported is the application_name that the client was last told of, once it had begun.
	reported string

	guarded     bool
	hasPreamble bool
	underWay    bool // the handler is past its preamble

	watch watch
	cut   atomic.Bool           // by the watch
	noted atomic.Pointer[error] // see await
}

func beginQuery(label string) string {
	return "begin read write; set local application_name = '" + label + "'"
}

func (s *Store) begin(ctx context.Context, label string, guarded bool) (*transaction, error) {
	options := pgx.TxOptions{BeginQuery: beginQuery(label)}
	if guarded {
		options.BeginQuery += "; " + raiseGuard
	}
	// After a restart of the server, each connection in the pool may fail once.
	for failed, patience := int32(0), firstPatience; ; failed++ {
		conn, err := s.acquire(ctx)
		if err != nil {
			return nil, unacquired(err)
		}
		beginning, cancel := context.WithTimeout(ctx, patience)
		tx, err := conn.BeginTx(beginning, options)
		if session := conn.Conn().PgConn(); err == nil {
			cancel()
			return &transaction{store: s, label: label, conn: conn, session: session, tx: tx, reported: session.ParameterStatus("application_name"), guarded: guarded}, nil
		}
		_ = conn.Conn().Close(beginning) // it is broken, or to a standby
		cancel()
		if release(conn); ctx.Err() != nil || failed >= s.handlers.Stat().MaxConns() {
			return nil, err
		}
		if interrupted(err) {
			patience = min(2*patience, lastPatience)
			closeIdle(s.handlers)
			s.awaitServer(ctx)
		}
	}
}

func (t *transaction) exec(ctx context.Context, text string) error {
	_, err := awaitResult(t, func() (pgconn.CommandTag, error) { return t.tx.Exec(ctx, text) })
	return err
}

// lend calls the handler, and returns nil if its work can be committed. Misuse stops the
// processor, since no retry would succeed, and a dead letter would hide the bug.
func (t *transaction) lend(ctx context.Context, handle func(pgx.Tx) error) (err error) {
	l := &loan{t: t, ctx: ctx}
	defer func() {
		l.recall()
		found := t.inspect(l)
		if !errors.Is(found, processor.ErrStop) {
			err = cmp.Or(err, found)
		} else if value := recover(); value != nil {
			err = fmt.Errorf("%w; it also panicked: %v", found, value)
		} else {
			err = found
		}
	}()
	return handle(l.lend(t.tx))
}

// left reports whether the session is in no transaction, or in another. One that has failed
// has lost its label.
func (t *transaction) left() bool {
	status := t.session.TxStatus()
	return status == outsideTransaction || status != failedTransaction && !t.session.IsClosed() && !t.session.IsBusy() &&
		t.session.ParameterStatus("application_name") != t.reported
}

// inspect returns what is wrong with the state that the handler left.
func (t *transaction) inspect(l *loan) error {
	switch status := t.session.TxStatus(); {
	case l.misused.Load(), status == outsideTransaction:
		return fmt.Errorf("%w: %w", processor.ErrStop, errEndedByHandler)
	case t.left():
		return fmt.Errorf("%w: %w", processor.ErrStop, errRelabelled)
	case t.session.IsClosed():
		return errDisconnected
	case t.session.IsBusy():
		return errUnread
	case status == failedTransaction:
		return errIgnoredFailure
	}
	return nil
}

// connectionFault returns what was wrong with the connection in a call that returned err, or
// nil. The error has none of the handler's own text.
func (t *transaction) connectionFault(ctx context.Context, err error) error {
	if errors.Is(err, processor.ErrStop) || ctx.Err() != nil {
		return nil
	}
	lost := errDisconnected
	if noted := t.noted.Load(); noted != nil {
		err, lost = *noted, private(errDisconnected.Error(), *noted)
	}
	switch {
	case staleSession(err):
		t.discard(ctx)
		refusal, _ := errors.AsType[*pgconn.PgError](err)
		return explain(refusal)
	case t.cut.Load():
		return errSilent
	case !t.session.IsClosed(), unencodable(err):
		return nil
	case !interrupted(err):
		return lost
	}
	// pgx closes a connection when a context ends in a statement, which may have been slow
	// or unheard. A server that hears says goodbye, or is still at work.
	select {
	case <-t.session.CleanupDone():
	case <-ctx.Done():
	case <-time.After(firstPatience):
		if t.store.activity(ctx, t.label) != working {
			return errSilent
		}
	}
	return nil
}

// discard keeps the connection from being used again.
func (t *transaction) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstPatience)
	defer cancel()
	_ = t.conn.Conn().Close(ctx) // it is closed either way
}

// commit is a tenure.Write. It updates the checkpoint only if that still has the tenure's
// epoch and the previous position. The epoch stops a former owner. The position stops a
// tenure whose earlier commits the database has lost, which would otherwise skip their events.
//
// The update is sent in one message with the COMMIT, after the deferred checks. That saves
// a round trip, and the row never stays locked while a client is frozen or a check waits for
// a lock, which would block the next owner. The client cannot look at the update's result
// before the COMMIT runs, so an update that finds no row must fail on the server. It does
// that by casting a text to a number.
func (t *transaction) commit(ctx context.Context, move records.Move) (string, error) {
	etag, batch := newETag(), &pgx.Batch{}
	batch.Queue(checkDeferred)
	// A scan of the table would make serializable transactions of all partitions conflict.
	batch.Queue(`select set_config('role', $1, true), set_config('enable_seqscan', 'off', true)`, t.store.role)
	batch.Queue(`with moved as (update `+t.store.table+` set metadata = $2::jsonb, etag = $3, modified = clock_timestamp()
		where name = $1 and metadata @> $4::jsonb and metadata @> $5::jsonb returning 1)
		select (case count(*) when 1 then '1' else 'the checkpoint has moved' end)::int from moved`,
		move.Name, encode(move.Metadata), etag, encode(move.Epoch), encode(move.Position))
	batch.Queue(lowerGuard)
	batch.Queue("commit")
	results := t.sendBatch(ctx, t.tx, batch)
	_, checkErr := results.Exec()
	_, _ = results.Exec() // the next result has the error too
	_, updateErr := results.Exec()
	err := results.Close()
	_, unprepared := errors.AsType[pgx.ErrPreprocessingBatch](err)
	switch {
	case err == nil:
		return etag, nil
	case t.cut.Load():
		return "", fmt.Errorf("%w: %w", tenure.ErrUnknownOutcome, errSilent)
	case staleSession(err):
		t.discard(ctx)
		return "", fmt.Errorf("%w: %w", tenure.ErrRefused, explain(err))
	case !definite(err):
		return "", fmt.Errorf("%w: %w", tenure.ErrUnknownOutcome, err)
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
	defer release(t.conn)
	if t.cut.Load() {
		t.discard(ctx) // pgx may not have noticed yet
	}
	if t.session.IsClosed() || t.session.IsBusy() {
		return false
	}
	if t.session.TxStatus() == outsideTransaction {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstPatience)
	defer cancel()
	return t.tx.Rollback(ctx) == nil
}
