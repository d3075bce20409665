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
	"time"
)

// pipeSize is what a pipe holds. Reading less at a time would wake its writer more often.
const pipeSize = 64 << 10

// longestLine has room for the largest event.
const longestLine = 2 << 20

// child is a consumer process.
type child struct {
	process *os.Process
	exited  chan struct{} // closed once it has ended and its output is read
	stderr  stderrLog
	// These are set before exited is closed.
	err error
	cpu time.Duration
}

// command is a program with the variables that it gets beyond ours.
type command struct {
	path      string
	args, env []string
}

// startChild is startProcess with each line decoded.
func startChild[Line any](ctx context.Context, c command, onLine func(Line)) (*child, error) {
	return startProcess(ctx, c, func(text []byte) error {
		var line Line
		err := json.Unmarshal(text, &line)
		if err == nil {
			onLine(line)
		}
		return err
	})
}

// startProcess gives each line of the process's output to onLine. The process
// is killed when that fails, when ctx ends, or when this one dies.
func startProcess(ctx context.Context, c command, onLine func([]byte) error) (*child, error) {
	cmd := exec.CommandContext(ctx, c.path, c.args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), isSetting), c.env...)
	// In our group, a frozen child would get SIGHUP if the shell that started us left.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := &child{exited: make(chan struct{})}
	cmd.Stderr = &started.stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started.process = cmd.Process
	go func() {
		defer close(started.exited)
		var readErr error
		lines := bufio.NewScanner(stdout)
		lines.Buffer(make([]byte, pipeSize), longestLine)
		for readErr == nil && lines.Scan() {
			readErr = onLine(lines.Bytes())
		}
		if readErr = errors.Join(readErr, lines.Err()); readErr != nil {
			_ = cmd.Process.Kill()
		}
		if err := errors.Join(readErr, cmd.Wait()); err != nil {
			_, tail := started.stderr.read()
			started.err = fmt.Errorf("a consumer failed: %w\n%s", err, tail)
			return
		}
		started.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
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

// buildCommands returns the paths of fresh builds, made with the same flags.
func buildCommands(ctx context.Context, dir string) (baton, yardstick string, err error) {
	const source = "github.com/ehbaton/baton/cmd/baton"
	output, err := exec.CommandContext(ctx, "go", "build", "-o", dir, source, source+"/internal/yardstick").CombinedOutput()
	if err != nil {
		return "", "", fmt.Errorf("building the baton command, which needs a checkout as the working directory: %w\n%s", err, output)
	}
	return filepath.Join(dir, "baton"), filepath.Join(dir, "yardstick"), nil
}
