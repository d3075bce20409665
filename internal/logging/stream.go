// Package logging is a process's standard error and the log that goes there. It keeps a stream
// that nobody reads from holding the process, and keeps secrets and control codes out of it.
package logging

import (
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/ehbaton/baton/internal/clean"
)

const (
	// maxWaiting bounds the bytes that wait for standard error.
	maxWaiting = 256 << 10
	// ReaderPatience is how long a process waits for a stream that may never be read.
	ReaderPatience = time.Second
	// eraseRow is spelled out, so that a worker needs no terminal library.
	eraseRow = "\r\x1b[K"
)

// Stream is standard error. A write never blocks, since whoever logs may hold a
// partition: the line waits for its turn to be passed on, or is dropped and
// counted. Every line is made safe for a terminal and for a log file.
type Stream struct {
	// Redact hides the keys in a message, as Write does.
	Redact func(string) string
	out    io.Writer

	mu      sync.Mutex
	waiting []note // the first is being written
	size    int    // of waiting, in bytes
	// dropped counts all lines that were lost, and reported those that a notice has named.
	dropped, reported int64
	notice            func(dropped int64) string
	// footer stays below the lines. drawn says that the last text queued ends with one.
	footer string
	drawn  bool
}

type note struct {
	text   string
	queued time.Time
	passed chan struct{}
}

// New guards out. args are the command line's, which may hold keys and URLs to hide.
func New(out io.Writer, args []string) *Stream {
	return &Stream{out: out, Redact: redactor(args), notice: func(dropped int64) string {
		return "baton: dropped " + english.Plural(int(dropped), "line", "") + " that standard error did not take\n"
	}}
}

// Write takes whole lines.
func (s *Stream) Write(line []byte) (int, error) {
	text := clean.EscapeControls(s.Redact(string(line)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size >= maxWaiting {
		s.dropped++
		return len(line), nil
	}
	s.reportDropped()
	s.queue(text)
	return len(line), nil
}

// SetFooter keeps a line of plain text below all others, until it is set to "". The stream
// must be a terminal, and the text must fit in one row.
func (s *Stream) SetFooter(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Redrawings must not pile up behind a terminal that is paused.
	if s.footer = text; len(s.waiting) == 0 || text == "" {
		s.queue("")
	}
}

// queue needs mu.
func (s *Stream) queue(text string) {
	if s.drawn {
		text = eraseRow + text
	}
	text, s.drawn = text+s.footer, s.footer != ""
	s.waiting, s.size = append(s.waiting, note{text, time.Now(), make(chan struct{})}), s.size+len(text)
	if len(s.waiting) == 1 {
		go s.pass(s.waiting[0])
	}
}

// reportDropped needs mu. The notice stands where the lines are missing.
func (s *Stream) reportDropped() {
	if s.dropped > s.reported {
		s.queue(s.notice(s.dropped - s.reported))
		s.reported = s.dropped
	}
}

// pass writes the first line that waits, and then starts on the next. Each has a write of its own, so
// that it cannot mix with another process's on a shared pipe. A failed write has nowhere to be reported.
func (s *Stream) pass(first note) {
	_, _ = io.WriteString(s.out, first.text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting, s.size = s.waiting[1:], s.size-len(first.text)
	if len(s.waiting) > 0 {
		go s.pass(s.waiting[0])
	} else {
		s.reportDropped()
	}
	close(first.passed)
}

// Flush waits for the queued lines, but no longer than until the oldest has waited
// for ReaderPatience. So a stream that is stuck costs that once, not for each note.
// The last flush gives them one more chance, however long they have waited.
func (s *Stream) Flush(last bool) {
	s.mu.Lock()
	if last {
		s.reportDropped()
	}
	waiting := s.waiting
	s.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	patience := ReaderPatience
	if !last {
		patience -= time.Since(waiting[0].queued)
	}
	select {
	case <-waiting[len(waiting)-1].passed:
	case <-time.After(patience):
	}
}

// DroppedLines counts the lines that standard error did not take.
func (s *Stream) DroppedLines() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}
