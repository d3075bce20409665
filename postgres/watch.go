package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// watchInterval is how often the server is asked about a statement that has no reply yet.
	watchInterval = 2 * time.Second
	// fewestStrikes is how many strikes in a row close a connection, unless nextLimit has raised
	// that. One is not enough, since the reply may be on its way when the server is asked.
	fewestStrikes = 2
)

// watch notices that a transaction's connection has fallen silent. No timeout could tell
// that from a slow statement or a slow handler, so it asks the server on another connection.
// It counts a strike each time that the client is waiting for the server, while the server
// is waiting for the client or has no such transaction.
type watch struct {
	// steps rises as each wait for the server begins and ends, so it is odd during one.
	steps atomic.Uint64
	// unseen says that the handler has the bare connection, whose waits are not counted.
	unseen atomic.Bool
	// mostStrikes is the longest run of them so far.
	mostStrikes atomic.Int64
}

func (w *watch) step() { w.steps.Add(1) }

// startWatch closes the connection after a run of strikes, which fails the call that waits
// on it. That cannot happen once stop has returned.
func (t *transaction) startWatch(ctx context.Context, strikes int64) (stop func()) {
	socket := t.session.Conn()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	// Most transactions are over before they need a goroutine.
	timer := time.AfterFunc(watchInterval, func() {
		defer close(done)
		if t.awaitSilence(ctx, strikes) {
			t.cut.Store(true)
			closeIdle(t.store.handlers)
			_ = socket.Close() // pgx may have closed it
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
	}
}

func (t *transaction) awaitSilence(ctx context.Context, limit int64) bool {
	w := &t.watch
	for strikes := int64(0); strikes < limit; {
		before := w.steps.Load()
		if !retry.Sleep(ctx, watchInterval) {
			return false
		}
		waiting, server := before%2 == 1, working
		if w.steps.Load() == before && (waiting || w.unseen.Load()) {
			server = t.store.activity(ctx, t.label)
		}
		switch {
		case w.steps.Load() != before, server == working, server == awaitingClient && !waiting:
			strikes = 0
		case server != unreachable:
			strikes++
			w.mostStrikes.Store(max(strikes, w.mostStrikes.Load()))
		}
	}
	return true
}

// nextLimit is the strikes that the partition's next transaction is allowed. It doubles after
// the watch has closed a connection. One huge value on a slow link looks like silence too, and
// with a fixed limit it would never get through.
func (w *watch) nextLimit() int64 { return max(fewestStrikes, 2*w.mostStrikes.Load()) }
