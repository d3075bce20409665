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

func TestOnlyAListingFromAfterAPauseEndsIt(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		before := s.list(a)
		store.Intercept(cutOff)
		time.Sleep(14 * second)
		store.Intercept(sound)
		time.Sleep(2 * second)
		if a.resume(before); a.Valid() {
			s.Error("it delivers with no fresh listing")
		}
		if a.resume(s.list(a)); !a.Valid() {
			s.Error("a fresh listing did not end the pause")
		}
	})
}

func TestAHeartbeatThatLandsBeforeAnExpulsionKeepsThePartition(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		b, peers := s.join("b")
		s.claim(a)
		store.Intercept(cutOff)
		time.Sleep(16 * second)
		peers.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Is(simulation.Delete, "member") {
				store.Intercept(sound)
				return simulation.Fault{Delay: 2 * second}
			}
			return simulation.Fault{}
		})
		if owner := s.list(b).Partitions[0].Owner; owner != "a" || a.Alive().Err() != nil {
			s.Errorf("the peer takes %q for the owner, and the member ended with %v", owner, a.Alive().Err())
		}
	})
}

func TestACreateThatLandsAfterAnExpulsionRevivesNobody(t *testing.T) {
	atSite(t, func(s site) {
		a, _ := s.join("a")
		created := s.stored().Members["a"]
		_, err := s.group.DeleteMember(s.Context(), created)
		s.must(err)
		created.ETag = ""
		_, _, err = s.group.PutMember(s.Context(), created)
		s.must(err)
		if time.Sleep(6 * second); a.Valid() {
			s.Error("the expelled member lives on")
		}
	})
}
