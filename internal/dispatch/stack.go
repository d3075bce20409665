package dispatch

import (
	"errors"
	"strings"

	"go.uber.org/zap"
)

// stackStart is where a stack begins in the text of an error. The text keeps it for
// DeadLetter, and an application that recovers its own panics writes the same.
const stackStart = "\ngoroutine "

// stacks names the code whose stack has been logged for the event at fault. It
// belongs to whoever makes that event's attempts.
type stacks map[string]bool

// report records a failure for the status.
func (w *worker[P]) report(t task, err error) {
	w.tenure.Report(w.failure(t, err))
	w.logStack(t.blame(err), err)
}

func (w *worker[P]) logStack(t task, err error) {
	text := err.Error()
	if at := strings.Index(text, stackStart); at >= 0 && !t.stacks[t.name] && t.logged(false) {
		t.stacks[t.name] = true
		w.log.Error(t.name+" panicked", zap.Error(w.failure(t, err)), zap.String("stack", text[at+1:]))
	}
}

func withoutStack(err error) error {
	if text, _, found := strings.Cut(err.Error(), stackStart); found {
		return shortenedError{text, err}
	}
	return err
}

type shortenedError struct {
	text  string
	whole error
}

func (e shortenedError) Error() string { return e.text }
func (e shortenedError) Unwrap() error { return e.whole }

// wraps is errors.Is for a target that the application made. That panics at two errors
// of one type which hold a slice or a map in an interface, and those count as the same.
func wraps(err, target error) (found bool) {
	defer func() { found = recover() != nil || found }()
	return errors.Is(err, target)
}
