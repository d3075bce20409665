//go:build unix

package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const (
	fleetPartitions = 32
	// fleetLease is for a process whose lease a test waits out. The rest keep the default.
	fleetLease = 6 * time.Second
)

var four = []string{"a", "b", "c", "d"}

func newFleetSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	testrig.NodeDir(t)
	testrig.Baton(t) // before an Azurite is taken from other tests
	return newAzuriteSite(t, fleetPartitions)
}

func (s *site) consume(name string, flags ...string) *child {
	s.t.Helper()
	return s.consumeWith(testrig.Baton(s.t), name, flags...)
}

func (s *site) consumeWith(program, name string, flags ...string) *child {
	s.t.Helper()
	return s.startChild(name, exec.Command(program, append([]string{
		"consume", "--name", name, "--heartbeat", "1500ms", "--handoff-poll", "500ms", "--partition-refresh", "1s",
	}, flags...)...))
}

// startFleet starts processes under traffic. The caller lets them settle.
func (s *site) startFleet(names []string, flags ...string) []*child {
	s.t.Helper()
	var fleet []*child
	for _, name := range names {
		fleet = append(fleet, s.consume(name, flags...))
	}
	s.startTraffic()
	return fleet
}

func TestOneProcessDeliversEveryPartitionAndLeavesThemReleased(t *testing.T) {
	s := newFleetSite(t)
	s.send(20)
	s.consume("a")
	s.startTraffic()
	s.settle("a")
	s.finish(nil).wantEachOnce(t)
	s.awaitCheckpoints(s.ends())
	s.wantReleased()
}

func TestAFifthProcessJoiningFourMovesSixPartitionsAndRepeatsNothing(t *testing.T) {
	s := newFleetSite(t)
	s.startFleet(four)
	before, joined := s.settle(four...)

	s.consume("e")
	after, _ := s.settle("a", "b", "c", "d", "e")
	if moved := after.since(before); len(moved) != 6 || !slices.Equal(moved, after.ownedBy("e")) {
		t.Errorf("the partitions %q have new tenures, and the newcomer owns %q; want the same six", moved, after.ownedBy("e"))
	}
	s.wantStill(after)
	s.finish(nil).wantEachOnce(t)
	s.ledger.count(joined, s.ends()).wantMoves(t, 6)
}

// wantStill checks the tenures once every member has had a heartbeat, and with it
// a look at the group, and then another.
func (s *site) wantStill(earlier tenures) {
	s.t.Helper()
	s.awaitRewrite(members)
	s.awaitRewrite(members)
	s.wantNoMoveSince(earlier)
}

func TestReplacingAllFourProcessesBySIGTERMRepeatsNothing(t *testing.T) {
	s := newFleetSite(t)
	fleet := s.startFleet(four)
	names := slices.Clone(four)
	s.settle(names...)
	for i, old := range fleet {
		names[i] = old.name + "2"
		s.consume(names[i])
		old.terminate()
		s.settle(names...)
	}
	s.finish(nil).wantEachOnce(t)
	s.wantReleased()
}

func TestKillingOneOfFourProcessesLosesNothingAndMovesOnlyItsPartitions(t *testing.T) {
	s := newFleetSite(t)
	s.startFleet(four[:3])
	victim := s.consume("d", "--lease", fleetLease.String())
	before, _ := s.settle(four...)

	victim.kill()
	after, _ := s.settle("a", "b", "c")
	if moved, its := after.since(before), before.ownedBy("d"); !slices.Equal(moved, its) {
		t.Errorf("the partitions %q have new tenures; want only %q", moved, its)
	}
	s.finish(nil).wantNoneLost(t)
	others := s.ends()
	for _, partition := range before.ownedBy("d") {
		delete(others, partition)
	}
	s.ledger.count(nil, others).wantEachOnce(t)
}

// watchCheckpoints puts a proxy between later processes and Azurite that sees each
// checkpoint write that lands, and fails the test on one that goes back.
func (s *site) watchCheckpoints() {
	var mu sync.Mutex
	highest := marks{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.azurite})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.ModifyResponse = func(reply *http.Response) error {
		request := reply.Request
		if request.Method != http.MethodPut || reply.StatusCode >= 300 || !strings.Contains(request.URL.Path, "/checkpoint/") {
			return nil
		}
		partition := path.Base(request.URL.Path)
		sequence, err := strconv.ParseInt(request.Header.Get("x-ms-meta-sequencenumber"), 10, 64)
		mu.Lock()
		defer mu.Unlock()
		if err != nil || sequence < highest.of(partition) {
			s.t.Errorf("the checkpoint of partition %s went from %d to %d (%v)", partition, highest.of(partition), sequence, err)
		}
		highest[partition] = sequence
		return nil
	}
	server := httptest.NewServer(proxy)
	s.storage = testrig.StorageConnectionString(server.Listener.Addr().String())
	s.t.Cleanup(func() {
		server.Close()
		if len(highest) != len(s.partitions()) {
			s.t.Errorf("checkpoint writes were seen for %d partitions", len(highest))
		}
	})
}

// freeze returns once every thread of the process has stopped.
func (c *child) freeze() {
	c.t.Helper()
	testrig.Check(c.t, c.cmd.Process.Signal(syscall.SIGSTOP))
	testrig.Until(c.t, c.name+" has stopped", func() bool {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(c.cmd.Process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return err == nil && pid != 0 && status.Stopped()
	})
}

func TestAProcessFrozenPastItsLeaseGetsNothingOldAndRejoins(t *testing.T) {
	s := newFleetSite(t)
	s.watchCheckpoints()
	s.startFleet(four[:3])
	victim := s.consume("d", "--lease", fleetLease.String())
	before, _ := s.settle(four...)

	victim.freeze()
	frozen := s.ends()
	// Meanwhile the broker fills the frozen process's socket with its partitions' events.
	_, taken := s.settle("a", "b", "c")
	testrig.Check(t, victim.cmd.Process.Signal(syscall.SIGCONT))

	after, _ := s.settle(four...)
	if was, is := before[before.ownedBy("d")[0]].owner, after[after.ownedBy("d")[0]].owner; was == is {
		t.Errorf("the woken process still owns partitions as %s", is)
	}
	s.finish(nil).wantNoneLost(t)
	for partition, last := range taken {
		for sequence := frozen[partition] + 1; sequence <= last; sequence++ {
			if slices.Contains(s.ledger.readersOf(partition, sequence), "d") {
				t.Fatalf("event %d of partition %s, sent during the freeze, reached the frozen process", sequence, partition)
			}
		}
	}
}

func TestAStoreOutageLongerThanTheLeaseMovesAndRepeatsNothing(t *testing.T) {
	s := newFleetSite(t)
	proxy := testrig.StartProxy(t, s.azurite)
	s.storage = testrig.StorageConnectionString(proxy.Address())
	s.startFleet(four, "--lease", fleetLease.String())
	before, outage := s.settle(four...)

	proxy.Refuse()
	testrig.Until(t, "every process has paused", func() bool { return len(s.emulator.Links()) == 0 })
	// The same proportion as 25 s at the default lease.
	s.awaitStored(func(now stored) error {
		for id, member := range now.members {
			if time.Since(member.Modified) < fleetLease*5/3 {
				return fmt.Errorf("the lease of %s is not long over", id)
			}
		}
		return nil
	})
	proxy.Restore()

	s.catchUp()
	s.wantStill(before)
	s.finish(nil).wantEachOnce(t)
	s.ledger.count(outage, s.ends()).wantMoves(t, 0)
}

func TestRepeatedDetachesAndDropsMoveAndRepeatNothing(t *testing.T) {
	s := newFleetSite(t)
	s.startFleet(four)
	before, calm := s.settle(four...)
	for range 8 {
		if detached := s.emulator.DetachLinks(""); detached == 0 {
			t.Fatal("there was no link to detach")
		}
		s.catchUp()
		s.emulator.DropConnections()
		s.catchUp()
	}
	s.wantNoMoveSince(before)
	s.finish(nil).wantEachOnce(t)
	s.ledger.count(calm, s.ends()).wantMoves(t, 0)
}

func TestAfterACrashAtLatestTheNextOwnerDeliversWhatWasSentInBetween(t *testing.T) {
	s := newFleetSite(t)
	for _, partition := range s.partitions()[:fleetPartitions/2] { // the rest have never had an event
		s.sendTo(partition, 5)
	}
	old := s.ends()
	first := s.consume("a", "--start", "latest", "--lease", fleetLease.String())
	s.awaitLinks()
	first.kill()

	s.send(3)
	s.consume("b", "--start", "latest")
	s.finish(old).wantEachOnce(t)
	s.ledger.count(nil, old).wantNoneDelivered(t)
}

func TestPartitionsAddedUnderLatestAreReadFromTheirFirstEvent(t *testing.T) {
	s := newFleetSite(t)
	s.send(5)
	s.startFleet(four, "--start", "latest")
	before, started := s.settle(four...)

	const added = 4
	testrig.Check(t, s.emulator.AddPartitions(added))
	for i := range added {
		s.sendTo(strconv.Itoa(fleetPartitions+i), 5)
	}
	s.partitionCount.Add(added)
	after, _ := s.settle(four...)
	if changed := after.since(before); !slices.Equal(changed, s.partitions()[fleetPartitions:]) {
		t.Errorf("the partitions %q have new tenures; want only the added ones", changed)
	}
	s.finish(started).wantEachOnce(t)
}
