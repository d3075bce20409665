package dispatch

import (
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/ehbaton/baton/internal/broker"
)

// untimedDepth is how many events may wait behind a key's first call, whose
// duration is not yet known.
const untimedDepth = 7

// window handles one partition's events concurrently, in order for each key. An
// event is admitted to its key's chain, is ready once it heads the chain, and is
// then taken by a lane.
type window[P any] struct {
	worker  *worker[P]
	running sync.WaitGroup // the lanes

	mu         sync.Mutex
	work       sync.Cond // an event is ready, or the intake has ended
	unadmitted []*slot
	chains     map[string]*chain
	ready      readySlots
	lanes      int
	idle       int // lanes that wait for work and have not been woken
	// furthest is the highest sequence number given to the application, and
	// abandoned is the lowest that will not be finished in this tenure.
	furthest, abandoned int64
	// runnerUp is the highest sequence number given outside the batch that has the furthest.
	runnerUp int64
	// closed is set when the intake has ended.
	closed bool
}

// slot is one event in the window.
type slot struct {
	sequence int64
	event    *broker.Event
	key      string
	chain    *chain
	next     *slot // in the chain
	taken    bool
}

// chain is the admitted, unfinished events of one key.
type chain struct {
	tail   *slot
	length int
	// pace is the recent time for each event, or zero before the first has finished.
	pace time.Duration
}

// runWindow returns when the intake has ended and every lane has run dry.
func runWindow[P any](worker *worker[P]) {
	w := &window[P]{worker: worker, chains: map[string]*chain{}, furthest: -1, runnerUp: -1, abandoned: math.MaxInt64}
	w.work.L = &w.mu
	(&intake[P]{window: w}).run()
	w.mu.Lock()
	w.closed, w.idle = true, 0
	w.work.Broadcast()
	w.mu.Unlock()
	w.running.Wait()
}

func (w *window[P]) stopped() bool { return w.worker.tenure.Delivering().Err() != nil }

// add takes the next events.
func (w *window[P]) add(slots []slot) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range slots {
		w.unadmitted = append(w.unadmitted, &slots[i])
	}
	w.advance()
}

// pass takes an event that was dead-lettered before it had a key.
func (w *window[P]) pass(sequence int64) {
	w.worker.tenure.Finish(sequence)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.furthest, w.runnerUp = sequence, sequence
}

// advance admits what it can.
func (w *window[P]) advance() {
	for len(w.unadmitted) > 0 && w.admit(w.unadmitted[0]) {
		w.unadmitted[0] = nil
		w.unadmitted = w.unadmitted[1:]
	}
}

// admit refuses an event whose chain is full, and so keeps all later events back.
// If one of those were handled, a handoff would have to finish the whole chain
// below it, one call after another.
func (w *window[P]) admit(s *slot) bool {
	c := w.chains[s.key]
	switch {
	case c == nil:
		c = &chain{}
		w.chains[s.key] = c
		w.offer(s)
	case w.worker.FitWindow && w.full(c):
		return false
	default:
		c.tail.next = s
	}
	s.chain, c.tail = c, s
	c.length++
	return true
}

func (w *window[P]) full(c *chain) bool {
	behindOneCall := c.length - w.worker.Options.MaxBatchSize
	if c.pace == 0 {
		return behindOneCall >= untimedDepth
	}
	return behindOneCall > 0 && time.Duration(c.length) >= w.worker.finishWithin()/c.pace
}

// offer makes an event ready. Lanes start on demand, so a Concurrency that is never
// reached costs nothing.
func (w *window[P]) offer(s *slot) {
	w.ready.push(s)
	switch {
	case w.idle > 0:
		w.idle--
		w.work.Signal()
	case w.lanes < w.worker.Options.Concurrency:
		w.lanes++
		w.running.Go(func() { w.worker.serve(&lane[P]{window: w}) })
	}
}

// take moves the lowest ready events into batch. An event in the batch readies
// the next of its key for this batch only. Once delivery has stopped, an event is
// taken only to spare later ones a repeat: the rest are the next owner's.
func (w *window[P]) take(batch []*slot) []*slot {
	stopped, size := w.stopped(), w.worker.Options.MaxBatchSize
	var followers readySlots
	before := w.furthest
	for len(batch) < size {
		from := &w.ready
		if len(followers) > 0 && (len(w.ready) == 0 || followers[0].before(w.ready[0])) {
			from = &followers
		}
		if len(*from) == 0 || stopped && !w.overtaken((*from)[0].sequence) {
			break
		}
		s := from.pop()
		s.taken = true
		batch = append(batch, s)
		w.furthest = max(w.furthest, s.sequence)
		if s.next != nil && len(batch) < size {
			followers.push(s.next)
		}
	}
	if len(batch) > 0 {
		w.runnerUp = max(w.runnerUp, min(before, batch[len(batch)-1].sequence))
	}
	return batch
}

func (w *window[P]) overtaken(sequence int64) bool {
	return sequence < min(w.furthest, w.abandoned)
}

// finish takes events that are done with, and the time that each took.
func (w *window[P]) finish(slots []*slot, pace time.Duration) {
	for _, s := range slots {
		c := s.chain
		c.length--
		// Slow calls count at once, and fast ones gradually.
		c.pace = max(pace, c.pace-c.pace/4, 1)
		if s.next == nil {
			delete(w.chains, s.key)
		} else if !s.next.taken {
			w.offer(s.next)
		}
	}
	w.advance()
}

// lane is the source of one of a window's concurrent sequences of calls.
type lane[P any] struct {
	window   *window[P]
	batch    []*slot
	events   []*broker.Event
	finished int       // of the batch
	since    time.Time // when work on the rest of the batch began
}

func (l *lane[P]) next() []*broker.Event {
	w := l.window
	w.mu.Lock()
	defer w.mu.Unlock()
	if l.finished < len(l.batch) {
		// It blocks its key, and the mark, for the rest of the tenure.
		w.abandoned = min(w.abandoned, l.batch[l.finished].sequence)
	}
	// An idle lane must not keep events alive that no longer count against the budget.
	clear(l.batch)
	clear(l.events)
	l.finished, l.events = 0, l.events[:0]
	for l.batch = w.take(l.batch[:0]); len(l.batch) == 0; l.batch = w.take(l.batch) {
		if w.closed {
			w.lanes--
			return nil
		}
		w.idle++
		w.work.Wait()
	}
	for _, s := range l.batch {
		l.events = append(l.events, s.event)
	}
	l.since = time.Now()
	return l.events
}

func (l *lane[P]) finish(count int) {
	took := time.Since(l.since)
	l.since = l.since.Add(took)
	for _, s := range l.batch[l.finished:][:count] {
		l.window.worker.tenure.Finish(s.sequence)
	}
	l.window.mu.Lock()
	defer l.window.mu.Unlock()
	l.window.finish(l.batch[l.finished:][:count], took/time.Duration(count))
	l.finished += count
}

// overtaken does not count the later events of the lane's own batch, which wait for this one.
// Otherwise a batch that needs many calls would go on until the drain timeout cut one short.
func (l *lane[P]) overtaken(sequence int64) bool {
	w := l.window
	w.mu.Lock()
	defer w.mu.Unlock()
	if l.batch[len(l.batch)-1].sequence == w.furthest && sequence > w.runnerUp {
		// The caller leaves the event, so from now on no other lane may take a later one.
		w.abandoned = min(w.abandoned, sequence)
	}
	return w.overtaken(sequence)
}

func (s *slot) before(other *slot) bool { return s.sequence < other.sequence }

// readySlots is sorted with the lowest sequence number first, which is the one
// that keeps the window back. Most events join at the end, so container/heap costs
// half as much again in BenchmarkReadySlots.
type readySlots []*slot

func (r *readySlots) push(s *slot) {
	i := sort.Search(len(*r), func(i int) bool { return s.before((*r)[i]) })
	*r = slices.Insert(*r, i, s)
}

func (r *readySlots) pop() *slot {
	s := (*r)[0]
	(*r)[0] = nil
	*r = (*r)[1:]
	return s
}
