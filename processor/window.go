package processor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ehbaton/baton/internal/broker"
)

// window handles one partition's events concurrently, in order for each key.
type window struct {
	*worker

	mu      sync.Mutex
	room    sync.Cond // the intake may go on
	work    sync.Cond // an event is ready, or none will be
	slots   []*slot   // from the lowest unfinished event on
	tails   map[string]*slot
	ready   readySlots
	running int
	// furthest is the highest sequence number given to the handler.
	furthest int64
	// closed is set when the intake has ended.
	closed bool
}

// slot is one event in the window.
type slot struct {
	event    *broker.Event
	key      string
	next     *slot // of the same key
	finished bool
}

func newWindow(w *worker) *window {
	win := &window{worker: w, tails: map[string]*slot{}, furthest: -1}
	win.room.L, win.work.L = &win.mu, &win.mu
	return win
}

func (w *window) run() {
	var lanes sync.WaitGroup
	for range w.handling.Concurrency {
		lanes.Go(w.lane)
	}
	w.intake()
	w.mu.Lock()
	w.closed = true
	w.work.Broadcast()
	w.mu.Unlock()
	lanes.Wait()
}

// intake fills the window until delivery stops.
func (w *window) intake() {
	stopped := w.control.Stopped()
	defer context.AfterFunc(stopped, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.room.Signal()
	})()
	for more := true; more; {
		w.mu.Lock()
		for w.handling.Window-len(w.slots) < w.handling.MaxBatchSize && stopped.Err() == nil {
			w.room.Wait()
		}
		room := w.handling.Window - len(w.slots)
		w.mu.Unlock()

		var events []*broker.Event
		events, more = w.gather(max(room, 1))
		slots := make([]slot, 0, len(events))
		for _, event := range events {
			s := slot{event: event}
			if err := guard(func() error { s.key = w.handling.Key(event); return nil }); err != nil {
				// Without its key an event cannot be ordered, nor can any after it.
				more = w.hold("Key", Permanent(fmt.Errorf("the key of sequence number %d: %w", event.SequenceNumber, err)), w.backoff(), nil)
				break
			}
			slots = append(slots, s)
		}
		w.add(slots)
	}
}

func (w *window) add(slots []slot) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range slots {
		s := &slots[i]
		w.slots = append(w.slots, s)
		if tail := w.tails[s.key]; tail != nil {
			tail.next = s
		} else {
			w.ready.push(s)
			w.work.Signal()
		}
		w.tails[s.key] = s
	}
}

// lane makes one handler call after another.
func (w *window) lane() {
	var batch []*slot
	var events []*broker.Event
	w.mu.Lock()
	defer w.mu.Unlock()
	for {
		if batch = w.take(batch[:0]); len(batch) == 0 {
			if w.closed && w.running == 0 {
				w.work.Broadcast()
				return
			}
			w.work.Wait()
			continue
		}
		events = events[:0]
		for _, s := range batch {
			events = append(events, s.event)
		}
		w.running++
		w.mu.Unlock()
		finished := w.deliver(events)
		w.mu.Lock()
		w.running--
		w.finish(batch, finished)
	}
}

// take moves the lowest ready events into batch. An event in the batch readies
// the next of its key for this batch only. Once delivery has stopped, only events
// below one already handled are taken: the rest are the next owner's, unrepeated.
func (w *window) take(batch []*slot) []*slot {
	stopped := w.control.Stopped().Err() != nil
	var followers readySlots
	for len(batch) < w.handling.MaxBatchSize {
		from := &w.ready
		if len(followers) > 0 && (len(w.ready) == 0 || followers[0].before(w.ready[0])) {
			from = &followers
		}
		if len(*from) == 0 || stopped && (*from)[0].event.SequenceNumber > w.furthest {
			break
		}
		s := from.pop()
		batch = append(batch, s)
		w.furthest = max(w.furthest, s.event.SequenceNumber)
		if s.next != nil && len(batch) < w.handling.MaxBatchSize {
			followers.push(s.next)
		}
	}
	return batch
}

// finish records a batch's result and moves the mark. An event that is not
// finished blocks its key, and the mark, for the rest of the tenure.
func (w *window) finish(batch []*slot, finished int) {
	for _, s := range batch[:finished] {
		s.finished = true
	}
	for _, s := range batch[:finished] {
		switch {
		case s.next == nil:
			delete(w.tails, s.key)
		case !s.next.finished && !slices.Contains(batch[finished:], s.next):
			w.ready.push(s.next)
			w.work.Signal()
		}
	}
	done := 0
	for done < len(w.slots) && w.slots[done].finished {
		done++
	}
	if done > 0 {
		w.client.MarkProcessed(w.slots[done-1].event)
		clear(w.slots[:done])
		w.slots = w.slots[done:]
		w.room.Signal()
	}
}

func (s *slot) before(other *slot) bool { return s.event.SequenceNumber < other.event.SequenceNumber }

// readySlots is sorted with the lowest sequence number first, which is the one
// that holds the window back.
type readySlots []*slot

func (r *readySlots) push(s *slot) {
	i, _ := slices.BinarySearchFunc(*r, s, func(a, b *slot) int {
		return cmp.Compare(a.event.SequenceNumber, b.event.SequenceNumber)
	})
	*r = slices.Insert(*r, i, s)
}

func (r *readySlots) pop() *slot {
	s := (*r)[0]
	(*r)[0] = nil
	*r = (*r)[1:]
	return s
}
