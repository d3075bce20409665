//go:build linux

package main

import (
	"bytes"
	"sync"
)

// stderrKept is how much of a child's last output explains its failure.
const stderrKept = 2000

// lapseWarning is what Baton logs, each time, when a member's lease runs out.
var lapseWarning = []byte("the lease ran out")

// stderrLog counts the lines written to it and keeps their end. It is safe for concurrent use.
type stderrLog struct {
	mu     sync.Mutex
	lines  int
	lapses int
	tail   []byte
}

func (l *stderrLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines += bytes.Count(p, []byte("\n"))
	before := bytes.Count(l.tail, lapseWarning)
	l.tail = append(l.tail, p...)
	l.lapses += bytes.Count(l.tail, lapseWarning) - before
	l.tail = l.tail[max(0, len(l.tail)-stderrKept):]
	return len(p), nil
}

func (l *stderrLog) countLapses() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lapses
}

func (l *stderrLog) read() (lines int, tail string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines, string(l.tail)
}
