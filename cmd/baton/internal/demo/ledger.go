package demo

import (
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/ehbaton/baton/internal/testkit/tally"
)

// Count is what became of one phase's events.
type Count struct {
	Phase string
	// Events were sent during the phase, and Lost of them were never handled.
	Events, Lost int
	// Repeated counts the phase's handler calls for an event already handled.
	Repeated int
	// Skipped of the events were passed by an operator, and so are not lost.
	Skipped int
}

// ledger follows every event from its sending to each handler call. It knows an
// event by the number in its body, which is also its sequence number.
type ledger struct {
	mu      sync.Mutex
	phases  []account
	issued  [Partitions]int64
	handled [Partitions]tally.Partition[struct{}]
	excused map[eventID]bool // may come once more
	spoiled map[eventID]bool // is sent with a bad body
	strays  int              // handler calls for an event that was never sent
}

type eventID struct {
	partition int
	number    int64
}

// account is one phase's.
type account struct {
	name      string
	first     [Partitions]int64 // the numbers of its first events
	repeated  int
	skipped   int
	unexcused int // repeats that no crash accounts for
}

func (l *ledger) begin(phase string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phases = append(l.phases, account{name: phase, first: l.issued})
}

// issue returns the body of a partition's next event.
func (l *ledger) issue(partition int) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.issued[partition]++
	if l.spoiled[eventID{partition, l.issued[partition] - 1}] {
		return []byte(badBody)
	}
	return strconv.AppendInt(nil, l.issued[partition]-1, 10)
}

// spoil gives a partition's next event a bad body.
func (l *ledger) spoil(partition int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spoiled = map[eventID]bool{{partition, l.issued[partition]}: true}
}

// skip accounts for an event that was passed. A good one stays lost.
func (l *ledger) skip(partition int, number int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spoiled[eventID{partition, number}] {
		l.handled[partition].Record(number, struct{}{})
		l.phases[len(l.phases)-1].skipped++
	}
}

// handledBeside counts the events that the other partitions' handlers have got through.
func (l *ledger) handledBeside(partition int) (count int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.handled {
		if i != partition {
			count += l.handled[i].End()
		}
	}
	return count
}

func (l *ledger) deliver(partition int, body []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	number, err := strconv.ParseInt(string(body), 10, 64)
	if err != nil || number < 0 || number >= l.issued[partition] {
		l.strays++
		return
	}
	event, now := eventID{partition, number}, &l.phases[len(l.phases)-1]
	if l.handled[partition].Record(number, struct{}{}) == tally.Repeat {
		now.repeated++
		if !l.excused[event] {
			now.unexcused++
		}
	}
	delete(l.excused, event)
}

// excuse allows one repeat of each event that was handled after its partition's
// checkpoint, for the partitions given.
func (l *ledger) excuse(checkpoints map[int]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.excused == nil {
		l.excused = map[eventID]bool{}
	}
	for partition, checkpoint := range checkpoints {
		for number := checkpoint + 1; number < l.handled[partition].End(); number++ {
			l.excused[eventID{partition, number}] = true
		}
	}
}

// sent returns how many events each partition has had.
func (l *ledger) sent() [Partitions]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.issued
}

// reached reports whether each partition's handlers have got that far.
func (l *ledger) reached(counts [Partitions]int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, count := range counts {
		if l.handled[i].End() < count {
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
	var broken []error
	for i, phase := range l.phases {
		end := l.issued
		if i+1 < len(l.phases) {
			end = l.phases[i+1].first
		}
		var sum tally.Count
		for partition := range Partitions {
			sum.Add(l.handled[partition].Count(phase.first[partition], end[partition]))
		}
		counts[i] = Count{Phase: phase.name, Events: sum.Events, Lost: sum.Lost, Repeated: phase.repeated, Skipped: phase.skipped}
		if sum.Lost > 0 {
			broken = append(broken, fmt.Errorf("%w: %s: events lost: %d", ErrBroken, phase.name, sum.Lost))
		}
		if phase.unexcused > 0 {
			broken = append(broken, fmt.Errorf("%w: %s: repeats that no crash explains: %d", ErrBroken, phase.name, phase.unexcused))
		}
	}
	if l.strays > 0 {
		broken = append(broken, fmt.Errorf("%w: events handled but never sent: %d", ErrBroken, l.strays))
	}
	return counts, errors.Join(broken...)
}
