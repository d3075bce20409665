package retry

import (
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
)

// A pause grows to maxSpacings times First. A fault is over after quietSpacings times
// First, which outlasts the slowest routine that would meet it again.
const maxSpacings, quietSpacings = 64, 6

// Spacing thins out reports of a fault that lasts. At the default timings, a processor repeats
// a warning after 10 s, and at doubling intervals up to 11 minutes. For a stall they are three
// times as long. It is safe for concurrent use.
type Spacing struct {
	// First is the pause after a first report, which doubles with each one.
	First time.Duration

	mu     sync.Mutex
	faults map[string]spaced
}

type spaced struct {
	pause      time.Duration
	next, seen time.Time
}

// Due reports whether the fault with this key should be reported now. A fault that
// has not come up for some time starts afresh.
func (s *Spacing) Due(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	over := func(_ string, f spaced) bool { return now.Sub(f.seen) > quietSpacings*s.First }
	fault, known := s.faults[key]
	if !known || over(key, fault) {
		if fault = (spaced{}); s.faults == nil {
			s.faults = map[string]spaced{}
		}
		maps.DeleteFunc(s.faults, over)
	}
	due := !now.Before(fault.next)
	if fault.seen = now; due {
		fault.pause = min(max(s.First, 2*fault.pause), maxSpacings*s.First)
		fault.next = now.Add(fault.pause)
	}
	s.faults[key] = fault
	return due
}

// Warn logs a fault of subject, such as a partition, if that is due.
func (s *Spacing) Warn(log *zap.Logger, subject, message string, fields ...zap.Field) {
	if s.Due(subject + message) {
		log.Warn(message, fields...)
	}
}
