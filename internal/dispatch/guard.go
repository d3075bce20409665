package dispatch

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

var (
	errPanic  = errors.New("panic")
	errGoexit = errors.New("runtime.Goexit was called, as by t.Fatal")
)

// Guard calls the application's code, and turns every way in which that can go
// wrong into an error that is safe to inspect.
func Guard(call func() error) error {
	return isolate(func() error { return catch(call) })
}

// isolate runs call on a goroutine of its own, because nothing can stop
// runtime.Goexit from ending one. That costs too much for each event, so a hot path
// isolates its whole loop, and uses catch for each call in it.
func isolate(call func() error) (err error) {
	var isolated sync.WaitGroup
	isolated.Go(func() {
		returned := false
		defer func() {
			if !returned {
				err = fmt.Errorf("%w\n%s", errGoexit, debug.Stack())
			}
		}()
		err = call()
		returned = true
	})
	isolated.Wait()
	return err
}

// catch turns a panic into an error. An error's methods are the application's code
// too, and those of a nil pointer usually panic, so they are first tried here.
func catch(call func() error) (err error) {
	defer func() {
		switch value := recover(); {
		case value == nil:
		case err == nil:
			err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
		default:
			err = fmt.Errorf("the %T that was returned as the error panics when read; it may be or wrap a nil pointer: %v", err, value)
		}
	}()
	if err = call(); err != nil {
		// Neither target can match, so both searches visit all that err wraps.
		_, _ = errors.AsType[unmatchedError](err)
		_ = errors.Is(err, unmatchedError{})
		_ = err.Error()
	}
	return err
}

type unmatchedError struct{}

func (unmatchedError) Error() string { return "" }
