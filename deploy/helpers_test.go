package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

func TestMain(m *testing.M) { os.Exit(testrig.Main(m)) }

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(name)
	testrig.Check(t, err)
	return content
}

func readYAML[T any](t *testing.T, name string) (value T) {
	t.Helper()
	testrig.Check(t, yaml.Unmarshal(readFile(t, name), &value))
	return value
}

// worker is a baton process that serves its probes and metrics.
type worker struct {
	cmd     *exec.Cmd
	address string
}

// startWorker gives the process no other variables than env, which must ask for a log in
// JSON, since the address is read from there.
func startWorker(t *testing.T, env []string, args ...string) *worker {
	t.Helper()
	w := &worker{cmd: exec.CommandContext(t.Context(), testrig.Baton(t), args...)}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	testrig.Check(t, err)
	defer func() { _ = log.Close() }()                           // the process has its own copy
	w.cmd.Env, w.cmd.Stdout, w.cmd.Stderr = env, io.Discard, log // a pipe, since consume refuses the null device
	testrig.Check(t, w.cmd.Start())
	t.Cleanup(func() {
		_ = w.cmd.Wait() // the test's context has killed it, unless it was stopped
		if t.Failed() {
			t.Logf("the log of the worker at %s:\n%s", w.address, readFile(t, log.Name()))
		}
	})
	testrig.Until(t, "the worker has logged its address", func() bool {
		for line := range bytes.Lines(readFile(t, log.Name())) {
			var entry struct{ Msg, Address string }
			if json.Unmarshal(line, &entry) == nil && entry.Msg == "serving health and metrics" {
				w.address = entry.Address
			}
		}
		return w.address != ""
	})
	return w
}

func startConsume(t *testing.T, e *emulator.Emulator, flags ...string) *worker {
	t.Helper()
	return startWorker(t, append(e.Environment(), "BATON_LISTEN=127.0.0.1:0", "BATON_LOG_FORMAT=json"), append([]string{"consume"}, flags...)...)
}

// startReceiver returns the URL of a server that answers every post with a status.
func startReceiver(t *testing.T, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
	t.Cleanup(server.Close)
	return server.URL
}

// stop sends SIGTERM, and wants the exit status 0.
func (w *worker) stop(t *testing.T) {
	t.Helper()
	testrig.Check(t, w.cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(testrig.Patience, func() { _ = w.cmd.Process.Kill() }).Stop()
	testrig.Check(t, w.cmd.Wait())
}

// awaitPage waits until the worker answers a path with a status and a body that contains want.
func (w *worker) awaitPage(t *testing.T, path string, status int, want string) {
	t.Helper()
	testrig.Await(t, func() error {
		resp, err := http.Get("http://" + w.address + path)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		body, err := io.ReadAll(resp.Body)
		if err == nil && (resp.StatusCode != status || !bytes.Contains(body, []byte(want))) {
			err = fmt.Errorf("want %d and %q from %s, but it answers %s:\n%s", status, want, path, resp.Status, body)
		}
		return err
	})
}
