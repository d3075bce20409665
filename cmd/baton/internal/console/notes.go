package console

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ehbaton/baton/cmd/baton/internal/terminal"
)

const (
	// maxWaitingNotes bounds the bytes that wait for standard error.
	maxWaitingNotes = 256 << 10
	// readerPatience is how long the command waits for a stream that may never be read.
	readerPatience = time.Second
)

// notes is standard error. A write never blocks, since whoever logs may hold a
// partition: the line waits for its turn to be passed on, or is dropped and
// counted. Every line is made safe for a terminal and for a log file.
type notes struct {
	out    io.Writer
	redact func(string) string

	mu      sync.Mutex
	waiting []note // the first is being written
	size    int    // of waiting, in bytes
	// dropped counts all lines that were lost, and reported those that a notice has named.
	dropped, reported int64
	notice            func(dropped int64) string
}

type note struct {
	text   string
	queued time.Time
	passed chan struct{}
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
	if len(n.waiting) == 1 {
		go n.pass(n.waiting[0])
	}
}

// reportDropped needs mu. The notice stands where the lines are missing.
func (n *notes) reportDropped() {
	if n.dropped > n.reported {
		n.queue(n.notice(n.dropped - n.reported))
		n.reported = n.dropped
	}
}

// pass writes the first line that waits, and then starts on the next. Each has a write of its own, so
// that it cannot mix with another process's on a shared pipe. A failed write has nowhere to be reported.
func (n *notes) pass(first note) {
	_, _ = io.WriteString(n.out, first.text)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting, n.size = n.waiting[1:], n.size-len(first.text)
	if len(n.waiting) > 0 {
		go n.pass(n.waiting[0])
	} else {
		n.reportDropped()
	}
	close(first.passed)
}

// flush waits for the queued lines, but no longer than until the oldest has waited
// for readerPatience. So a stream that is stuck costs that once, not for each note.
// The last flush gives them one more chance, however long they have waited.
func (n *notes) flush(last bool) {
	n.mu.Lock()
	if last {
		n.reportDropped()
	}
	waiting := n.waiting
	n.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	patience := readerPatience
	if !last {
		patience -= time.Since(waiting[0].queued)
	}
	select {
	case <-waiting[len(waiting)-1].passed:
	case <-time.After(patience):
	}
}

// DroppedLines counts the lines that standard error did not take.
func (c *Console) DroppedLines() int64 {
	c.notes.mu.Lock()
	defer c.notes.mu.Unlock()
	return c.notes.dropped
}

// Logger logs to standard error. Its arguments are --log-level and --log-format.
func (c *Console) Logger(levelName, format string) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(levelName))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, fmt.Errorf("--log-level is %.20q: use debug, info, warn or error", levelName)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch strings.ToLower(format) {
	case "text":
		encoder = zapcore.NewConsoleEncoder(config)
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, fmt.Errorf("--log-format is %.20q: use text or json", format)
	}
	c.notes.mu.Lock()
	defer c.notes.mu.Unlock()
	// The notice ignores the level: without it the log would look complete.
	c.notes.notice = func(dropped int64) string {
		entry := zapcore.Entry{Level: zapcore.WarnLevel, Time: time.Now(), Message: "dropped log lines that standard error did not take"}
		line, err := encoder.EncodeEntry(entry, []zap.Field{zap.Int64("lines", dropped)})
		if err != nil {
			return entry.Message + "\n"
		}
		defer line.Free()
		return line.String()
	}
	stream := zapcore.AddSync(c.notes)
	return zap.New(zapcore.NewCore(encoder, stream, level), zap.ErrorOutput(stream)), nil
}
