//go:build unix

package service_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// child is a worker in a process of its own.
type child struct {
	*exec.Cmd
	t   *testing.T
	log *bufio.Scanner
}

func startChild(t *testing.T, e *emulator.Emulator, variables ...string) child {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testrig.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0])
	cmd.Env = append(append(e.Environment(), asWorker+"=1"), variables...)
	stderr, err := cmd.StderrPipe()
	testrig.Check(t, err)
	testrig.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it, unless it had ended
	return child{cmd, t, bufio.NewScanner(stderr)}
}

// await reads the log up to a line that matches, and returns the match and its groups.
func (c child) await(pattern string) []string {
	c.t.Helper()
	for wanted := regexp.MustCompile(pattern); c.log.Scan(); {
		c.t.Log(c.log.Text())
		if match := wanted.FindStringSubmatch(c.log.Text()); match != nil {
			return match
		}
	}
	c.t.Fatalf("the log has ended without %q", pattern)
	return nil
}

func (c child) terminate() { testrig.Check(c.t, c.Process.Signal(syscall.SIGTERM)) }

func TestAWorkerServesItsProbesAndSavesAtASignal(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	testrig.Check(t, e.Append("0", []byte("first")))
	c := startChild(t, e, "BATON_LISTEN=127.0.0.1:0", "BATON_LOG_FORMAT=json")
	address := c.await(`"msg":"serving health and metrics","address":"(.*)"`)[1]
	c.await("handling first")
	for path, want := range map[string]string{"/livez": "^ok", "/healthz": "^ok", "/readyz": "^ok", "/metrics": `baton_\w+\{consumer_group`} {
		reply, err := http.Get("http://" + address + path)
		testrig.Check(t, err)
		body, err := io.ReadAll(reply.Body)
		testrig.Check(t, reply.Body.Close())
		if err != nil || !regexp.MustCompile(want).Match(body) {
			t.Errorf("%s gives %s (%v)", path, body, err)
		}
	}
	c.terminate()
	c.await(`"msg":"stopped"`)
	testrig.Check(t, c.Wait())

	testrig.Check(t, e.Append("0", []byte("second")))
	if body := startChild(t, e).await("handling (.*)")[1]; body != "second" {
		t.Errorf("the next worker starts at %q", body)
	}
}

func TestASecondSignalSkipsTheWaitForWorkInHand(t *testing.T) {
	t.Parallel()
	for _, body := range []string{"wait", "hang"} {
		t.Run(body, func(t *testing.T) {
			t.Parallel()
			e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
			testrig.Check(t, e.Append("0", []byte("done"), []byte(body)))
			c := startChild(t, e)
			c.await("handling " + body)
			c.terminate()
			c.await("second signal")
			c.terminate()
			c.await("\tstopped\t")
			testrig.Check(t, c.Wait())
			if next := startChild(t, e).await("handling (.*)")[1]; next != body {
				t.Errorf("the next worker starts at %q; want the event that was not finished", next)
			}
		})
	}
}

func TestAJobFailsAtASignal(t *testing.T) {
	t.Parallel()
	e := emulator.StartForTest(t, &emulator.Options{Partitions: 1})
	c := startChild(t, e, asWorker+"=job")
	c.await("claimed the partition")
	c.terminate()
	c.await("the run did not reach its end")
	if c.Wait() == nil {
		t.Error("the job exited with 0")
	}
}
