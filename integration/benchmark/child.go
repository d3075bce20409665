//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// stderrKept is how much of a child's last output explains its failure.
const stderrKept = 2000

// child is a consumer process.
type child struct {
	process *os.Process
	exited  chan struct{} // closed once it has ended and its output is read
	err     error         // set before exited is closed
}

// command is a program with the variables that it gets beyond ours.
type command struct {
	path      string
	args, env []string
}

// startChild gives each line of the process's output, decoded, to onLine. The
// process is killed when ctx ends, or when this one dies.
func startChild[Line any](ctx context.Context, c command, onLine func(Line)) (*child, error) {
	cmd := exec.CommandContext(ctx, c.path, c.args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isSetting), c.env...)
	// In our group, a frozen child would get SIGHUP if the shell that started us left.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	var stderr tail
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := &child{process: cmd.Process, exited: make(chan struct{})}
	go func() {
		defer close(started.exited)
		var readErr error
		lines := bufio.NewScanner(stdout)
		for readErr == nil && lines.Scan() {
			var line Line
			if readErr = json.Unmarshal(lines.Bytes(), &line); readErr == nil {
				onLine(line)
			}
		}
		if readErr = errors.Join(readErr, lines.Err()); readErr != nil {
			_ = cmd.Process.Kill()
		}
		if err := errors.Join(readErr, cmd.Wait()); err != nil {
			started.err = fmt.Errorf("a consumer failed: %w\n%s", err, stderr)
		}
	}()
	return started, nil
}

// isSetting matches the variables that could point a child at a real hub or
// change its defaults.
func isSetting(variable string) bool {
	return slices.ContainsFunc([]string{"EVENTHUB_", "CHECKPOINTSTORE_", "BATON_", "AZURE_"}, func(prefix string) bool {
		return strings.HasPrefix(variable, prefix)
	})
}

// signal does nothing to a process that has ended.
func (c *child) signal(s syscall.Signal) { _ = c.process.Signal(s) }

func (c *child) wait() error {
	<-c.exited
	return c.err
}

func (c *child) kill() {
	c.signal(syscall.SIGKILL)
	<-c.exited
}

func (c *child) alive() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-stderrKept):]
	return len(p), nil
}

// buildBaton returns the path of a fresh build of the command.
func buildBaton(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "baton")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/ehbaton/baton/cmd/baton").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the baton command, which needs a checkout as the working directory: %w\n%s", err, output)
	}
	return path, nil
}
