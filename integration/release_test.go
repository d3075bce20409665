//go:build unix

package integration

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestARollingDeployFromTheReleaseAndBackLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for store, use := range stores {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			released, current := testrig.ReleasedBaton(t, testrig.Release), testrig.Baton(t)
			s := newSite(t, emulator.Options{Partitions: 6})
			use(s)
			s.deployAndRollBack(released, current)
		})
	}
}

func (s *site) deployAndRollBack(released, current string) {
	start := func(name, program string, flags ...string) *child {
		// PostgreSQL's default lease is short enough for a busy machine to run it out.
		return s.consumeWith(program, name, append(flags, "--lease", "15s")...)
	}
	names := []string{"a", "b"}
	fleet := []*child{start("a", released), start("b", released)}
	replace := func(i int, name, program string, flags ...string) {
		old := fleet[i]
		names[i], fleet[i] = name, start(name, program, flags...)
		old.terminate()
		s.settle(names...)
	}
	s.startTraffic()
	s.settle(names...)
	// The versions share the group after the first and the third replacement.
	byLoad := []string{"--balance", "load", "--probe-interval", "1s", "--ownership-refresh", "1s"}
	replace(0, "c", current, byLoad...)
	replace(1, "d", current, byLoad...)
	s.awaitStored(func(now stored) error {
		for _, record := range now.members {
			if !strings.Contains(record.Metadata["features"], "load") {
				return fmt.Errorf("%s does not share by load", record.Name)
			}
		}
		for _, record := range now.ownerships {
			if record.Metadata["load"] == "" {
				return fmt.Errorf("%s has no load", record.Name)
			}
		}
		return nil
	})
	if s.database == "" {
		s.awaitRest(len(fleet)) // so that the first to go back has to wake the group
	}
	replace(0, "e", released)
	replace(1, "f", released)
	s.finish(nil).wantEachOnce(s.t)
	s.awaitCheckpoints(s.ends())
	s.wantReleased()
}

// awaitRest waits until the members have sent two heartbeats each without a listing.
func (s *site) awaitRest(members int) {
	s.t.Helper()
	var beats atomic.Int64
	s.emulator.InterceptStore(func(call emulator.StoreCall) emulator.StoreFault {
		if call.Operation == emulator.StoreList {
			beats.Store(0)
		} else if call.Operation == emulator.StoreSetMetadata && strings.Contains(call.Blob, "/member/") {
			beats.Add(1)
		}
		return emulator.StoreFault{}
	})
	defer s.emulator.InterceptStore(nil)
	testrig.Await(s.t, func() error {
		if n := beats.Load(); n < int64(2*members) {
			return fmt.Errorf("only %d heartbeats have followed the last listing", n)
		}
		return nil
	})
}
