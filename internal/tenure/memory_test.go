package tenure

import (
	"testing"

	"github.com/ehbaton/baton/internal/budget"
)

func TestTheBufferMakesRoomForAHandlersLargeEvents(t *testing.T) {
	e := &env{Source: &Source{}}
	e.Prefetch, e.Budget = 300, budget.NewPool(96<<20)
	for _, c := range []struct{ inHand, size, want int }{{100, 1000, 300}, {100, 10_000, 250}, {1000, 10_000, 225}} {
		var at cursor
		at.handler = &Handler{}
		at.events.given, at.events.InHand = c.inHand, int64(c.inHand*c.size)
		if got := e.limits(&at).Prefetch; got != c.want {
			t.Errorf("with %d events of %d bytes in hand: got %d; want %d", c.inHand, c.size, got, c.want)
		}
	}
}
