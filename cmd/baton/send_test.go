package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ehbaton/baton/emulator"
)

func TestSendKeepsOrderAcrossBatches(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{})
	var input strings.Builder
	body := func(i int) string { return fmt.Sprintf("%05000d", i) }
	for i := range 500 {
		input.WriteString(body(i) + "\r\n")
	}
	contains(t, w.pipe(input.String(), "send", "--key", "k").succeeds().log.String(), "sent 500 events")
	for i, e := range w.consume(500) {
		if e.Body != body(i) || e.Key != "k" || e.Sequence != int64(i) {
			t.Fatalf("line %d has key %q, sequence %d and body ...%s", i, e.Key, e.Sequence, strings.TrimLeft(e.Body, "0"))
		}
	}
}

func TestSendDoesNotWaitForASlowPipe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	pipe, typist := io.Pipe()
	c := w.start(func(p *process) { p.stdin = pipe }, "send")
	for sequence := range int64(2) {
		_, err := io.WriteString(typist, "a\n")
		must(t, err)
		until(t, "the line arrives", func() bool { return w.LastSequence("0") == sequence })
	}
	c.signal()
	c.fails("interrupted; sent 2 events, through line 2, and nothing after it")
	must(t, typist.Close())
}

func TestAnOversizeLineIsRefusedByNumber(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	input := "a\n\nb\n" + strings.Repeat("x", 1<<20) + "\nc\n"
	file := filepath.Join(t.TempDir(), "lines.txt")
	must(t, os.WriteFile(file, []byte(input), 0o600))
	redirected, err := os.Open(file)
	must(t, err)
	defer func() { must(t, redirected.Close()) }()

	w.run("send", file).fails("line 4 is too large", "nothing was sent")
	w.start(func(p *process) { p.stdin = redirected }, "send").fails("line 4 is too large", "nothing was sent")
	if last := w.LastSequence("0"); last != -1 {
		t.Fatalf("%d events of a refused file were sent", last+1)
	}
	w.pipe(input, "send").fails("line 4 is too large", "sent 2 events, through line 3, and nothing after it")
	if last := w.LastSequence("0"); last != 1 {
		t.Errorf("%d events arrived from the pipe, want 2", last+1)
	}
}

func TestSendNamesTheLinesThatWereNotAcknowledged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	pipe, typist := io.Pipe()
	c := w.start(func(p *process) { p.stdin = pipe }, "send")
	_, err := io.WriteString(typist, "a\n")
	must(t, err)
	until(t, "the line arrives", func() bool { return w.LastSequence("0") == 0 })
	w.RefuseConnections(true)
	_, err = io.WriteString(typist, "b\n")
	must(t, err)
	must(t, typist.Close())
	// The cut may also have taken the first acknowledgement.
	c.fails("sending failed", "may or may not have arrived")
}

func TestSendRefusesABadRoute(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.pipe("a\n", "send", "--partition", "7").fails(`no partition "7"`)
	w.pipe("a\n", "send", "--partition", "").fails(`no partition ""`)
	w.pipe("a\n", "send", "--key", "").fails("--key is empty")
	w.pipe("a\n", "send", "--key", "k", "--partition", "0").fails("not both")
	w.run("send", t.TempDir()).fails("is a directory")
	if w.LastSequence("0") != -1 {
		t.Error("an event was sent")
	}
}

func TestPlainSendWarnsOfLinesThatAreWholeEvents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	if log := w.pipe(`{"partition":"north"}`, "send").succeeds().log.String(); strings.Contains(log, "warning") {
		t.Errorf("an ordinary body draws a warning: %s", log)
	}
	line := w.run("peek", "--partition", "0").succeeds().out.String()
	contains(t, w.pipe(line, "send").succeeds().log.String(), "--format json", "sent 1 event")
}
