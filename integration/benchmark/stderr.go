//go:build linux

package main

import (
	"bytes"
	"sync"
)

// stderrKept is how much of a child's last output explains its failure.
const stderrKept = 2000

// stderrLog counts the lines written to it and keeps their end. It is safe for concurrent use.
type stderrLog struct {
	mu    sync.Mutex
	lines int
	tail  []byte
}

func (l *stderrLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines += bytes.Count(p, []byte("\n"))
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-stderrKept):]
	return len(p), nil
}

func (l *stderrLog) read() (lines int, tail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines, string(l.tail)
}
