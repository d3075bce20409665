package partitionclient

import (
	"context"

	"github.com/ehbaton/baton/internal/broker"
	"github.com/ehbaton/baton/internal/tenure"
)

// control implements tenure.Control, which documents its methods, without adding
// them to Client.
type control struct{ c *Client }

func (x control) Ready() <-chan struct{}             { return x.c.ready }
func (x control) Done() <-chan struct{}              { return x.c.done }
func (x control) Outcome() tenure.Outcome            { return x.c.outcome }
func (x control) Status() tenure.Status              { return x.c.status() }
func (x control) Taken()                             { x.c.taken.Store(true) }
func (x control) Lose()                              { _ = x.c.gate.lose("its record names another owner") }
func (x control) Stopped() context.Context           { return x.c.gate.live }
func (x control) Attend(handler tenure.Handler) bool { return x.c.buffer.attend(handler) }
func (x control) AwaitLease() bool                   { return x.c.gate.await(x.c.gate.work) }
func (x control) Report(err error)                   { x.c.env.report(err) }
func (x control) Hold(sequence int64, why error)     { x.c.holds.put(sequence, why) }
func (x control) Lift(sequence int64)                { x.c.holds.lift(sequence) }
func (x control) Unmark(why error)                   { x.c.checkpointer.unmark(why) }
func (x control) Joint() tenure.Joint                { return joint{x.c.checkpointer} }
func (x control) Again(sequence int64) *broker.Event { return x.c.buffer.again(sequence) }

func (x control) Doubt() {
	x.c.linker.raiseDoubt()
	x.c.linker.doubted.Raise()
}
