package postgres

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/ehbaton/baton/checkpointstore"
)

// The SQLSTATE codes that the package acts on.
const (
	connectionClass      = "08"
	invalidText          = "22P02"
	readOnlyTransaction  = "25006"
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
)

var errReadOnly = &fault{checkpointstore.ErrAccessDenied, errors.New("the PostgreSQL store was opened with ReadOnly")}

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

// explain marks the errors that no retry heals. pgx puts no password in any.
func explain(err error) error {
	switch codeOf(err) {
	case invalidAuthorization, invalidPassword, lackingRight:
		return &fault{checkpointstore.ErrAccessDenied, err}
	case unknownDatabase, unknownSchema, undefinedTable:
		return &fault{checkpointstore.ErrNoContainer, err}
	}
	return err
}
