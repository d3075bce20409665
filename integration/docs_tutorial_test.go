//go:build unix

package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ehbaton/baton/internal/testkit/testrig"
)

const tutorial = "docs/tutorial.md"

// typist gives commands to one bash, which ends at the first that fails.
type typist struct {
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
}

func startBash(t *testing.T, env []string) typist {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	testrig.Check(t, err)
	bash := exec.Command("bash", "-e")
	bash.Dir, bash.Env, bash.Stderr = testrig.Root(t), env, log
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := bash.StdinPipe()
	testrig.Check(t, err)
	output, err := bash.StdoutPipe()
	testrig.Check(t, err)
	testrig.Check(t, bash.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) // and what it has left running
		_, _ = bash.Wait(), log.Close()
		if written, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the shell's standard error ends:\n%s", lastLines(string(written)))
		}
	})
	return typist{t, input, bufio.NewReader(output)}
}

// enter returns what the commands print.
func (ty typist) enter(commands string) string {
	ty.t.Helper()
	_, err := io.WriteString(ty.input, commands+"\nprintf '\\0'\n")
	testrig.Check(ty.t, err)
	printed, err := ty.output.ReadString(0)
	if err != nil {
		ty.t.Fatalf("these commands failed:\n%s", commands)
	}
	return strings.TrimSpace(strings.TrimSuffix(printed, "\x00"))
}

func (ty typist) follow(heading string) {
	ty.t.Helper()
	ty.enter(blockUnder(ty.t, tutorial, heading, "sh"))
}

// await repeats a command until it prints what is wanted.
func (ty typist) await(command, want string) {
	ty.t.Helper()
	testrig.Await(ty.t, func() error {
		if got := ty.enter(command + " || true"); got != want {
			return fmt.Errorf("%s prints %q; want %q", command, got, want)
		}
		return nil
	})
}

func TestTheTutorialDoesWhatItSays(t *testing.T) {
	t.Parallel()
	var env []string
	// A subtest, so that the toolchain is free again while the workers wait for a lease.
	if !t.Run("prepare the toolchain", func(sub *testing.T) {
		env = offlineShell(sub).with("TMPDIR="+t.TempDir(), "GOFLAGS=-trimpath -buildvcs=false").env
	}) {
		t.FailNow()
	}
	emulatorSlots.Hold(t)
	ty := startBash(t, env)
	ty.follow("Install")
	ty.follow("Start the emulator")
	ty.enter("cat > main.go <<'END'\n" + blockUnder(t, tutorial, "Write a worker", "go") + "END")

	ty.follow("Write a worker")
	ty.await(`baton status | grep -cE 'active +2 |^Total lag: 0'`, "3")

	ty.follow("Deploy")
	ty.await("sort -u *.out | wc -l", "800")
	if lines := ty.enter("cat *.out | wc -l"); lines != "800" {
		t.Errorf("after the deploy there are %s lines; want 800", lines)
	}

	ty.follow("Crash")
	ty.await(`baton status | grep -cE 'active +4 |^Total lag: 0'`, "2")
	ty.await("sort -u *.out | wc -l", "1200")

	_, skip, _ := strings.Cut(readPage(t, tutorial), "```sh\nbaton peek")
	skip, _, _ = strings.Cut(skip, "```")
	ty.follow("A bad event")
	ty.await("baton status | grep -c 'Partition 0 is held at event 300'", "1")
	if printed := ty.enter("baton peek" + skip); strings.Count(printed, `"body":"oops"`) != 2 {
		t.Errorf("peek and skip printed %q", printed)
	}
	ty.await("tail -1 c.out", "0 301")
	ty.follow("Clean up")
}
