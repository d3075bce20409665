//go:build unix

package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// numberedLog gives each event its sequence number as its body.
type numberedLog struct {
	eventLog
	mu sync.Mutex
}

func (l *numberedLog) Append(partition string, bodies ...[]byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	numbered := make([][]byte, len(bodies))
	for i := range numbered {
		numbered[i] = strconv.AppendInt(nil, l.LastSequence(partition)+1+int64(i), 10)
	}
	return l.eventLog.Append(partition, numbered...)
}

// buildReadmeWorker returns a program around the first Go block of the README.
func buildReadmeWorker(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "worker")
	// A subtest, so that the toolchain is free again while the program runs.
	if !t.Run("build", func(t *testing.T) {
		sh := docsModule(t)
		readme, err := os.ReadFile(filepath.Join(testrig.Root(t), "README.md"))
		testrig.Check(t, err)
		wrapper, err := os.ReadFile(filepath.Join("testdata", "readme", "main.go"))
		testrig.Check(t, err)
		sh.write("worker/worker.go", string(goBlock.FindSubmatch(readme)[1]))
		sh.write("main.go", string(wrapper))
		sh.run("go", "build", "-buildvcs=false", "-o", program, ".")
	}) {
		t.FailNow()
	}
	return program
}

// awaitReaders waits until the named processes deliver even shares of the newest events.
func (s *site) awaitReaders(names ...string) {
	s.t.Helper()
	testrig.Await(s.t, func() error {
		shares := map[string]int{}
		for partition, end := range s.catchUp() {
			shares[s.ledger.readersOf(partition, end)[0]]++
		}
		counts := slices.Collect(maps.Values(shares))
		if !slices.Equal(slices.Sorted(maps.Keys(shares)), slices.Sorted(slices.Values(names))) || slices.Max(counts)-slices.Min(counts) > 1 {
			return fmt.Errorf("the shares are %v; want even ones among %q", shares, names)
		}
		return nil
	})
}

// All run at the default timings, and under one name: the host's.
func TestTheReadmeWorkerAndConsumeGoThroughAJoinADeployAndACrashAtADistance(t *testing.T) {
	t.Parallel()
	programs := map[string][]string{"worker": {buildReadmeWorker(t)}, "consume": {batonBinary(t), "consume"}}
	s := newSite(t, emulator.Options{Hub: "orders", Partitions: 32, BrokerRoundTrip: 100 * time.Millisecond, StoreRoundTrip: 100 * time.Millisecond})
	s.log = &numberedLog{eventLog: s.log}
	start := func(program, generation string) *child {
		return s.startChild(program+generation, exec.Command(programs[program][0], programs[program][1:]...))
	}
	s.startTraffic()
	worker := start("worker", "1")
	s.awaitReaders("worker1")
	consume := start("consume", "1")
	s.awaitReaders("worker1", "consume1")

	victim := start("worker", "2")
	worker.terminate()
	start("consume", "2")
	consume.terminate()
	s.awaitReaders("worker2", "consume2")
	s.ledger.count(nil, s.catchUp()).wantEachOnce(t)

	victim.kill()
	s.awaitReaders("consume2")
	s.finish(nil).wantNoneLost(t)
}
