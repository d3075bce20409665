package stream

import "time"

// window keeps a pipe to about what its reader takes in a second. A handoff waits
// until a partition's lines are taken, and a slow reader would need minutes for a
// full pipe. Lines that outlast the drain timeout are delivered twice.
type window struct {
	// These are the bytes taken in the second that starts at began, and in the one before.
	current, previous int64
	began             time.Time
	// shared says that the pipe holds another writer's bytes. They hide the reader's
	// progress, so waiting for it would let that writer starve this one.
	shared bool
}

func (w *window) roll(now time.Time) {
	switch age := now.Sub(w.began); {
	case w.began.IsZero():
		w.previous, w.began = 2*pipeWrite, now // one write, before anything is known
	case age >= 2*time.Second:
		w.previous, w.current, w.began = 0, 0, now
	case age >= time.Second:
		w.previous, w.current, w.began = w.current, 0, w.began.Add(time.Second)
	}
}

func (w *window) add(taken int64, now time.Time) {
	w.roll(now)
	w.current += taken
}

// size is half of the last two seconds' bytes. So it also shrinks for a reader that
// takes all there is at once, and then works on that for long.
func (w *window) size(now time.Time) int64 {
	w.roll(now)
	return (w.previous + w.current) / 2
}

// admits lets any write into an empty pipe.
func (w *window) admits(unread int64, write int, now time.Time) bool {
	return unread == 0 || w.shared || unread+int64(write) <= w.size(now)
}
