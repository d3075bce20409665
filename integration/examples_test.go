//go:build unix

package integration

import (
	"context"
	"fmt"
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

var examples struct {
	once   sync.Once
	output string
	err    error
}

// exampleBinary builds the archiver and the forwarder once, beside the command.
func exampleBinary(t *testing.T, name string) string {
	t.Helper()
	dir := filepath.Dir(testrig.Baton(t))
	examples.once.Do(func() {
		examples.output, examples.err = shell{t, testrig.Root(t), plainEnvironment()}.
			try("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, "./examples/archiver", "./examples/forwarder")
	})
	if examples.err != nil {
		t.Fatalf("building the examples: %v\n%s", examples.err, examples.output)
	}
	return filepath.Join(dir, name)
}

// victimLease is for a process that will be killed. Its successor waits for no longer.
const victimLease = "-lease=3s"

// exampleSite runs one example 30 ms from its hub and its store.
type exampleSite struct {
	*site
	program string
	flags   []string
}

const exampleBodySize = 20

func exampleBody(partition string, sequence int64) string {
	return fmt.Sprintf("%s:%018d", partition, sequence)
}

func newExampleSite(t *testing.T, name string, partitions int, flags ...string) exampleSite {
	t.Helper()
	program := exampleBinary(t, name)
	s := newSite(t, emulator.Options{Partitions: partitions, BrokerRoundTrip: 30 * time.Millisecond, StoreRoundTrip: 30 * time.Millisecond})
	s.log = &numberedLog{eventLog: s.log, body: exampleBody}
	return exampleSite{s, program, append(flags, "-heartbeat=300ms")}
}

func (s exampleSite) start(name string, flags ...string) *child {
	s.t.Helper()
	return s.startChild(name, exec.Command(s.program, slices.Concat(s.flags, flags)...))
}

// awaitSaved waits until each checkpoint is at or beyond the last event sent so far, and returns those events.
func (s exampleSite) awaitSaved() marks {
	s.t.Helper()
	ends := s.ends()
	s.awaitStored(func(now stored) error {
		for partition, end := range ends {
			if at, err := strconv.ParseInt(now.checkpoints[partition].Metadata["sequencenumber"], 10, 64); err != nil || at < end {
				return fmt.Errorf("the checkpoint of partition %s is %v, before %d", partition, now.checkpoints[partition].Metadata, end)
			}
		}
		return nil
	})
	return ends
}

// deploy replaces two processes in turn and stops their successors, under traffic so dense that each handoff
// has work in hand. It returns the events that were finished before the last two were stopped.
func (s exampleSite) deploy() marks {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	var sender sync.WaitGroup
	defer sender.Wait()
	defer cancel()
	sender.Go(func() {
		for tick := time.Tick(25 * time.Millisecond); ctx.Err() == nil; <-tick {
			// The rates differ, so that the partitions do not all flush at once.
			for i, partition := range s.partitions() {
				if err := s.log.Append(partition, make([][]byte, 4+i)...); err != nil {
					s.t.Error(err)
				}
			}
		}
	})

	old := []*child{s.start("old 1"), s.start("old 2")}
	s.awaitOwners(2)
	ends := s.awaitSaved()
	for i, leaving := range old {
		s.start(fmt.Sprint("new ", i+1))
		leaving.terminate()
		s.awaitOwners(2)
		ends = s.awaitSaved()
	}
	for _, stop := range s.stops {
		stop()
	}
	s.wantReleased()
	return ends
}
