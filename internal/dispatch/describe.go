package dispatch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ehbaton/baton/internal/tenure"
)

// Describer is processor.Options.DescribeError. It may be nil.
type Describer func(err error) string

// Blame returns an error of the application's code, marked so that its text stays out of
// the store and the probes' replies.
func (d Describer) Blame(what string, err error, events ...int64) error {
	err = withoutStack(err)
	shown := ""
	if d != nil {
		_ = Guard(func() error { shown = d(err); return nil }) // after a panic, the type will do
	}
	if shown == "" {
		shown = kindOf(err) + " (see the worker's log)"
	}
	return &tenure.AppError{What: what, Err: err, Shown: shown, Events: slices.Clone(events)}
}

// kindOf says what sort of failure err is, with none of its text.
func kindOf(err error) string {
	switch {
	case errors.Is(err, errPanic), errors.Is(err, errGoexit):
		return "a panic"
	case errors.As(err, new(timeoutError)):
		return "a timeout"
	}
	for slices.Contains(wrappers, fmt.Sprintf("%T", err)) && errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("an error of type %T", err)
}

// wrappers are the types that only add words or a mark to another error, and so say nothing of it.
var wrappers = []string{fmt.Sprintf("%T", fmt.Errorf("%w", errPanic)), "dispatch.declinedError", "dispatch.shortenedError", "processor.permanentError"}
