// Package stream tells when lines that were written to standard output are safe:
// a file's once it is synced, and a pipe's once its reader has taken them. Only
// then may their events be checkpointed.
package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/retry"
)

const (
	// pipeWrite is the most that a Linux pipe takes whole or not at all. So a process
	// that ends while the pipe is full leaves no part of a line in it, and processes
	// that share one do not mix their lines.
	pipeWrite = 4 << 10
	fileWrite = 64 << 10

	// No system call waits for a pipe to empty, so it is polled.
	firstPoll, pipePoll = 100 * time.Microsecond, 20 * time.Millisecond
	// pollBytes is how much a fast reader is given between two polls. A partition
	// client pays extra for each unmarked event past a few thousand.
	pollBytes = 128 << 10
	syncEvery = 200 * time.Millisecond
	// idlePoll is how soon a reader is missed when there is nothing to write.
	idlePoll = time.Second
)

// ErrReaderGone means that the other end of a pipe or a socket is closed.
var ErrReaderGone = errors.New("the reader of standard output has gone")

// Stream is an output, and the lines in it that are not yet safe. One goroutine at a
// time may call Admit, Write and Then. The other methods are for any.
type Stream struct {
	out io.Writer
	// At most one of file and pipe is set. With neither, a line is safe once written.
	file *File
	pipe *pipe

	broken  context.Context
	breakBy context.CancelCauseFunc
	pending retry.Signal

	settling sync.Mutex // one sync or poll at a time; taken before mu

	mu sync.Mutex
	// These count bytes from the start. polled is what was written at the last poll.
	written, safe, polled int64
	waiting               []callback // in order of position
	moved                 time.Time  // when a line last became safe, or all were
	window                window
}

type callback struct {
	position int64
	call     func()
}

// Open takes any writer.
func Open(out io.Writer) *Stream {
	s := &Stream{out: out, pending: retry.NewSignal()}
	s.broken, s.breakBy = context.WithCancelCause(context.Background())
	if file, ok := out.(*os.File); ok {
		switch info, err := file.Stat(); {
		case err != nil: // so will the first write
		case info.Mode().IsRegular():
			s.file = NewFile(file)
			s.out = s.file
		case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0:
			s.pipe = &pipe{file: file, socket: info.Mode()&os.ModeSocket != 0}
		}
	}
	return s
}

// Broken ends, with the cause, once no further line can become safe.
func (s *Stream) Broken() context.Context { return s.broken }

// Room is the size for the next write, unless a single line is longer.
func (s *Stream) Room() int {
	switch {
	case s.file != nil:
		return fileWrite
	case s.pipe == nil:
		return pipeWrite
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(min(pipeWrite, s.window.size(time.Now())))
}

// Admit waits until a pipe's reader is near enough for a write of so many bytes. It
// returns false if ctx ends or the stream breaks first, or if wanted turns false.
func (s *Stream) Admit(ctx context.Context, size int, wanted func() bool) bool {
	if s.pipe == nil {
		return s.broken.Err() == nil
	}
	s.mu.Lock()
	written := s.written
	free := s.fits(size) && written-s.polled < pollBytes
	s.mu.Unlock()
	if free {
		return s.broken.Err() == nil
	}
	admitted := false
	s.until(ctx, written, func() bool {
		if !wanted() {
			return true
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		admitted = s.fits(size)
		return admitted
	})
	return admitted
}

// fits needs mu.
func (s *Stream) fits(size int) bool { return s.window.admits(s.written-s.safe, size, time.Now()) }

// Write takes whole lines.
func (s *Stream) Write(lines []byte) (int, error) {
	n, err := s.out.Write(lines)
	if err != nil && s.pipe != nil {
		err = fmt.Errorf("%w: %w", ErrReaderGone, err)
		s.breakBy(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil && s.pipe == nil {
		return n, err
	}
	if s.written == s.safe {
		s.moved = time.Now()
		s.pending.Raise()
	}
	s.written += int64(n)
	return n, err
}

// Then has call made once all that is written so far is safe, and returns that
// position for Await. The call must not block, nor use the stream.
func (s *Stream) Then(call func()) (position int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written > s.safe {
		s.waiting = append(s.waiting, callback{s.written, call})
	} else if s.broken.Err() == nil {
		call()
	}
	return s.written
}

// Await returns once the calls up to a position are made, ctx has ended or the stream is broken.
func (s *Stream) Await(ctx context.Context, position int64) {
	s.until(ctx, position, func() bool { return s.progress().safe >= position })
}

// Flush waits for all lines, as long as the reader takes something within each
// stretch of patience. It reports whether they are safe.
func (s *Stream) Flush(ctx context.Context, patience time.Duration) bool {
	began := time.Now()
	s.until(ctx, s.progress().written, func() bool {
		p := s.progress()
		return p.safe == p.written || min(time.Since(began), time.Since(p.moved)) >= patience
	})
	return s.Settled()
}

// Settled reports whether every line is safe.
func (s *Stream) Settled() bool {
	p := s.progress()
	return p.safe == p.written
}

// Watch makes the calls that Then was given as they fall due, until ctx ends or the
// stream breaks. It calls stuck, again and again, once lines have not moved for so long.
func (s *Stream) Watch(ctx context.Context, long time.Duration, stuck func()) {
	every := pipePoll
	if s.file != nil {
		every = syncEvery
	}
	for ctx.Err() == nil && s.Err() == nil {
		if s.Settled() {
			retry.SleepOrWake(ctx, idlePoll, s.pending)
			continue
		}
		retry.Sleep(ctx, every)
		s.settle(s.progress().written)
		if p := s.progress(); p.safe < p.written && time.Since(p.moved) >= long {
			stuck()
		}
	}
}

// Err checks whether the reader is still there, and returns the cause of Broken.
func (s *Stream) Err() error {
	if s.pipe != nil && s.pipe.abandoned() {
		s.breakBy(ErrReaderGone)
	}
	return context.Cause(s.broken)
}

type progress struct {
	written, safe int64
	moved         time.Time
}

func (s *Stream) progress() progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return progress{s.written, s.safe, s.moved}
}

// until settles up to a position, with backoff, until done, or ctx ends or the stream breaks.
func (s *Stream) until(ctx context.Context, position int64, done func() bool) {
	for backoff := (retry.Backoff{First: firstPoll, Max: pipePoll}); ctx.Err() == nil; backoff.Wait(ctx) {
		if s.settle(position); s.broken.Err() != nil || done() {
			return
		}
	}
}

// settle syncs the file or polls the pipe, unless a position is safe already.
func (s *Stream) settle(position int64) {
	s.settling.Lock()
	defer s.settling.Unlock()
	// Read first: a write that ends meanwhile must not count as synced or taken.
	before := s.progress()
	if before.safe >= position || s.broken.Err() != nil {
		return
	}
	var unread int64
	if s.pipe != nil {
		unread = s.pipe.unread()
	} else if err := s.file.Sync(); err != nil {
		// A second try could succeed although the system has dropped the data.
		s.breakBy(fmt.Errorf("standard output could not be synced, so its last lines are not checkpointed: %w", err))
	}
	// Asked last: a socket that its reader closes is emptied, as if all had been taken.
	if s.Err() != nil {
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.polled = before.written
	s.window.shared = s.pipe != nil && !s.pipe.socket && unread > s.written-s.safe
	if taken := before.written - unread - s.safe; taken > 0 {
		s.safe, s.moved = s.safe+taken, time.Now()
		s.window.add(taken, s.moved)
	}
	for len(s.waiting) > 0 && s.waiting[0].position <= s.safe {
		s.waiting[0].call()
		s.waiting[0], s.waiting = callback{}, s.waiting[1:]
	}
}
