package ownership

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/ehbaton/baton/internal/records"
	"github.com/ehbaton/baton/internal/retry"
	"github.com/ehbaton/baton/internal/testkit/simulation"
	"github.com/ehbaton/baton/internal/timing"
)

// site is a store in virtual time.
type site struct {
	*testing.T
	store *simulation.Store
	group *records.Group // never fails
}

func atSite(t *testing.T, test func(s site)) {
	synctest.Test(t, func(t *testing.T) {
		store := simulation.NewStore()
		t.Cleanup(store.Settle)
		test(site{t, store, records.NewGroup(store.Records, "n/h/g", time.Second)})
	})
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func testConfig(group *records.Group, log *zap.Logger) memberConfig {
	return memberConfig{group: group, timings: timing.Default, log: log, spacing: &retry.Spacing{}, wake: retry.NewSignal()}
}

// join returns a member that may deliver, and its way to the store.
func (s site) join(id string) (*member, *simulation.StoreClient) {
	store := simulation.NewMachine(id, simulation.NewHub(1), s.store).Store
	m := join(records.Member{ID: id, State: records.Active}, testConfig(records.NewGroup(store, "n/h/g", 5*second), zap.NewNop()))
	s.Cleanup(func() { _ = m.leave(context.Background()) })
	synctest.Wait()
	m.resume(s.list(m))
	return m, store
}

func (s site) list(m *member) groupView {
	s.Helper()
	view, err := m.list(s.Context(), []string{"0"})
	s.must(err)
	synctest.Wait()
	return view
}

func (s site) claim(m *member) (*claim, int64) {
	s.Helper()
	claim, epoch, err := m.claim(s.Context(), s.list(m).Partitions[0])
	s.must(err)
	return claim, epoch
}

func (s site) owner() string {
	o, err := s.group.Ownership(s.Context(), "0")
	s.must(err)
	return o.Owner
}

func cutOff(simulation.Call) simulation.Fault {
	return simulation.Fault{Err: simulation.ErrUnavailable}
}

func sound(simulation.Call) simulation.Fault { return simulation.Fault{} }

func TestAMemberPausesBeforeAPeerTakesItsPartitionUnderAHigherEpoch(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		b, _ := s.join("b")
		_, first := s.claim(a)
		store.Intercept(cutOff)
		time.Sleep(13500 * time.Millisecond)
		if owner := s.list(b).Partitions[0].Owner; a.Valid() || owner != "a" {
			s.Fatalf("at nine tenths of the lease: delivering is %t, and the owner %q", a.Valid(), owner)
		}
		time.Sleep(2500 * time.Millisecond)
		if claim, epoch := s.claim(b); claim == nil || epoch <= first {
			s.Fatalf("got claim %v under epoch %d, after %d", claim, epoch, first)
		}
		store.Intercept(sound)
		time.Sleep(2 * second)
		if cause := context.Cause(a.Alive()); !errors.Is(cause, errExpelled) || a.Valid() {
			s.Errorf("the expelled member ended with %v", cause)
		}
	})
}

func TestOneOfTwoClaimsFromTheSameListingWins(t *testing.T) {
	atSite(t, func(s site) {
		a, _ := s.join("a")
		b, _ := s.join("b")
		stale := s.list(b).Partitions[0]
		s.claim(a)
		if claim, _, err := b.claim(s.Context(), stale); claim != nil || err != nil || s.owner() != "a" || len(b.strays()) > 0 {
			s.Errorf("got %v, %v, owner %q and strays %v", claim, err, s.owner(), b.strays())
		}
	})
}

func TestAFailedReleaseLeavesAStray(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		claim, _ := s.claim(a)
		store.Intercept(cutOff)
		if err := claim.release(s.Context()); err == nil || !slices.Equal(a.strays(), []string{"0"}) {
			s.Fatalf("got %v and strays %v", err, a.strays())
		}
		store.Intercept(sound)
		if s.must(a.releaseStray(s.Context(), "0")); s.owner() != "" || len(a.strays()) > 0 {
			s.Errorf("got owner %q and strays %v", s.owner(), a.strays())
		}
	})
}

func TestAMemberRenewsAtOnceForANewcomerThatWaitsForThat(t *testing.T) {
	atSite(t, func(s site) {
		a, _ := s.join("a")
		b, _ := s.join("b")
		before := s.list(b).Members["a"].Beat
		b.say(records.Joining)
		synctest.Wait()
		s.list(a)
		if after := s.list(b).Members["a"].Beat; after != before+1 {
			s.Errorf("the beat went from %d to %d", before, after)
		}
	})
}

func TestAClaimsEpochIsAboveEveryStoredOneAndTheStoresTime(t *testing.T) {
	const high = 1 << 50
	for _, c := range []struct{ ownership, checkpoint int64 }{{high, 1}, {1, high}, {0, 0}} {
		atSite(t, func(s site) {
			s.store.Offset = time.Hour
			_, _, err := s.group.PutOwnership(s.Context(), records.Ownership{Partition: "0", Epoch: c.ownership})
			s.must(err)
			_, _, err = s.group.PutCheckpoint(s.Context(), records.Checkpoint{Partition: "0", Epoch: c.checkpoint})
			s.must(err)
			a, _ := s.join("a")
			if _, epoch := s.claim(a); epoch <= max(c.ownership, c.checkpoint) || epoch < time.Now().Add(time.Hour).UnixMilli() {
				s.Errorf("%+v: the epoch %d is too low", c, epoch)
			}
		})
	}
}

func TestAnOwnerRecreatesARecordThatHasVanished(t *testing.T) {
	atSite(t, func(s site) {
		a, _ := s.join("a")
		claim, _ := s.claim(a)
		_, err := s.store.Records.Delete(s.Context(), "n/h/g/ownership/0", s.stored().Ownerships["0"].ETag)
		s.must(err)
		if owned, err := claim.confirm(s.Context()); !owned || s.owner() != "a" {
			s.Errorf("got %t and %v, and the owner is %q", owned, err, s.owner())
		}
	})
}

func TestAReleaseLeavesAnotherOwnersRecordAlone(t *testing.T) {
	atSite(t, func(s site) {
		a, _ := s.join("a")
		claim, _ := s.claim(a)
		s.steal()
		if s.must(claim.release(s.Context())); s.owner() != "official" {
			s.Errorf("the owner is %q", s.owner())
		}
	})
}

func TestAReleaseAfterARefreshNeedsNoRead(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		claim, _ := s.claim(a)
		_, err := claim.refresh(s.Context())
		s.must(err)
		store.Intercept(func(call simulation.Call) simulation.Fault {
			if call.Operation == simulation.Get {
				return cutOff(call)
			}
			return sound(call)
		})
		if err := claim.release(s.Context()); err != nil || s.owner() != "" {
			s.Errorf("got %v, and the owner is %q", err, s.owner())
		}
	})
}

func TestAVisitorClaimsOnlyOnceTheOwnerIsExpelled(t *testing.T) {
	atSite(t, func(s site) {
		a, store := s.join("a")
		s.claim(a)
		store.Intercept(cutOff)
		v := Visit(s.group, timing.Default, []string{"0"})
		defer func() { _ = v.Leave(s.Context()) }()
		for _, expired := range []bool{false, true} {
			time.Sleep(9 * second)
			_, err := v.List(s.Context())
			s.must(err)
			epoch, err := v.Claim(s.Context(), "0")
			if s.must(err); (epoch != 0) != expired || s.stored().Members["a"].Exists() == expired {
				s.Fatalf("expired is %t: got the epoch %d and the members %v", expired, epoch, s.stored().Members)
			}
		}
	})
}
