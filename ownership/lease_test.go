package ownership

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/simulation"
)

// Peers count the lease from when the heartbeat landed. A member that counted from the
// reply would go on delivering after one of them had taken its partition.
func TestASlowReplyToAHeartbeatDoesNotLengthenTheLease(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		b, _ := s.join("b")
		s.claim(a)

		// The heartbeat at 5 s lands at once and is answered at 9.5 s. No later one lands.
		var beats atomic.Int32
		store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Put, "member") && beats.Add(1) == 1 {
				return simulation.Fault{ReplyDelay: 4500 * time.Millisecond}
			}
			return cutOff(call)
		})
		time.Sleep(18 * time.Second)
		if !a.Valid() {
			s.Fatal("the slow heartbeat did not renew the lease")
		}
		time.Sleep(3 * time.Second)
		if claim, _ := s.claim(b); claim == nil {
			s.Fatal("a peer could not take the partition 16 s after the last heartbeat")
		}
		if a.Valid() {
			s.Error("the former owner still delivers")
		}
	})
}
