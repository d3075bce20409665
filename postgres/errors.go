package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ehbaton/baton/checkpointstore"
	"github.com/ehbaton/baton/internal/tenure"
)

// The SQLSTATE codes that the package acts on.
const (
	connectionClass      = "08"
	protocolViolation    = "08P01"
	unsupported          = "0A000"
	invalidText          = "22P02"
	readOnlyTransaction  = "25006"
	abortedTransaction   = "25P02"
	unknownStatement     = "26000"
	invalidAuthorization = "28000"
	invalidPassword      = "28P01"
	unknownDatabase      = "3D000"
	unknownSchema        = "3F000"
	serializationFailure = "40001"
	completionUnknown    = "40003"
	deadlock             = "40P01"
	lackingRight         = "42501"
	undefinedColumn      = "42703"
	undefinedFunction    = "42883"
	undefinedTable       = "42P01"
	duplicateStatement   = "42P05"
)

var errReadOnly = &fault{checkpointstore.ErrAccessDenied, errors.New("the PostgreSQL store was opened with ReadOnly")}

var errUnprepared = errors.New("the connection does not keep prepared statements: add default_query_exec_mode=exec to the URL, " +
	"or set PgBouncer's max_prepared_statements above 0")

// fault matches one of checkpointstore's errors without its text, which speaks of containers.
type fault struct{ kind, cause error }

func (f *fault) Error() string   { return f.cause.Error() }
func (f *fault) Unwrap() []error { return []error{f.kind, f.cause} }

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// definite reports whether the server said that a statement had no effect.
func definite(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.SeverityUnlocalized == "ERROR" && refusal.Code != completionUnknown && !strings.HasPrefix(refusal.Code, connectionClass)
}

func conflicts(err error) bool {
	return codeOf(err) == serializationFailure || codeOf(err) == deadlock
}

// interrupted reports whether a call failed because its context ended.
func interrupted(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// staleSession reports whether a statement failed over what its connection had prepared,
// and so would have failed for any event.
func staleSession(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == duplicateStatement || refusal.Code == unknownStatement ||
		refusal.Code == unsupported && refusal.Routine == "RevalidateCachedQuery") // a table has changed
}

// PgBouncer gives one code to every refusal, passing or lasting, so only its words tell them apart.
var (
	poolerRefusesLogin  = regexp.MustCompile(`authentication failed|no such user|login rejected|role ".*" (does not exist|is not permitted)`)
	poolerLacksDatabase = regexp.MustCompile(`no such database|database ".*" does not exist`)
)

// explain makes the errors that no retry can mend match those of checkpointstore, or adds
// their remedy. It keeps pgx's text, which never has a password.
func explain(err error) error {
	switch codeOf(err) {
	case protocolViolation:
		if poolerRefusesLogin.MatchString(err.Error()) {
			return &fault{checkpointstore.ErrAccessDenied, err}
		}
		if poolerLacksDatabase.MatchString(err.Error()) {
			return &fault{checkpointstore.ErrNoContainer, err}
		}
	case duplicateStatement, unknownStatement:
		return fmt.Errorf("%w: %w", errUnprepared, err)
	case invalidAuthorization, invalidPassword, lackingRight:
		return &fault{checkpointstore.ErrAccessDenied, err}
	case unknownDatabase, unknownSchema, undefinedTable:
		return &fault{checkpointstore.ErrNoContainer, err}
	}
	return err
}

// private keeps the text of an error that the application may have made out of the store and the probes' replies.
func private(what string, err error) error {
	return &tenure.AppError{What: what, Err: err, Shown: "see the worker's log"}
}

// unacquired describes a failure to get a connection from a pool. It keeps the text private
// unless pgx made the error, since it may come from one of the application's hooks.
func unacquired(err error) error {
	if _, own := errors.AsType[*pgconn.ConnectError](err); own {
		return err
	}
	return private("the pool gave no connection", err)
}

// unencodable reports whether a batch had an argument that pgx cannot encode. pgx then closes
// the connection, although nothing is wrong with it.
func unencodable(err error) bool {
	return errors.As(err, new(pgx.ErrPreprocessingBatch)) && codeOf(err) == "" && !interrupted(err) && !errors.As(err, new(net.Error)) &&
		!errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, pgconn.ErrConnClosed)
}
