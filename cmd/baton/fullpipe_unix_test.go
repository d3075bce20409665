//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

// fullPipe returns the writing end of a pipe that takes no further byte.
func fullPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	fd := int(w.Fd())
	must(t, syscall.SetNonblock(fd, true))
	for err == nil {
		_, err = syscall.Write(fd, []byte{'\n'})
	}
	must(t, syscall.SetNonblock(fd, false))
	return w
}

func (w *world) childOn(stdout, stderr io.Writer, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "baton", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(w.Environment(), quickExit), stdout, stderr
	must(w.t, cmd.Start())
	return cmd
}

func TestAFullStandardErrorHoldsUpNeitherEventsNorAHandoffNorTheExit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.fill("0", 1)
	w.fill("1", 1)
	var out buffer
	cmd := w.childOn(&out, fullPipe(t), "consume", "--heartbeat", "200ms", "--log-level", "debug")
	until(t, "both events are written", func() bool { return strings.Count(out.String(), "\n") == 2 })
	peer := w.run("consume", "--heartbeat", "200ms")
	until(t, "the peer reads", func() bool {
		w.fill("0", 1)
		w.fill("1", 1)
		return peer.out.String() != ""
	})
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
}

func TestAFullStandardErrorDoesNotHoldUpAFailure(t *testing.T) {
	t.Parallel()
	cmd := newWorld(t, emulator.Options{}).childOn(nil, fullPipe(t), "reset")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v, want exit status 1", err)
	}
}

func TestAFullStandardOutputDoesNotOutlastASignal(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{})
	var log buffer
	// The export says that it is empty, and then writes.
	cmd := w.childOn(fullPipe(t), &log, "checkpoints", "export", "--force")
	until(t, "it has read the store", func() bool { return log.String() != "" })
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v, want exit status 1", err)
	}
	contains(t, log.String(), "standard output is not being read")
}
