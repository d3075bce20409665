package worker

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// Stopping is what a worker logs at the first signal.
const Stopping = "stopping; a second signal skips the wait for peers and for work in hand"

// ErrInterrupted is the cause with which the contexts of [Signals] end.
var ErrInterrupted = errors.New("interrupted")

// Signals returns a context that ends at the first SIGINT or SIGTERM, and one that ends at the
// second. A third kills the process. release gives the signals back sooner; call it once at most.
func Signals() (stop, hurry context.Context, release func()) {
	stop, first := context.WithCancelCause(context.Background())
	hurry, second := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		for _, end := range []context.CancelCauseFunc{first, second} {
			if _, ok := <-signals; ok {
				end(ErrInterrupted)
			}
		}
	}()
	return stop, hurry, func() {
		signal.Stop(signals)
		close(signals)
	}
}
