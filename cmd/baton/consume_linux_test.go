package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ehbaton/baton/emulator"
	"github.com/ehbaton/baton/internal/testkit/testrig"
)

// onPipeAndSocket runs a test with each kind of output that has a reader. Node.js and
// systemd give a child a socket.
func onPipeAndSocket(t *testing.T, test func(t *testing.T, reader, writer *os.File)) {
	t.Parallel()
	for _, kind := range []string{"pipe", "socket"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var fds [2]int
			var err error
			if kind == "pipe" {
				err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
			} else {
				fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
			}
			must(t, err)
			must(t, unix.SetNonblock(fds[0], true)) // for the deadline
			reader, writer := os.NewFile(uintptr(fds[0]), kind), os.NewFile(uintptr(fds[1]), kind)
			t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
			must(t, reader.SetReadDeadline(time.Now().Add(patience)))
			test(t, reader, writer)
		})
	}
}

func (w *world) runOn(stdout *os.File, args ...string) *call {
	return w.start(func(p *process) { p.stdout = stdout }, args...)
}

// take reads n lines and not a byte more, as a shell's read does.
func take(t *testing.T, reader io.Reader, n int) []event {
	t.Helper()
	var lines []byte
	for next := make([]byte, 1); n > 0; {
		_, err := io.ReadFull(reader, next)
		must(t, err)
		if lines = append(lines, next[0]); next[0] == '\n' {
			n--
		}
	}
	return parseEvents(t, string(lines))
}

// unread returns the bytes that wait for a reader.
func unread(t *testing.T, reader *os.File) (n int) {
	raw, err := reader.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { n, err = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }))
	must(t, err)
	return n
}

// saved returns partition 0's checkpoint, or -1.
func (w *world) saved() int {
	n, err := strconv.Atoi(w.get("checkpoint/0").Metadata["sequencenumber"])
	if err != nil {
		return -1
	}
	return n
}

func TestLinesThatAReaderHasNotTakenAreNeverCheckpointed(t *testing.T) {
	onPipeAndSocket(t, func(t *testing.T, reader, writer *os.File) {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.fill("0", 5)
		c := w.runOn(writer, "consume", "--checkpoint-interval", "5ms", "--drain-timeout", "200ms")
		take(t, reader, 5)
		until(t, "an idle partition's last line is checkpointed", func() bool { return w.saved() == 4 })
		w.fill("0", 500)
		until(t, "lines wait", func() bool { return unread(t, reader) > 0 })
		c.signal()
		if c.succeeds(); w.saved() != 4 {
			t.Errorf("the reader took events up to 4, and the checkpoint is %d", w.saved())
		}
		must(t, writer.Close())
		rest, err := io.ReadAll(reader)
		must(t, err)
		if !strings.HasSuffix(string(rest), "}\n") {
			t.Errorf("part of a line was left: %q", rest)
		}
	})
}

func TestNothingMoreIsSavedOnceTheReaderHasGone(t *testing.T) {
	for name, backlog := range map[string]int{"with lines left": 500, "with all taken": 5} {
		t.Run(name, func(t *testing.T) {
			onPipeAndSocket(t, func(t *testing.T, reader, writer *os.File) {
				w := newWorld(t, emulator.Options{Partitions: 1})
				w.fill("0", backlog)
				c := w.runOn(writer, "consume", "--checkpoint-interval", "1h", "--drain-timeout", "1h")
				take(t, reader, 5)
				must(t, reader.Close())
				c.fails("the reader of standard output has gone", "--max-events")
				if members := w.status().Members; w.saved() != -1 || len(members) != 0 {
					t.Errorf("the checkpoint is %d, and the members are %v", w.saved(), members)
				}
			})
		})
	}
}

func TestMaxEventsWaitsForASlowReader(t *testing.T) {
	onPipeAndSocket(t, func(t *testing.T, reader, writer *os.File) {
		w := newWorld(t, emulator.Options{Partitions: 2})
		w.fill("0", 30)
		w.fill("1", 30)
		c := w.runOn(writer, "consume", "--max-events", "25")
		var events []event
		for range 25 {
			time.Sleep(5 * time.Millisecond)
			events = append(events, take(t, reader, 1)...)
		}
		c.succeeds()
		eachOnce(t, append(events, w.consume(35)...), 60)
	})
}

func TestMaxEventsFailsIfItsLinesAreNotTaken(t *testing.T) {
	onPipeAndSocket(t, func(t *testing.T, _, writer *os.File) {
		w := newWorld(t, emulator.Options{Partitions: 1})
		w.fill("0", 1)
		w.runOn(writer, "consume", "--max-events", "1", "--drain-timeout", "100ms").fails("were not taken", "--drain-timeout")
		eachOnce(t, w.consume(1), 1)
	})
}

// A full pipe would take this reader longer than the drain timeout.
func TestADeployBehindASlowReaderRepeatsAndLosesNothing(t *testing.T) {
	onPipeAndSocket(t, func(t *testing.T, reader, writer *os.File) {
		const total = 2000
		w := newWorld(t, emulator.Options{Partitions: 4})
		for id := range 4 {
			w.fill(strconv.Itoa(id), total/4)
		}
		args := []string{"consume", "--heartbeat", "200ms", "--checkpoint-interval", "1h", "--drain-timeout", "8s"}
		first := w.runOn(writer, args...)
		read := make(chan string)
		var taken buffer
		go func() {
			for chunk := make([]byte, 100); ; time.Sleep(20 * time.Millisecond) {
				n, err := reader.Read(chunk)
				if _, _ = taken.Write(chunk[:n]); err != nil {
					read <- taken.String()
					return
				}
			}
		}()
		until(t, "the first writes", func() bool { return taken.String() != "" })
		second := w.run(args...)
		until(t, "a partition is handed over", func() bool { return second.out.String() != "" })
		first.signal()
		first.succeeds()
		must(t, writer.Close())
		lines := <-read
		until(t, "all is written", func() bool { return strings.Count(lines+second.out.String(), "\n") >= total })
		second.signal()
		eachOnce(t, parseEvents(t, lines+second.succeeds().out.String()), total)
	})
}

func appendTo(t *testing.T, name string) *os.File {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func contentOf(t *testing.T, name string) string {
	content, err := os.ReadFile(name)
	must(t, err)
	return string(content)
}

func TestAFileThatFillsUpInMidLineKeepsOnlyWholeLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 60)
	name := filepath.Join(t.TempDir(), "events.jsonl")
	var log buffer
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -f 3; exec baton consume --max-events 60")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(w.Environment(), quickExit, "PATH="+os.Getenv("PATH")), appendTo(t, name), &log
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("got %v, want exit status 1\n%s", err, &log)
	}
	contains(t, log.String(), syscall.EFBIG.Error())
	w.runOn(appendTo(t, name), "consume", "--max-events", strconv.Itoa(59-w.saved())).succeeds()
	eachOnce(t, parseEvents(t, contentOf(t, name)), 60)
}

func TestALineThatAnEarlierRunLeftTornIsEndedFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 2)
	const torn = `{"partition":"0","seq`
	name := filepath.Join(t.TempDir(), "events.jsonl")
	must(t, os.WriteFile(name, []byte(torn), 0o600))
	for range 2 {
		w.runOn(appendTo(t, name), "consume", "--max-events", "1").succeeds()
	}
	first, rest, _ := strings.Cut(contentOf(t, name), "\n")
	if first != torn {
		t.Errorf("the first line became %s", first)
	}
	eachOnce(t, parseEvents(t, rest), 2)
}

func TestAnOutputThatKeepsNothingIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 2)
	for _, redirection := range []string{">/dev/null", ">&-"} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "exec baton consume --max-events 1 "+redirection)
		cmd.Env = append(w.Environment(), quickExit, "PATH="+os.Getenv("PATH"))
		log, err := cmd.CombinedOutput()
		if err == nil || w.writes() != 0 {
			t.Fatalf("%s: got %v and %d writes to the store", redirection, err, w.writes())
		}
		contains(t, string(log), "null device", "--force")
	}
	null := appendTo(t, os.DevNull)
	w.runOn(null, "consume", "--max-events", "0").succeeds()
	if w.runOn(null, "consume", "--max-events", "1", "--force").succeeds(); w.saved() != 0 {
		t.Errorf("with --force the checkpoint is %d", w.saved())
	}
}

// newTerminal returns a terminal that nobody types at or looks at.
func newTerminal(t *testing.T) *os.File {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { _, _ = terminal.Close(), master.Close() })
	return terminal
}

func TestALookFromATerminalTakesNothingFromALiveFleet(t *testing.T) {
	t.Parallel()
	w, terminal := newWorld(t, emulator.Options{Partitions: 2}), newTerminal(t)
	w.run("consume", "--name", "orders", "--heartbeat", "200ms")
	until(t, "the fleet reads", func() bool { return len(w.status().Members) == 1 })
	w.runOn(terminal, "consume").fails("orders-", "`baton peek`", "--force")

	// As in `baton consume 2>/dev/null | jq`.
	typed := func(p *process) { p.stdin = terminal }
	w.start(typed, "consume").fails()
	w.runOn(terminal, "consume", "--force")
	until(t, "it joins when forced", func() bool { return len(w.status().Members) == 2 })
}

func TestALookFromATerminalTakesNothingFromAnOfficialProcessor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.put("ownership/0", "ownerid", "official-1")
	w.runOn(newTerminal(t), "consume").fails("official-1", "`baton peek`")
}

func TestATerminalGetsAStoppedGroupsEventsOnlyFromADevelopmentEmulator(t *testing.T) {
	t.Parallel()
	for _, likeAzure := range []bool{false, true} {
		w, terminal := newWorld(t, emulator.Options{Partitions: 1, TLS: likeAzure}), newTerminal(t)
		w.fill("0", 3)
		w.runOn(terminal, "consume", "--max-events", "1").succeeds() // a new group is nobody's
		if again := w.runOn(terminal, "consume", "--max-events", "1"); likeAzure {
			again.fails("has checkpoints", "`baton peek`", "--force")
		} else {
			again.succeeds()
		}
		w.start(func(p *process) { p.stdin, p.stderr = terminal, terminal }, "consume", "--max-events", "1").succeeds()
	}
}

func TestSkipSkipsNothingIfItsReaderLeavesWithoutTheCopy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.fill("0", 3)
	w.consume(1)
	reader, writer, err := os.Pipe()
	testrig.Check(t, err)
	defer func() { _ = writer.Close() }()
	skip := w.runOn(writer, "skip", "--partition", "0", "--sequence", "1", "--execute")
	_, err = reader.Read(make([]byte, 1))
	testrig.Check(t, errors.Join(err, reader.Close()))
	skip.fails("has gone", "No checkpoint was changed")
}
