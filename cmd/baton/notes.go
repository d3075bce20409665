package main

import (
	"io"
	"sync"
	"time"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
	"github.com/ehbaton/baton/internal/retry"
)

const (
	// maxWaitingNotes bounds the bytes that wait for standard error.
	maxWaitingNotes = 256 << 10
	// readerPatience is how long the command waits for a stream that may never be read.
	readerPatience = time.Second
)

// notes is standard error. A write never blocks, since whoever logs may hold a
// partition: the line waits for one goroutine to pass it on, or is dropped and
// counted. Every line is made safe for a terminal and for a log file.
type notes struct {
	out    io.Writer
	redact func(string) string
	queued retry.Signal

	mu      sync.Mutex
	waiting []note // the first is being written
	size    int    // of waiting, in bytes
	closed  bool
	// dropped counts all lines that were lost, and reported those that a notice has named.
	dropped, reported int64
	notice            func(dropped int64) string
}

type note struct {
	text   string
	queued time.Time
	passed chan struct{}
}

func newNotes(out io.Writer, redact func(string) string) *notes {
	n := &notes{out: out, redact: redact, queued: retry.NewSignal()}
	n.notice = func(dropped int64) string {
		return "baton: dropped " + count(dropped, "line") + " that standard error did not take\n"
	}
	go n.pass()
	return n
}

// Write takes whole lines.
func (n *notes) Write(line []byte) (int, error) {
	text := terminal.EscapeControls(n.redact(string(line)))
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.size >= maxWaitingNotes {
		n.dropped++
		return len(line), nil
	}
	n.reportDropped()
	n.queue(text)
	return len(line), nil
}

// queue needs mu.
func (n *notes) queue(text string) {
	n.waiting, n.size = append(n.waiting, note{text, time.Now(), make(chan struct{})}), n.size+len(text)
	n.queued.Raise()
}

// reportDropped needs mu. The notice stands where the lines are missing.
func (n *notes) reportDropped() {
	if n.dropped > n.reported {
		n.queue(n.notice(n.dropped - n.reported))
		n.reported = n.dropped
	}
}

// pass gives each line a write of its own, so that it cannot mix with another
// process's on a shared pipe. A failed write has nowhere to be reported.
func (n *notes) pass() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for !n.closed {
		if len(n.waiting) == 0 {
			n.mu.Unlock()
			<-n.queued
			n.mu.Lock()
			continue
		}
		next := n.waiting[0]
		n.mu.Unlock()
		_, _ = io.WriteString(n.out, next.text)
		n.mu.Lock()
		n.waiting, n.size = n.waiting[1:], n.size-len(next.text)
		if len(n.waiting) == 0 {
			n.reportDropped()
		}
		close(next.passed)
	}
}

// flush waits for the queued lines, but no longer than until the oldest has waited
// for readerPatience. So a stream that is stuck costs that once, not for each note.
func (n *notes) flush() {
	n.mu.Lock()
	waiting := n.waiting
	n.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	select {
	case <-waiting[len(waiting)-1].passed:
	case <-time.After(time.Until(waiting[0].queued.Add(readerPatience))):
	}
}

// close gives what is left one more chance, however long it has waited.
func (n *notes) close() {
	n.mu.Lock()
	n.reportDropped()
	waiting := n.waiting
	n.mu.Unlock()
	if len(waiting) > 0 {
		select {
		case <-waiting[len(waiting)-1].passed:
		case <-time.After(readerPatience):
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	n.queued.Raise()
}

// wordNotice sets how dropped lines are reported. The function must not write to n.
func (n *notes) wordNotice(notice func(dropped int64) string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notice = notice
}

func (n *notes) droppedLines() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.dropped
}
