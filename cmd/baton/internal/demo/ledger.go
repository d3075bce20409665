package demo

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
)

// Count is what became of one phase's events.
type Count struct {
	Phase string
	// Events were sent during the phase, and Lost of them were never handled.
	Events, Lost int
	// Repeated counts the phase's handler calls for an event already handled.
	Repeated int
}

// ledger follows every event from its sending to each handler call. It knows an
// event by the number in its body, which is also its sequence number.
type ledger struct {
	mu     sync.Mutex
	phases []tally
	events [Partitions][]entry
	// handled is, by partition, one more than the highest number handled.
	handled [Partitions]int
	strays  int // handler calls for an event that was never sent
}

type tally struct {
	Count
	unexcused int // repeats that no crash accounts for
}

type entry struct {
	phase   int
	handled bool
	excused bool // may come once more
}

func (l *ledger) begin(phase string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phases = append(l.phases, tally{Count: Count{Phase: phase}})
}

// issue returns the body of a partition's next event.
func (l *ledger) issue(partition int) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	number := len(l.events[partition])
	l.events[partition] = append(l.events[partition], entry{phase: len(l.phases) - 1})
	return strconv.AppendInt(nil, int64(number), 10)
}

func (l *ledger) deliver(partition int, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	number, err := strconv.Atoi(string(body))
	if err != nil || number < 0 || number >= len(l.events[partition]) {
		l.strays++
		return
	}
	event, now := &l.events[partition][number], &l.phases[len(l.phases)-1]
	if event.handled {
		now.Repeated++
		if !event.excused {
			now.unexcused++
		}
	}
	event.handled, event.excused = true, false
	l.handled[partition] = max(l.handled[partition], number+1)
}

// excuse allows one repeat of each event that was handled after its partition's
// checkpoint, for the partitions given.
func (l *ledger) excuse(checkpoints map[int]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for partition, checkpoint := range checkpoints {
		for number := int(checkpoint) + 1; number < l.handled[partition]; number++ {
			l.events[partition][number].excused = true
		}
	}
}

// sent returns how many events each partition has had.
func (l *ledger) sent() (counts [Partitions]int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, events := range l.events {
		counts[i] = len(events)
	}
	return counts
}

// reached reports whether each partition's handlers have got that far.
func (l *ledger) reached(counts [Partitions]int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, count := range counts {
		if l.handled[i] < count {
			return false
		}
	}
	return true
}

// audit returns the counts, and an error for each promise that they break.
func (l *ledger) audit() ([]Count, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := make([]Count, len(l.phases))
	for i, phase := range l.phases {
		counts[i] = phase.Count
	}
	for _, events := range l.events {
		for _, event := range events {
			counts[event.phase].Events++
			if !event.handled {
				counts[event.phase].Lost++
			}
		}
	}
	var broken []error
	for i, count := range counts {
		if count.Lost > 0 {
			broken = append(broken, fmt.Errorf("%w: %s: events lost: %d", ErrBroken, count.Phase, count.Lost))
		}
		if n := l.phases[i].unexcused; n > 0 {
			broken = append(broken, fmt.Errorf("%w: %s: repeats that no crash explains: %d", ErrBroken, count.Phase, n))
		}
	}
	if l.strays > 0 {
		broken = append(broken, fmt.Errorf("%w: events handled but never sent: %d", ErrBroken, l.strays))
	}
	return counts, errors.Join(broken...)
}
