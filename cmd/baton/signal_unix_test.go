//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

// child starts the command as a process. TestMain has put it on the path.
func (w *world) child(args ...string) (cmd *exec.Cmd, out io.ReadCloser, log *buffer) {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	cmd, log = exec.CommandContext(ctx, "baton", args...), &buffer{}
	cmd.Env, cmd.Stderr = append(w.Environment(), quickExit), log
	out, err := cmd.StdoutPipe()
	must(w.t, err)
	must(w.t, cmd.Start())
	return cmd, out, log
}

func TestASignalSavesReleasesAndExitsZero(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.fill("0", 3)
		cmd, out, log := w.child("consume", "--checkpoint-interval", "1h")
		for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), `"0/2"`); {
			continue
		}
		must(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); err != nil {
			t.Fatalf("after %v: %v\n%s", signal, err, log)
		}
		if s := w.status(); len(s.Members) != 0 || s.Partitions[0].Checkpoint.Sequence != 2 {
			t.Errorf("after %v: members %v, checkpoint %+v", signal, s.Members, s.Partitions[0].Checkpoint)
		}
	}
}

func TestASecondSignalSkipsTheWaitForAFullPipe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	must(t, w.Append("0", []byte("fits"), []byte(strings.Repeat("\x01", 500_000))))
	cmd, out, log := w.child("consume", "--drain-timeout", "1h")
	_, err := io.ReadFull(out, make([]byte, 1000)) // the second line has begun
	must(t, err)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	until(t, "the first signal is noticed", func() bool { return strings.Contains(log.String(), "second signal") })
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
	if s := w.status(); len(s.Members) != 0 || s.Partitions[0].Checkpoint.Sequence != 0 {
		t.Errorf("members %v, checkpoint %+v; want none, and the one event that was written whole", s.Members, s.Partitions[0].Checkpoint)
	}
}

func TestAClosedPipeFailsWithoutKillingTheProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 1)
	cmd, out, log := w.child("consume")
	_, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	must(t, out.Close())
	// A child that another test is starting may hold the pipe open for an instant.
	until(t, "it misses the reader", func() bool {
		w.fill("0", 1)
		return strings.Contains(log.String(), "the reader of standard output has gone")
	})
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("got %v, want exit status 1\n%s", err, log)
	}
	if s := w.status(); len(s.Members) != 0 {
		t.Errorf("members are left: %v", s.Members)
	}
}
