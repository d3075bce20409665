//go:build unix

package integration

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// numberedLog makes each event's body from its partition and its sequence number.
type numberedLog struct {
	eventLog
	body func(partition string, sequence int64) string
	mu   sync.Mutex
}

func (l *numberedLog) Append(partition string, bodies ...[]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	numbered := make([][]byte, len(bodies))
	for i := range numbered {
		numbered[i] = []byte(l.body(partition, l.LastSequence(partition)+1+int64(i)))
	}
	return l.eventLog.Append(partition, numbered...)
}

// buildProgram returns the path of a program that compile has written there.
func buildProgram(t *testing.T, name string, compile func(t *testing.T, program string)) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), name)
	// A subtest, so that the toolchain is free again while the program runs.
	if !t.Run("build "+name, func(t *testing.T) { compile(t, program) }) {
		t.FailNow()
	}
	return program
}

// buildBlock returns the path of a program that the manual shows.
func buildBlock(t *testing.T, name, code string) string {
	t.Helper()
	return buildProgram(t, name, func(t *testing.T, program string) {
		sh := docsModule(t)
		sh.write("main.go", code)
		sh.run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
	})
}

// eventLine is a body that, printed as it is, tells a child's ledger which event it was.
func eventLine(partition string, sequence int64) string {
	return fmt.Sprintf(`{"partition": %q, "sequence": %d}`, partition, sequence)
}

func orderExample(t *testing.T, program string) {
	offlineShell(t).in(testrig.Root(t)).run("go", "build", "-buildvcs=false", "-o", program, "./examples/orders")
}

// All run at their default timings, and under one name: the host's.
func TestEachProgramReadsADistantHubThroughAJoinADeployAndACrash(t *testing.T) {
	t.Parallel()
	worker := buildBlock(t, "worker", goBlock.FindStringSubmatch(readPage(t, "README.md"))[1]) // it prints each body
	orders, baton := buildProgram(t, "orders", orderExample), testrig.Baton(t)
	emulatorSlots.Hold(t) // one for all three, which mostly wait for round trips and a lease

	for name, command := range map[string][]string{"the README's worker": {worker}, "consume": {baton, "consume"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := distantSite(t, eventLine)
			s.joinDeployAndCrash(command, func() { s.ledger.count(nil, s.catchUp()).wantEachOnce(t) })
			s.finish(nil).wantNoneLost(t)
		})
	}
	t.Run("the order example", func(t *testing.T) {
		t.Parallel()
		s := distantSite(t, func(partition string, sequence int64) string {
			return fmt.Sprintf(`{"customer": %q, "cents": %d}`, partition, sequence)
		})
		db := s.usePostgres()
		last := s.joinDeployAndCrash([]string{orders}, func() { s.awaitTotals(db) })
		s.stopTraffic()
		s.awaitTotals(db)
		last.terminate()
		s.awaitTotals(db)
	})
}

func distantSite(t *testing.T, body func(partition string, sequence int64) string) *site {
	t.Helper()
	s := emulatedSite(t, emulator.Options{Hub: "orders", Partitions: 32, BrokerRoundTrip: 100 * time.Millisecond, StoreRoundTrip: 100 * time.Millisecond})
	s.log = &numberedLog{eventLog: s.log, body: body}
	return s
}

// joinDeployAndCrash starts two processes under traffic, replaces one and kills the other.
// It calls catchUp before each step, and returns the survivor once that owns everything.
func (s *site) joinDeployAndCrash(command []string, catchUp func()) *child {
	s.t.Helper()
	start := func(name string) *child { return s.startChild(name, exec.Command(command[0], command[1:]...)) }
	s.startTraffic()
	first := start("first")
	s.awaitOwners(1)
	catchUp()

	victim := start("victim")
	s.awaitOwners(2)
	catchUp()

	survivor := start("survivor")
	first.terminate()
	s.awaitOwners(2)
	catchUp()

	victim.kill()
	s.awaitOwners(1)
	return survivor
}

// awaitOwners waits until the group has so many members, each with the same share of all the partitions.
func (s *site) awaitOwners(n int) {
	s.t.Helper()
	s.awaitStored(func(now stored) error {
		shares := map[string]int{}
		for _, tenure := range now.tenures() {
			shares[tenure.owner]++
		}
		for id := range now.members {
			if shares[id] != len(s.partitions())/n {
				return fmt.Errorf("%s has %d partitions, of the shares %v", id, shares[id], shares)
			}
		}
		if len(now.members) != n {
			return fmt.Errorf("there are %d members; want %d", len(now.members), n)
		}
		return nil
	})
}

// awaitTotals waits until the order example has counted every order sent so far. Each
// partition is one customer, whose orders are for 0, 1, 2… cents, so an order that is lost
// or counted twice spoils the sum.
func (s *site) awaitTotals(db *pgxpool.Pool) {
	s.t.Helper()
	for partition, end := range s.ends() {
		testrig.Await(s.t, func() error {
			var orders, cents int64
			if err := db.QueryRow(s.t.Context(), `select orders, cents from customer_totals where customer = $1`, partition).Scan(&orders, &cents); err != nil {
				return err
			}
			if sent := s.log.LastSequence(partition) + 1; orders > sent || cents != orders*(orders-1)/2 {
				s.t.Fatalf("customer %s has %d orders for %d cents, of %d sent", partition, orders, cents, sent)
			}
			if orders <= end {
				return fmt.Errorf("customer %s has %d orders of %d", partition, orders, end+1)
			}
			return nil
		})
	}
}
