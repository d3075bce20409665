package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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
		_, err := io.WriteString(typist, "ab\n")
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
	w.faultSends(append([]emulator.SendFault{{}}, slices.Repeat([]emulator.SendFault{{LoseReply: true}}, maxSendAttempts)...)...)
	w.pipe(strings.Repeat(strings.Repeat("x", 600_000)+"\n", 3), "send").
		fails("sending failed", "sent 1 event, through line 1; line 2 may or may not have arrived, and nothing later was sent; line 2 may be there twice")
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

func TestLinesOfConsumeAreRefusedUnlessTheirFormatIsStated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.pipe(`{"partition":"north","sequence":1}`+"\n"+`{"sequence":1,"body":"a"}`+"\n"+`{"a":{"partition":"0","sequence":1,"body":""}}`, "send").succeeds()
	line := w.run("peek", "--partition", "0", "--max-events", "1").succeeds().out.String()
	for _, input := range []string{line, ` {"body_base64": "/w==", "offset": "0", "partition": "0", "sequence": 0}`} {
		w.pipe(input, "send").fails("line 1 is a whole event", "nothing was sent", "--format json", "--force")
	}
	if last := w.LastSequence("0"); last != 2 {
		t.Fatalf("the hub has %d events, want 3", last+1)
	}
	w.pipe(line, "send", "--format", "text").succeeds()
	w.pipe(line, "send", "--force").succeeds()
	for _, e := range w.consume(5)[3:] {
		if e.Body+"\n" != line {
			t.Errorf("the body is %s, want the line", e.Body)
		}
	}
}

// faultSends gives the next sends these faults, and later ones none.
func (w *world) faultSends(faults ...emulator.SendFault) {
	var sends atomic.Int64
	w.InterceptSends(func() emulator.SendFault {
		if i := sends.Add(1) - 1; i < int64(len(faults)) {
			return faults[i]
		}
		return emulator.SendFault{}
	})
}

func TestSendWaitsAsABusyHubAsksAndSendsEachLineOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	const refusals = maxSendAttempts + 1
	w.faultSends(slices.Repeat([]emulator.SendFault{{Busy: time.Second}}, refusals)...)
	began := time.Now()
	log := w.pipe("a\nb\n", "send").succeeds().log.String()
	contains(t, log, "is busy: trying again every 1s", "sent 2 events\n")
	if waited := time.Since(began); waited < refusals*time.Second || w.LastSequence("0") != 1 {
		t.Errorf("the hub has %d events after %s:\n%s", w.LastSequence("0")+1, waited, log)
	}
}

// maxSendAttempts is how often a batch is tried through faults.
const maxSendAttempts = 6

func TestOnlyTheRefusedBatchOfARoundIsSentAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 2})
	w.faultSends(emulator.SendFault{Busy: time.Second})
	c := w.pipe(`{"key":"a","body":""}`+"\n"+`{"key":"b","body":""}`+"\n"+`{"key":"c","body":""}`, "send", "--format", "json").succeeds()
	contains(t, c.log.String(), "sent 3 events\n")
	if n := w.LastSequence("0") + w.LastSequence("1") + 2; n != 3 {
		t.Errorf("the hub has %d events, want 3", n)
	}
}

func TestLinesThatABusyHubRefusedAreSaidNotToBeSent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.faultSends(emulator.SendFault{Busy: time.Minute})
	c := w.pipe("a\n", "send")
	until(t, "it waits", func() bool { return strings.Contains(c.log.String(), "is busy") })
	c.signal()
	c.fails("interrupted", "; nothing was sent")
}

func TestSendNamesTheLinesThatMayBeThereTwice(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]emulator.SendFault{"the connection is cut": {LoseReply: true}, "the link is detached": {Detach: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, emulator.Options{Partitions: 1})
			w.faultSends(emulator.SendFault{}, fault)
			// Each line is a batch of many frames.
			c := w.pipe(strings.Repeat(strings.Repeat("x", 600_000)+"\n", 3), "send").succeeds()
			contains(t, c.log.String(), "sent 3 events; line 2 may be there twice\n")
			if last := w.LastSequence("0"); last != 3 {
				t.Errorf("the hub has %d events, want 4", last+1)
			}
		})
	}
}

func TestABatchThatNeverLeftIsNotSaidToBeThereTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.faultSends(emulator.SendFault{Busy: 2 * time.Second})
	c := w.pipe("a\n", "send")
	until(t, "it waits", func() bool { return strings.Contains(c.log.String(), "is busy") })
	w.DropConnections()
	if contains(t, c.succeeds().log.String(), "sent 1 event\n"); w.LastSequence("0") != 0 {
		t.Errorf("the hub has %d events, want 1", w.LastSequence("0")+1)
	}
}

func TestSendWaitsWhileTheHubIsTooBusyToTakeAToken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	pipe, typist := io.Pipe()
	c := w.start(func(p *process) { p.stdin = pipe }, "send")
	_, err := io.WriteString(typist, "ab\n")
	must(t, err)
	until(t, "the first line arrives", func() bool { return w.LastSequence("0") == 0 })
	w.FailTokens(503)
	w.DropConnections()
	_, err = io.WriteString(typist, "b\n")
	must(t, errors.Join(err, typist.Close()))
	until(t, "it says that it waits", func() bool { return strings.Contains(c.log.String(), "the event hub is busy") })
	w.FailTokens(0)
	if c.succeeds(); w.LastSequence("0") != 1 {
		t.Errorf("the last event is number %d", w.LastSequence("0"))
	}
}

func TestALineWithAZeroByteIsSentOnlyByForce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, emulator.Options{Partitions: 1})
	w.pipe("a\x00b\x00", "send").fails("line 1 has a zero byte", "nothing was sent", "Save the file as UTF-8", "--force")
	w.pipe("a\x00b\x00", "send", "--force").succeeds()
	if body := w.consume(1)[0].Body; body != "a\x00b\x00" {
		t.Errorf("got %q", body)
	}
}
