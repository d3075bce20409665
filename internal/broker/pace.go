package broker

import (
	"sync"
	"time"
)

const (
	// maxCredit is the most that the official SDK ever asks for.
	maxCredit = 5000
	// headroom is what a link may ask for beyond its rate, in bytes. It lets a link speed up.
	// Each gets the same, so links that share a narrow pipe end with equal shares of it.
	headroom = 32 << 10
	// maxWait bounds what one slow event says of the next.
	maxWait = 5 * time.Minute
)

// pace is a link's credit. It asks for what its present rate would bring in a second and two
// round trips. Credit cannot be taken back, and on a narrow pipe more would only make other
// partitions' events, and the replies to requests, queue behind its backlog.
type pace struct {
	left int // asked for, and not yet come
	size int // of the latest event
	// The rate is taken over two stretches, and so over at least one wait for what the link has
	// asked. Over less, events that come in a burst would look fast.
	earlier, latest stretch
}

// stretch counts the events that have come since a top-up. It lasts until that one's credit is used.
type stretch struct {
	began  time.Time
	events int
	ahead  int // the credit that was left when it began
}

// newPace is for a link that has just asked for one event.
func newPace(now time.Time) pace {
	return pace{left: 1, earlier: stretch{began: now}, latest: stretch{began: now}}
}

func (p *pace) spend(messages []Message) {
	p.left, p.size = max(0, p.left-len(messages)), len(messages[len(messages)-1].Bytes)
	p.latest.events += len(messages)
}

// topUp returns the credit to add, with so much allowed in all. It adds none until half is spent,
// since each top-up costs a frame and a wake-up: topping up after each sixteenth slows reading by
// a sixth. Where maxCredit leaves less than half to spend, the steps shrink, down to a sixteenth.
func (p *pace) topUp(allowed int, roundTrip time.Duration, now time.Time) (credit int) {
	rate := float64(p.earlier.events+p.latest.events) / max(now.Sub(p.earlier.began), time.Microsecond).Seconds()
	allowed = int(min(float64(allowed), rate*(time.Second+2*roundTrip).Seconds()+float64(max(1, headroom/max(1, p.size)))))
	if p.left <= min(allowed/2, maxCredit-maxCredit/16) {
		credit = min(allowed, maxCredit) - p.left
	}
	if credit > 0 && p.latest.events > p.latest.ahead {
		p.earlier, p.latest = p.latest, stretch{began: now, ahead: p.left}
	}
	p.left += credit
	return credit
}

// longestWait is how long the hub has lately taken over an event that it had and was asked for.
type longestWait struct {
	mu    sync.Mutex
	wait  time.Duration
	until time.Time
}

func (w *longestWait) note(wait time.Duration, now time.Time) {
	if wait < time.Second {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait = min(wait, maxWait); wait > w.wait/2 || now.After(w.until) {
		w.wait, w.until = wait, now.Add(2*wait+5*time.Second)
	}
}

func (w *longestWait) at(now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.After(w.until) {
		return 0
	}
	return w.wait
}
