package tenure

import (
	"errors"
	"slices"
	"strings"
)

// AppError is a failure of the application's code. The text of Err may hold a secret or an
// event's content, so it goes only to the application: to its log and to Status.
type AppError struct {
	// What failed, in Baton's own words.
	What string
	Err  error
	// Shown stands for Err wherever others can read it.
	Shown string
	// Events are the sequence numbers of those that failed, if any are at fault.
	Events []int64
}

func (e *AppError) Error() string { return e.What + ": " + e.Err.Error() }
func (e *AppError) Unwrap() error { return e.Err }

// isAbout reports whether err is a failure of the application that may be keeping an event unfinished.
func isAbout(err error, sequence int64) bool {
	app, ok := errors.AsType[*AppError](err)
	return ok && (len(app.Events) == 0 || slices.Contains(app.Events, sequence))
}

// Public returns the text of err that may be stored, or served by a probe.
func Public(err error) string {
	if app, ok := errors.AsType[*AppError](err); ok {
		return app.What + ": " + app.Shown
	}
	return err.Error()
}

// PublicLine is the first line of that text.
func PublicLine(err error) string {
	line, _, _ := strings.Cut(Public(err), "\n")
	return line
}
