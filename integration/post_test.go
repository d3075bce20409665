//go:build unix

package integration

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// pythonReceiver is a script like examples/receiver. It may be started again, on the same port.
type pythonReceiver struct {
	t                    *testing.T
	script, port, output string
	authorization        string
	exited               chan struct{}
}

func startPythonReceiver(t *testing.T, script, authorization string) *pythonReceiver {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3")
	}
	r := &pythonReceiver{t: t, script: script, authorization: authorization, port: "0", output: filepath.Join(t.TempDir(), "events")}
	r.start()
	return r
}

func (r *pythonReceiver) start() {
	r.t.Helper()
	output, err := os.OpenFile(r.output, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	testrig.Check(r.t, err)
	defer func() { _ = output.Close() }()
	cmd := exec.CommandContext(r.t.Context(), "python3", "-B", r.script, r.port)
	cmd.Dir, cmd.Stdout, cmd.Env = testrig.Root(r.t), output, append(plainEnvironment(), "PYTHONPATH=examples/receiver", "BATON_POST_AUTHORIZATION="+r.authorization)
	stderr, err := cmd.StderrPipe()
	testrig.Check(r.t, err)
	testrig.Check(r.t, cmd.Start())
	log, exited := bufio.NewReader(stderr), make(chan struct{})
	first, _ := log.ReadString('\n')
	go func() {
		defer close(exited)
		_, _ = io.Copy(io.Discard, log)
		_ = cmd.Wait() // it crashes, or is killed
	}()
	r.t.Cleanup(func() { <-exited })
	port, listening := strings.CutPrefix(strings.TrimSpace(first), "listening on port ")
	if r.port, r.exited = port, exited; !listening {
		r.t.Fatalf("the receiver began with %q", first)
	}
}

func (r *pythonReceiver) url() string { return "http://127.0.0.1:" + r.port + "/events" }

// record puts what the receiver has handled in the ledger, and returns each partition's last event.
// No event may come before an earlier one has.
func (r *pythonReceiver) record(l *ledger) marks {
	r.t.Helper()
	lines, err := os.ReadFile(r.output)
	testrig.Check(r.t, err)
	last := marks{}
	for line := range strings.Lines(string(lines)) {
		var e struct {
			Partition, Body string
			Sequence        int64
		}
		testrig.Check(r.t, json.Unmarshal([]byte(line), &e))
		if e.Sequence > last.of(e.Partition)+1 || e.Body != exampleBody(e.Partition, e.Sequence) {
			r.t.Fatalf("after event %d came %s", last.of(e.Partition), line)
		}
		last[e.Partition] = max(last.of(e.Partition), e.Sequence)
		l.record("receiver", e.Partition, e.Sequence)
	}
	return last
}

func newPostingSite(t *testing.T, script string, flags ...string) (exampleSite, *pythonReceiver) {
	t.Helper()
	t.Parallel()
	program := testrig.Baton(t)
	s := newSite(t, emulator.Options{Partitions: 4})
	s.log = &numberedLog{eventLog: s.log, body: exampleBody}
	r := startPythonReceiver(t, script, "")
	return exampleSite{s, program, append([]string{"consume", "--post", r.url(), "--heartbeat=300ms", "--checkpoint-interval=300ms"}, flags...)}, r
}

func TestAReceiverThatIsSlowBusyRedirectingAndCrashingGetsEveryEventInOrder(t *testing.T) {
	s, r := newPostingSite(t, "integration/testdata/python/faulty.py", "--batch-size=10", "--post-timeout=500ms")
	s.send(100) // more requests than the faulty receiver lives to see
	poster := s.start("poster")
	testrig.Receive(t, "the crash", r.exited)
	r.script = "examples/receiver/receiver.py"
	r.start()
	ends := s.awaitSaved()
	poster.terminate()
	r.record(&s.ledger)
	s.ledger.count(nil, ends).wantNoneLost(t)
}

func TestARollingDeployOfAPostingFleetRepeatsNothing(t *testing.T) {
	s, r := newPostingSite(t, "examples/receiver/receiver.py", "--batch-size=3")
	saved := s.deploy()
	s.ledger.count(nil, r.record(&s.ledger)).wantEachOnce(t)
	s.ledger.count(nil, saved).wantNoneLost(t)
}

func TestTheExampleReceiverChecksTheAuthorizationOfALargeRequest(t *testing.T) {
	t.Parallel()
	r := startPythonReceiver(t, "examples/receiver/receiver.py", "Bearer right\n")
	for authorization, want := range map[string]int{"Bearer right": http.StatusNoContent, "Bearer wrong": http.StatusUnauthorized} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.url(), strings.NewReader("[]"+strings.Repeat(" ", 16<<20)))
		testrig.Check(t, err)
		request.Header.Set("Authorization", authorization)
		reply, err := http.DefaultClient.Do(request)
		testrig.Check(t, err)
		if _ = reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("%s got %d", authorization, reply.StatusCode)
		}
	}
}
