package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// plainEnvironment is the test's own, less any real hub, store or identity.
func plainEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "EVENTHUB_") || strings.HasPrefix(variable, "CHECKPOINTSTORE_") || strings.HasPrefix(variable, "AZURE_") ||
			slices.Contains([]string{"BATON_LISTEN", "BATON_LOG_LEVEL", "BATON_LOG_FORMAT"}, strings.SplitN(variable, "=", 2)[0])
	})
}

// environment names the site's hub and store to a process.
func (s *site) environment() []string {
	hub := append(plainEnvironment(), "EVENTHUB_CONNECTION_STRING="+s.hub.ConnectionString, "EVENTHUB_NAME="+s.hub.Name)
	if s.database != "" {
		return append(hub, "CHECKPOINTSTORE_POSTGRES_URL="+s.database)
	}
	return append(hub, "CHECKPOINTSTORE_STORAGE_CONNECTION_STRING="+s.storage, "CHECKPOINTSTORE_STORAGE_CONTAINER_NAME="+s.containerName)
}

// child is a process that writes a JSON line for each event.
type child struct {
	t    *testing.T
	name string
	cmd  *exec.Cmd
	// exited is closed once all its lines are in the ledger and err is set.
	exited chan struct{}
	err    error
	// stopped is set once the test has asked it to end.
	stopped atomic.Bool
}

func (s *site) startChild(name string, cmd *exec.Cmd) *child {
	s.t.Helper()
	cmd.Env = s.environment()
	var log strings.Builder
	cmd.Stderr = &log
	stdout, err := cmd.StdoutPipe()
	testrig.Check(s.t, err)
	testrig.Check(s.t, cmd.Start())

	c := &child{t: s.t, name: name, cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(c.exited)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			var event struct {
				Partition string
				Sequence  *int64
			}
			if err := json.Unmarshal(lines.Bytes(), &event); err != nil || event.Sequence == nil {
				s.t.Errorf("%s wrote %q, which is no event: %v", name, lines.Text(), err)
				continue
			}
			s.ledger.record(name, event.Partition, *event.Sequence)
		}
		if c.err = cmd.Wait(); !c.stopped.Load() {
			s.t.Errorf("%s ended of its own accord: %v", name, c.err)
		}
	}()
	s.stops = append(s.stops, c.terminate)
	s.t.Cleanup(func() {
		c.kill()
		if s.t.Failed() {
			s.t.Logf("the log of %s ends:\n%s", name, lastLines(log.String()))
		}
	})
	return c
}

// terminate sends SIGTERM, and wants the exit status 0.
func (c *child) terminate() {
	if c.stopped.Swap(true) {
		return
	}
	signalErr := c.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-c.exited:
		if err := errors.Join(signalErr, c.err); err != nil {
			c.t.Errorf("stopping %s: %v", c.name, err)
		}
	case <-time.After(testrig.Patience):
		c.t.Errorf("%s outlived SIGTERM", c.name)
	}
}

func (c *child) kill() {
	c.stopped.Store(true)
	_ = c.cmd.Process.Kill() // it may have ended
	<-c.exited
}
