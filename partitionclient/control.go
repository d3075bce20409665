package partitionclient

import (
	"context"

	"github.com/ehbaton/baton/internal/tenure"
)

// control implements tenure.Control, which documents its methods, without adding
// them to Client.
type control struct{ c *Client }

func (x control) Ready() <-chan struct{}   { return x.c.ready }
func (x control) Done() <-chan struct{}    { return x.c.done }
func (x control) Outcome() tenure.Outcome  { return x.c.outcome }
func (x control) Status() tenure.Status    { return x.c.status() }
func (x control) Stopped() context.Context { return x.c.live }
func (x control) Lose()                    { _ = x.c.lose("its record names another owner") }

func (x control) Taken() {
	x.c.mu.Lock()
	defer x.c.mu.Unlock()
	x.c.health.taken = true
}

func (x control) Doubt() {
	x.c.raiseDoubt()
	x.c.doubted.Raise()
}

func (x control) Attend(handler tenure.Handler) bool {
	x.c.mu.Lock()
	defer x.c.mu.Unlock()
	if x.c.live.Err() == nil {
		x.c.handler = &handler
	}
	return x.c.handler != nil
}

func (x control) AwaitLease() bool { return x.c.awaitLease() }
func (x control) Report(err error) { x.c.report(err) }

func (x control) Hold(delta int) {
	x.c.mu.Lock()
	defer x.c.mu.Unlock()
	x.c.health.holds += delta
}

func (x control) Unmark(why error) { x.c.unmark(why) }
