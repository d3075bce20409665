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
	// fewestStrikes is above one, since the reply may be on its way when the server is asked.
	fewestStrikes = 2
)

// watch notices that a transaction's connection has fallen silent. No timeout could tell
// that from a slow statement or a slow handler, so it asks the server: a strike is when the
// client waits for the server, and the server waits for the client or has no such transaction.
type watch struct {
	// steps rises as each wait for the server begins and ends, so it is odd during one.
	steps atomic.Uint64
	// unseen says that the handler has the bare connection, whose waits are not counted.
	unseen atomic.Bool
	// mostStrikes is the longest run of them so far.
	mostStrikes atomic.Int64
}

func (w *watch) step() { w.steps.Add(1) }

// start calls cut after a run of strikes. It is not called once stop has returned.
func (w *watch) start(ctx context.Context, strikes int64, ask func(context.Context) activity, cut func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	// Most transactions are over before they need a goroutine.
	timer := time.AfterFunc(watchInterval, func() {
		defer close(done)
		if w.awaitSilence(ctx, strikes, ask) {
			cut()
		}
	})
	return func() {
		if cancel(); !timer.Stop() {
			<-done
		}
	}
}

func (w *watch) awaitSilence(ctx context.Context, limit int64, ask func(context.Context) activity) bool {
	for strikes := int64(0); strikes < limit; {
		before := w.steps.Load()
		if !retry.Sleep(ctx, watchInterval) {
			return false
		}
		waiting, server := before%2 == 1, working
		if w.steps.Load() == before && (waiting || w.unseen.Load()) {
			server = ask(ctx)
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
// a cut, since one huge value on a slow link looks like silence too.
func (w *watch) nextLimit() int64 { return max(fewestStrikes, 2*w.mostStrikes.Load()) }
